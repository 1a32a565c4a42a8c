package pulumi_test

import (
	"strings"
	"testing"

	corev1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/core/v1"
	metav1 "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes/meta/v1"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	aaq "github.com/berth-dev/berth/sdk/pulumi/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/sdk/pulumi/berth/v1alpha1"
)

func named(namespace, name string) metav1.ObjectMetaArgs {
	return metav1.ObjectMetaArgs{Namespace: pulumi.String(namespace), Name: pulumi.String(name)}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAQuotaThatSomeoneElseWrote(t *testing.T) {
	t.Parallel()
	create(t, `
apiVersion: v1
kind: Namespace
metadata: {name: speech, labels: {application-aware-quota/enable-gating: "true"}}
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {namespace: speech, name: team}
spec: {hard: {requests.cpu: 4.5, requests.ephemeral-storage: 1000000000000}}
`)
	create(t, pod("speech", "first", 3, "")+pod("speech", "second", 3, ""))
	await(t, "-n speech aaqjqc/aaqjqc", ".status.podsInJobQueue[0]", "second")
	await(t, "-n speech arq/team", ".status.waiting", "1")

	// Its limits are stored as numbers.
	limits := map[string]string{"requests.cpu": "4.5", "requests.ephemeral-storage": "1000000000000", "requests.memory": "16Gi"}
	outputs := up(t, limitMemory)
	expect[any](t, "limits after the patch", outputs["limits"], limits)
	expect(t, "use", outputs["used"].(map[string]string)["requests.cpu"], "3")

	outputs = up(t, func(ctx *pulumi.Context) error {
		id := pulumi.ID("speech/team")
		ctx.Export("quota", must(aaq.GetApplicationAwareResourceQuota(ctx, "quota", id, nil)).Spec.Hard())
		ctx.Export("patch", must(aaq.GetApplicationAwareResourceQuotaPatch(ctx, "patch", id, nil)).Spec.Hard())
		ctx.Export("list", must(aaq.GetApplicationAwareResourceQuotaList(ctx, "list", map[string]pulumi.IDInput{"a": id})).Items["a"].Spec.Hard())
		ctx.Export("queue", must(aaq.GetAAQJobQueueConfig(ctx, "queue", pulumi.ID("speech/aaqjqc"), nil)).Status.PodsInJobQueue())
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{"quota": limits, "patch": limits, "list": limits, "queue": []string{"second"}})

	// A limit that has another owner is taken only by force.
	raise := func(annotations pulumi.StringMap) error {
		return runWith(&provider{}, func(ctx *pulumi.Context) error {
			_, err := aaq.NewApplicationAwareResourceQuotaPatch(ctx, "raise", &aaq.ApplicationAwareResourceQuotaPatchArgs{
				Metadata: metav1.ObjectMetaPatchArgs{Namespace: pulumi.String("speech"), Name: pulumi.String("team"), Annotations: annotations},
				Spec:     aaq.ApplicationAwareResourceQuotaSpecPatchArgs{Hard: pulumi.StringMap{"requests.cpu": pulumi.String("6")}},
			})
			return err
		})
	}
	if err := raise(nil); err == nil || !strings.Contains(err.Error(), "conflict") {
		t.Errorf("without force: %v", err)
	}
	if err := raise(pulumi.StringMap{"pulumi.com/patchForce": pulumi.String("true")}); err != nil {
		t.Fatal(err)
	}
	await(t, "-n speech pod/second", ".status.phase", "Running")
}

func TestClusterQuotas(t *testing.T) {
	t.Parallel()
	create(t, `
apiVersion: v1
kind: Namespace
metadata: {name: ads, labels: {department: sales, application-aware-quota/enable-gating: "true"}}
`)
	department := func(name string) *aaq.ApplicationAwareClusterResourceQuotaArgs {
		return &aaq.ApplicationAwareClusterResourceQuotaArgs{
			Metadata: named("", name),
			Spec: aaq.ApplicationAwareClusterResourceQuotaSpecArgs{
				Selector: aaq.ApplicationAwareClusterResourceQuotaSpecSelectorArgs{
					Labels: metav1.LabelSelectorArgs{MatchLabels: pulumi.StringMap{"department": pulumi.String(name)}},
				},
				Quota: corev1.ResourceQuotaSpecArgs{Hard: pulumi.StringMap{"requests.cpu": pulumi.String("2")}},
			},
		}
	}
	outputs := up(t, func(ctx *pulumi.Context) error {
		list := must(aaq.NewApplicationAwareClusterResourceQuotaList(ctx, "departments", &aaq.ApplicationAwareClusterResourceQuotaListArgs{
			Items: map[string]*aaq.ApplicationAwareClusterResourceQuotaArgs{"sales": department("sales"), "legal": department("legal")},
		}))
		// The patch leaves out the selector, which a whole quota must have.
		patch := must(aaq.NewApplicationAwareClusterResourceQuotaPatch(ctx, "pods", &aaq.ApplicationAwareClusterResourceQuotaPatchArgs{
			Metadata: metav1.ObjectMetaPatchArgs{Name: list.Items["legal"].Metadata.Name()},
			Spec: aaq.ApplicationAwareClusterResourceQuotaSpecPatchArgs{
				Quota: corev1.ResourceQuotaSpecPatchArgs{Hard: pulumi.StringMap{"pods": pulumi.String("5")}},
			},
		}))
		ctx.Export("urn", list.Items["sales"].URN().ToStringOutput())
		ctx.Export("limits", patch.Spec.Quota().Hard())
		ctx.Export("selector", patch.Spec.Selector().Labels().MatchLabels())
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{
		"urn": "urn:pulumi:test::berth::berth:aaq.kubevirt.io/v1alpha1:ApplicationAwareClusterResourceQuotaList" +
			"$kubernetes:aaq.kubevirt.io/v1alpha1:ApplicationAwareClusterResourceQuota::departments-sales",
		"limits":   map[string]string{"requests.cpu": "2", "pods": "5"},
		"selector": map[string]string{"department": "legal"},
	})

	create(t, pod("ads", "first", 2, "")+pod("ads", "second", 1, ""))
	expectWaiting(t, "ads", "second", "requests.cpu")
	await(t, "-n ads aacrq/sales", `.status.total.used.requests\.cpu`, "2")
	outputs = up(t, func(ctx *pulumi.Context) error {
		view := must(aaq.GetApplicationAwareAppliedClusterResourceQuota(ctx, "view", pulumi.ID("ads/sales"), nil))
		ctx.Export("used", view.Status.Total().Used())
		ctx.Export("member", view.Status.Namespaces().Index(pulumi.Int(0)).Namespace())
		return nil
	})
	expect(t, "the view", outputs, map[string]any{"used": map[string]string{"requests.cpu": "2"}, "member": "ads"})
}

// This one is not parallel: while a sidecar is named that does not run, no pod has a price.
func TestSettings(t *testing.T) {
	t.Cleanup(func() {
		kubectl(t, `patch aaq aaq --type=json -p [{"op":"remove","path":"/spec/configuration/sidecarEvaluators"}]`)
	})
	// What somebody else has set must outlast the program's writes.
	kubectl(t, `patch aaq aaq --type=merge -p {"spec":{"configuration":{"allowApplicationAwareClusterResourceQuota":true}}}`)
	outputs := up(t, func(ctx *pulumi.Context) error {
		settings := must(aaq.NewAAQ(ctx, "settings", &aaq.AAQArgs{
			Metadata: named("", "aaq"),
			Spec: aaq.AAQSpecArgs{
				Infra:              aaq.AAQSpecInfraArgs{Tolerations: corev1.TolerationArray{corev1.TolerationArgs{Operator: pulumi.String("Exists")}}},
				TlsSecurityProfile: aaq.AAQSpecTlsSecurityProfileArgs{Type: pulumi.String("Modern"), Modern: aaq.AAQSpecTlsSecurityProfileModernArgs{}},
			},
		}))
		patch := must(aaq.NewAAQPatch(ctx, "sidecar", &aaq.AAQPatchArgs{
			Metadata: metav1.ObjectMetaPatchArgs{Name: settings.Metadata.Name()},
			Spec: aaq.AAQSpecPatchArgs{Configuration: aaq.AAQSpecConfigurationPatchArgs{
				SidecarEvaluators: corev1.ContainerPatchArray{corev1.ContainerPatchArgs{
					Name: pulumi.String("prices"), Image: pulumi.String("example.com/prices"),
					Ports: corev1.ContainerPortPatchArray{corev1.ContainerPortPatchArgs{ContainerPort: pulumi.Int(9000)}},
				}},
			}},
		}))
		ctx.Export("toleration", patch.Spec.Infra().Tolerations().Index(pulumi.Int(0)).Operator().Elem())
		ctx.Export("modern", patch.Spec.TlsSecurityProfile().Modern())
		ctx.Export("port", patch.Spec.Configuration().SidecarEvaluators().Index(pulumi.Int(0)).Ports().Index(pulumi.Int(0)).ContainerPort())
		ctx.Export("cluster quotas", patch.Spec.Configuration().AllowApplicationAwareClusterResourceQuota().Elem())
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{
		"toleration": "Exists", "modern": &aaq.AAQSpecTlsSecurityProfileModern{}, "port": 9000, "cluster quotas": true,
	})
}

func TestDeviceRules(t *testing.T) {
	t.Parallel()
	outputs := up(t, func(ctx *pulumi.Context) error {
		list := must(berth.NewDeviceRuleList(ctx, "rules", &berth.DeviceRuleListArgs{Items: map[string]*berth.DeviceRuleArgs{
			"serial": {Metadata: named("", "serial"), Spec: berth.DeviceRuleSpecArgs{
				Usb:        berth.DeviceRuleSpecUsbArgs{Id: pulumi.String("0403:6001")},
				Attributes: berth.DeviceRuleSpecAttributesMap{"baud": berth.DeviceRuleSpecAttributesArgs{Int: pulumi.Int(115200)}},
				Capacity:   pulumi.StringMap{"lines": pulumi.String("2")},
			}},
		}}))
		patch := must(berth.NewDeviceRulePatch(ctx, "shares", &berth.DeviceRulePatchArgs{
			Metadata: metav1.ObjectMetaPatchArgs{Name: list.Items["serial"].Metadata.Name()},
			Spec:     berth.DeviceRuleSpecPatchArgs{Shares: pulumi.Int(2)},
		}))
		ctx.Export("baud", patch.Spec.Attributes().MapIndex(pulumi.String("baud")).Int().Elem())
		ctx.Export("shares", patch.Spec.Shares().Elem())
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{"baud": 115200, "shares": 2})
	await(t, "deviceclass/serial", `.metadata.labels.berth\.dev/rule`, "serial")
}

func TestRecordsOfMachines(t *testing.T) {
	t.Parallel()
	installMachineCRD(t)
	create(t, `
apiVersion: berth.dev/v1alpha1
kind: DeviceReport
metadata: {name: simulated-1}
rules: [{name: camera, offered: [{name: video0, source: /dev/video0}]}]
---
apiVersion: berth.dev/v1alpha1
kind: ProvisionedMachine
metadata: {name: simulated-1}
spec: {host: 192.0.2.11, roles: [Master], taints: [{key: reserved, effect: NoSchedule}]}
`)
	outputs := up(t, func(ctx *pulumi.Context) error {
		first := pulumi.Int(0)
		ctx.Export("source", must(berth.GetDeviceReport(ctx, "report", pulumi.ID("simulated-1"), nil)).Rules.Index(first).Offered().Index(first).Source())
		ctx.Export("taint", must(berth.GetProvisionedMachine(ctx, "machine", pulumi.ID("simulated-1"), nil)).Spec.Taints().Index(first).Key())
		return nil
	})
	expect(t, "outputs", outputs, map[string]any{"source": "/dev/video0", "taint": "reserved"})
}

// A preview is a mock for which nothing is known yet.
type preview struct{ recorder }

func (*preview) NewResource(pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	return "", nil, nil
}

func TestASpecStaysSecretOrUnknown(t *testing.T) {
	var limits internals.UnsafeAwaitOutputResult
	program := func(ctx *pulumi.Context) (err error) {
		quota := must(aaq.NewApplicationAwareResourceQuota(ctx, "quota", &aaq.ApplicationAwareResourceQuotaArgs{
			Spec: aaq.ApplicationAwareResourceQuotaSpecArgs{Hard: pulumi.StringMap{"pods": pulumi.ToSecret("3").(pulumi.StringOutput)}},
		}))
		limits, err = internals.UnsafeAwaitOutput(t.Context(), quota.Spec.Hard())
		return err
	}
	expect(t, "an update", runWith(&recorder{}, program), nil)
	expect[any](t, "value", limits.Value, map[string]string{"pods": "3"})
	expect(t, "secret", limits.Secret, true)
	expect(t, "dependencies", len(limits.Dependencies), 1)

	expect(t, "a preview", pulumi.RunErr(program, pulumi.WithMocks("berth", "test", &preview{}), func(run *pulumi.RunInfo) { run.DryRun = true }), nil)
	expect(t, "known", limits.Known, false)
}

func TestMissingInputs(t *testing.T) {
	for want, program := range map[string]pulumi.RunFunc{
		`AAQ "a": Spec is required`: func(ctx *pulumi.Context) error {
			_, err := aaq.NewAAQ(ctx, "a", nil)
			return err
		},
		`AAQPatch "a": Metadata is required`: func(ctx *pulumi.Context) error {
			_, err := aaq.NewAAQPatch(ctx, "a", &aaq.AAQPatchArgs{})
			return err
		},
		`item "b" of list "a": DeviceRule "a-b": Spec is required`: func(ctx *pulumi.Context) error {
			_, err := berth.NewDeviceRuleList(ctx, "a", &berth.DeviceRuleListArgs{Items: map[string]*berth.DeviceRuleArgs{"b": {}}})
			return err
		},
	} {
		if err := runWith(&recorder{}, program); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
