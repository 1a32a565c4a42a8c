package cluster

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/pool/expect"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
)

// A testCluster has a real control plane, and three simulated Nodes.
type testCluster struct {
	*testing.T
	*Master
}

func (c testCluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c testCluster) manifest(documents ...string) render.UserManifest {
	manifest := render.UserManifest{Manifest: poolfile.Manifest{Name: "test.yaml"}, Digest: render.Digest(strings.Join(documents, "\n"))}
	for _, text := range documents {
		object := &unstructured.Unstructured{}
		c.must(yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), object))
		manifest.Objects = append(manifest.Objects, object)
	}
	return manifest
}

func (c testCluster) read() *facts.Cluster {
	seen, err := c.Read(c.Context())
	c.must(err)
	return seen
}

func TestAddons(t *testing.T) {
	c := testCluster{T: t}
	s := startSandbox(t)
	api, err := client.New(s.Config, client.Options{Scheme: scheme, Mapper: mapper})
	c.must(err)
	m := &Master{Config: s.Config, kube: s.Kube, client: api}
	run := func(name string, test func(testCluster)) {
		t.Run(name, func(t *testing.T) { test(testCluster{t, m}) })
	}
	run("manifests", testManifests)
	run("a webhook that comes late", testLateWebhook)
	run("refused manifests", testRefusals)
	run("rollouts", testRollouts)
	run("CoreDNS", testCoreDNS)
}

func testManifests(c testCluster) {
	manifest := c.manifest(
		`{apiVersion: v1, kind: Namespace, metadata: {name: storage, namespace: ignored}}`,
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: disks.example.com}, spec: {group: example.com, scope: Namespaced,
		  names: {kind: Disk, plural: disks}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
		`{apiVersion: example.com/v1, kind: Disk, metadata: {name: first, namespace: storage}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: first, namespace: storage}, spec: {containers: [{name: main, image: main}]}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: exported, resourceVersion: "7", uid: of-another-cluster}, data: {a: b}}`)
	c.must(c.ApplyManifest(c.Context(), time.Minute, manifest))
	c.must(c.client.Get(c.Context(), client.ObjectKey{Namespace: "default", Name: "exported"}, &corev1.ConfigMap{}))
	c.must(c.kube.Discovery().RESTClient().Get().AbsPath("/apis/example.com/v1/namespaces/storage/disks/first").Do(c.Context()).Error())
	if !slices.Contains(c.read().Manifests, manifest.Digest) {
		c.Error("it is not recorded")
	}
	c.must(c.ForgetManifests(c.Context(), time.Minute, nil))
	if slices.Contains(c.read().Manifests, manifest.Digest) {
		c.Error("it is not forgotten")
	}
}

func testLateWebhook(c testCluster) {
	c.must(c.ApplyManifest(c.Context(), time.Minute, c.manifest(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: late},
	  webhooks: [{name: late.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: missing}},
	  objectSelector: {matchLabels: {hooked: "yes"}}, rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]}]}`)))
	hooked := func(version int) render.UserManifest {
		return c.manifest(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: hooked, labels: {hooked: "yes"}}, data: {version: "%d"}}`, version))
	}
	version := 0
	c.must(Await(c.Context(), time.Minute, func(ctx context.Context) error {
		version++
		return expect.Mismatch(fmt.Sprint(c.ApplyManifest(ctx, time.Second, hooked(version))), "ConfigMap hooked: .*failed calling webhook")
	}))
	applied := make(chan error)
	go func() { applied <- c.ApplyManifest(c.Context(), time.Minute, hooked(0)) }()
	select {
	case err := <-applied:
		c.Fatalf("it has not waited for the webhook: %v", err)
	case <-time.After(refusalPatience + 2*time.Second):
	}
	c.must(c.kube.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(c.Context(), "late", metav1.DeleteOptions{}))
	c.must(<-applied)
}

func testRefusals(c testCluster) {
	const value = "918273645"
	for text, want := range map[string]string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: typo, namespace: default}, dta: {}}`:                                            `^ConfigMap default/typo: .*\.dta`,
		`{apiVersion: v1, kind: Secret, metadata: {name: number}, stringData: {pin: ` + value + `}}`:                                        "^Secret number: it has an unknown field, or a value that is no string",
		`{apiVersion: v1, kind: Secret, metadata: {name: login}, type: kubernetes.io/dockercfg, stringData: {.dockercfg: "` + value + `"}}`: `^Secret login: .*422 Invalid, for data\[\.dockercfg\]`,
	} {
		manifest := c.manifest(text)
		// One that was taken for a passing failure would say how long it was tried.
		err := c.ApplyManifest(c.Context(), time.Minute, manifest)
		c.must(expect.Mismatch(fmt.Sprint(err), want, "!after 1m", "!"+value, "!"+base64.StdEncoding.EncodeToString([]byte(value))))
		if slices.Contains(c.read().Manifests, manifest.Digest) {
			c.Errorf("%s is recorded", text)
		}
	}
}

// coreDNSDeployment is scheduled as kubeadm's is.
const coreDNSDeployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns, namespace: kube-system}, spec: {replicas: 2,
  selector: {matchLabels: {k8s-app: kube-dns}}, template: {metadata: {labels: {k8s-app: kube-dns}}, spec: {priorityClassName: system-cluster-critical,
  affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
    {weight: 100, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {k8s-app: kube-dns}}}}]}},
  containers: [{name: coredns, image: coredns, resources: {requests: {cpu: 100m}}}]}}}}`

// testCoreDNS leaves the Nodes cordoned.
func testCoreDNS(c testCluster) {
	ctx := c.Context()
	cordon := func(name string, closed bool) {
		c.must(c.changeNode(ctx, name, func(node *corev1.Node) { node.Spec.Unschedulable = closed }))
	}
	hosts := func() (names []string) {
		seen, _, err := c.awaitCoreDNS(ctx, time.Minute)
		c.must(err)
		for _, pod := range seen.pods {
			names = append(names, pod.Spec.NodeName)
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	is := func(want facts.CoreDNS) {
		c.Helper()
		if got := c.read().CoreDNS; got != want {
			c.Fatalf("got %+v, want %+v", got, want)
		}
	}
	is(facts.CoreDNS{Absent: true})
	cordon("simulated-2", true)
	cordon("simulated-3", true)
	c.must(c.ApplyManifest(ctx, time.Minute, c.manifest(coreDNSDeployment)))
	c.must(c.Apply(ctx, render.CoreDNSBudget()))
	hosts()
	is(facts.CoreDNS{OwnBudget: true})

	c.Log("The second Node is full.")
	c.must(c.ApplyManifest(ctx, time.Minute, c.manifest(`{apiVersion: v1, kind: Pod, metadata: {name: large},
	  spec: {nodeName: simulated-2, priorityClassName: system-node-critical, containers: [{name: main, image: main, resources: {requests: {cpu: 128}}}]}}`)))
	cordon("simulated-2", false)
	c.must(Await(ctx, time.Minute, func(context.Context) error {
		return expect.Mismatch(fmt.Sprintf("%+v", c.read().CoreDNS), "Crowded:true")
	}))
	c.must(c.SpreadCoreDNS(ctx, time.Minute))
	is(facts.CoreDNS{OwnBudget: true, Crowded: true, Immovable: true})

	c.Log("A third has room, and has only just been uncordoned, as after a reboot.")
	cordon("simulated-3", false)
	c.must(c.SpreadCoreDNS(ctx, time.Minute))
	if got := hosts(); !slices.Equal(got, []string{"simulated-1", "simulated-3"}) {
		c.Fatalf("it is on %v", got)
	}

	c.Log("The budget holds the last replica, and gives way when the other has nowhere to go.")
	cordon("simulated-1", true)
	c.must(c.Drain(ctx, "simulated-3", time.Minute, true))
	c.must(expect.Mismatch(fmt.Sprint(c.Drain(ctx, "simulated-1", 4*time.Second, true)), "still there: kube-system/coredns-"))
	stop := c.UnblockCoreDNS(ctx, "simulated-1", time.Hour)
	c.must(c.Drain(ctx, "simulated-1", time.Minute, true))
	stop()

	c.must(c.ApplyManifest(ctx, time.Minute, c.manifest(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all, namespace: kube-system}, spec: {selector: {}, minAvailable: 1}}`)))
	c.must(c.RemoveCoreDNSBudget(ctx))
	is(facts.CoreDNS{OtherBudget: true})
}

func TestCoreDNSIsCrowdedBesideANodeWhoseTaintIsAboutToGo(t *testing.T) {
	ready := corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	replica := corev1.Pod{Spec: corev1.PodSpec{NodeName: "first"}}
	dns := coreDNS{pods: []corev1.Pod{replica, replica}}
	for key, want := range map[string]bool{corev1.TaintNodeUnschedulable: true, corev1.TaintNodeNotReady: true, "example.com/gpu": false} {
		tainted := corev1.NodeSpec{Taints: []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}}}
		nodes := []corev1.Node{
			{ObjectMeta: metav1.ObjectMeta{Name: "first"}, Status: ready},
			{ObjectMeta: metav1.ObjectMeta{Name: "second"}, Spec: tainted, Status: ready},
		}
		if got := dns.facts(nodes).Crowded; got != want {
			t.Errorf("beside a Node with the taint %s, crowded is %t", key, got)
		}
	}
}

func testRollouts(c testCluster) {
	daemonSet := func(name, fields string) {
		c.must(c.ApplyManifest(c.Context(), time.Minute, c.manifest(fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s},
		  spec: {selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%s containers: [{name: main, image: main}]}}}}`, name, fields))))
	}
	daemonSet("sound", "")
	daemonSet("stuck", "schedulerName: none,")
	c.must(c.AwaitRollout(c.Context(), time.Minute, "default", "missing"))
	c.must(c.AwaitRollout(c.Context(), time.Minute, "default", "sound"))
	c.must(Await(c.Context(), time.Minute, func(ctx context.Context) error {
		return expect.Mismatch(fmt.Sprint(c.AwaitRollout(ctx, time.Second, "default", "stuck")), "default/stuck is ready on 0 of 3 Nodes")
	}))
}
