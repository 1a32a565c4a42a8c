package pulumi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	rbacv1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/rbac/v1"
	resourcev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/resource/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	aaq "github.com/berth-dev/berth/sdk/pulumi/aaq/v1alpha1"
	"github.com/berth-dev/berth/sdk/pulumi/team"
)

// pod is the manifest of one that asks for CPUs and, if it names a template, for that template's devices.
func pod(namespace, name string, cpus int, template string) string {
	manifest := fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {namespace: %s, name: %s}
spec:
  containers: [{name: main, image: registry.k8s.io/pause, resources: {requests: {cpu: %d}}}]
`, namespace, name, cpus)
	if template != "" {
		manifest += fmt.Sprintf("  resourceClaims: [{name: devices, resourceClaimTemplateName: %s}]\n", template)
	}
	return manifest
}

// expectWaiting waits until Berth has judged a pod and kept it back for lack of room under one key.
func expectWaiting(t *testing.T, namespace, name, key string) {
	t.Helper()
	var event string
	for deadline := time.Now().Add(2 * time.Minute); !strings.Contains(event, "requested: "+key); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("pod %s should wait for %s, and its event says %q", name, key, event)
		}
		event = kubectl(t, "get events -o jsonpath={..message} -n "+namespace+" --field-selector reason=WaitingForQuota,involvedObject.name="+name)
	}
	expect(t, "gates of "+name, kubectl(t, "get pod -o jsonpath={.spec.schedulingGates[*].name} -n "+namespace+" "+name), "ApplicationAwareQuotaGate")
}

func TestPodsWaitOnATeamsQuota(t *testing.T) {
	t.Parallel()
	up(t, vision)
	expect(t, "label", kubectl(t, "get namespace vision -o jsonpath={.metadata.labels.department}"), "research")

	create(t, pod("vision", "first", 3, "one-gpu"))
	await(t, "-n vision pod/first", ".status.phase", "Running")
	create(t, pod("vision", "needs-cpu", 2, "")+pod("vision", "needs-gpu", 1, "one-gpu"))
	expectWaiting(t, "vision", "needs-cpu", "requests.cpu")
	expectWaiting(t, "vision", "needs-gpu", "simulated-gpu.devices.berth.dev/count")

	kubectl(t, "delete -n vision pod/first")
	await(t, "-n vision pod/needs-cpu pod/needs-gpu", ".status.phase", "Running")
}

func user(name string) rbacv1.SubjectArray {
	return rbacv1.SubjectArray{rbacv1.SubjectArgs{Kind: pulumi.String("User"), Name: pulumi.String(name)}}
}

func onePod() aaq.ApplicationAwareResourceQuotaSpecArgs {
	return aaq.ApplicationAwareResourceQuotaSpecArgs{Hard: pulumi.StringMap{"pods": pulumi.String("1")}}
}

func TestTeamAccess(t *testing.T) {
	t.Parallel()
	outputs := up(t, func(ctx *pulumi.Context) error {
		made, err := team.New(ctx, "access", &team.Args{
			Namespace:        pulumi.Sprintf("%s-%s", "robotics", ctx.Stack()),
			Annotations:      pulumi.StringMap{"example.com/cost-centre": pulumi.String("7")},
			Quota:            onePod(),
			QuotaAnnotations: pulumi.StringMap{"berth.dev/order": pulumi.String("strict")},
			Admins:           user("lead"), Editors: user("member"), Viewers: user("guest"),
		})
		if err != nil {
			return err
		}
		ctx.Export("namespace", made.NamespaceName)
		ctx.Export("cost centre", made.Namespace.Metadata.Annotations().MapIndex(pulumi.String("example.com/cost-centre")))
		ctx.Export("order", made.Quota.Metadata.Annotations().MapIndex(pulumi.String("berth.dev/order")))
		ctx.Export("condition", made.Quota.Status.Conditions().Index(pulumi.Int(0)).Reason())
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{"namespace": "robotics-test", "cost centre": "7", "order": "strict", "condition": "Gated"})

	for question, want := range map[string]string{
		"--as=lead create rolebindings":            "yes",
		"--as=lead patch arq":                      "no",
		"--as=lead patch namespace/robotics-test":  "no",
		"--as=member create pods":                  "yes",
		"--as=member create rolebindings":          "no",
		"--as=guest list arq":                      "yes",
		"--as=guest create pods":                   "no",
		"--as=member list pods --namespace=vision": "no",
	} {
		answer, _ := tryKubectl(nil, strings.Fields("auth can-i --namespace=robotics-test "+question)...) // "no" is exit code 1
		expect(t, question, strings.TrimSpace(string(answer)), want)
	}
}

func TestTeamGuarantee(t *testing.T) {
	t.Parallel()
	outputs := up(t, func(ctx *pulumi.Context) error {
		guaranteed := pulumi.StringMap{"requests.cpu": pulumi.String("2")}
		for name, args := range map[string]*team.Args{
			"with-limits":    {Quota: onePod(), Guaranteed: guaranteed, Weight: pulumi.Float64(0.5)},
			"without-limits": {Guaranteed: guaranteed, Weight: pulumi.Float64(1e6)},
		} {
			made, err := team.New(ctx, name, args)
			if err != nil {
				return err
			}
			weight := made.Quota.Metadata.Annotations().MapIndex(pulumi.String("berth.dev/weight"))
			ctx.Export(name, pulumi.Sprintf("%v %v %s", made.Quota.Status.Hard(), made.Quota.Status.Guaranteed(), weight))
		}
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{"with-limits": "map[pods:1] map[requests.cpu:2] 0.5", "without-limits": "map[] map[requests.cpu:2] 1e+06"})
}

// The order, the provider and replacement are for Pulumi's engine to act on, so they are read from the registrations.
func TestTeamRegistrations(t *testing.T) {
	var mock recorder
	err := runWith(&mock, func(ctx *pulumi.Context) error {
		cluster, err := kubernetes.NewProvider(ctx, "lab", nil)
		if err != nil {
			return err
		}
		_, err = team.New(ctx, "optics", &team.Args{
			Quota: onePod(), Viewers: user("guest"),
			ClaimTemplates: map[string]resourcev1.ResourceClaimSpecInput{"none": resourcev1.ResourceClaimSpecArgs{}},
		}, pulumi.Provider(cluster))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	objects := mock.objects()
	expect(t, "objects", len(objects), 4)
	for _, object := range objects {
		if !strings.Contains(object.Provider, "::lab::") || !strings.HasSuffix(object.RegisterRPC.Parent, "berth:index:Team::optics") {
			t.Errorf("%s has provider %q and parent %q", object.TypeToken, object.Provider, object.RegisterRPC.Parent)
		}
		afterQuota := slices.ContainsFunc(object.RegisterRPC.Dependencies, func(urn string) bool { return strings.Contains(urn, "Quota::") })
		expect(t, object.TypeToken+" follows the quota", afterQuota, object.Name != "optics")
		replaced := object.RegisterRPC.DeleteBeforeReplace && slices.Contains(object.RegisterRPC.ReplaceOnChanges, "spec")
		expect(t, object.TypeToken+" is replaced", replaced, object.Name == "optics/none")
	}
}

func TestTeamMistakes(t *testing.T) {
	t.Parallel()
	for want, args := range map[string]*team.Args{
		`team "wrong": Quota is required`:              {},
		`team "wrong": claim template "a" has no spec`: {Quota: onePod(), ClaimTemplates: map[string]resourcev1.ResourceClaimSpecInput{"a": nil}},
		"spec.hard[pods]":                              {Quota: aaq.ApplicationAwareResourceQuotaSpecArgs{Hard: pulumi.StringMap{"pods": pulumi.String("-1")}}},
	} {
		err := runWith(&provider{}, func(ctx *pulumi.Context) error {
			_, err := team.New(ctx, "wrong", args)
			return err
		})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
