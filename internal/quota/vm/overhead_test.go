package vm_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// Each launcher is the one that KubeVirt makes for a guest of 1Gi, whose overhead is 270Mi in KubeVirt 1.6.
func TestTheOverheadIsKubeVirtsOwn(t *testing.T) {
	const (
		asks       = "resources: {requests: {memory: 1Gi}}"
		enabled    = "featureGates: [VmiMemoryOverheadReport]"
		disabled   = "disabledFeatureGates: [VmiMemoryOverheadReport]"
		reports300 = "314572800"
	)
	for _, c := range []struct {
		name, version, gates, domain, reported, resources, want string
	}{
		{name: "overcommitted", domain: "resources: {overcommitGuestOverhead: true, requests: {memory: 1Gi}}", resources: "requests: {memory: 1Gi}"},
		{name: "overcommitted, with a limit", domain: "resources: {overcommitGuestOverhead: true, requests: {memory: 1Gi}, limits: {memory: 2Gi}}",
			resources: "requests: {memory: 1Gi}, limits: {memory: 2318Mi}", want: "1Gi 2Gi"},
		{name: "overcommitted, with KubeVirt's own limit", domain: "resources: {overcommitGuestOverhead: true, requests: {memory: 1Gi}}",
			resources: "requests: {memory: 1Gi}, limits: {memory: 2Gi}", want: "1Gi 2Gi"},
		{name: "huge pages are never overcommitted", domain: "memory: {hugepages: {pageSize: 2Mi}}, resources: {overcommitGuestOverhead: true, requests: {memory: 1Gi}}",
			resources: "requests: {memory: 270Mi}", want: "0 0"},
		{name: "passt", domain: asks + ", devices: {interfaces: [{name: a, passtBinding: {}}, {name: b, passtBinding: {}}]}", resources: "requests: {memory: 1544Mi}"},
		{name: "added", domain: asks + ", memory: {reservedOverhead: {addedOverhead: 100Mi}}", resources: "requests: {memory: 1394Mi}"},
		{name: "1.4", version: "v1.4.1", domain: asks, resources: "requests: {memory: 1268Mi}"},
		{name: "1.5", version: "v1.5.0", domain: asks, resources: "requests: {memory: 1278Mi}"},
		{name: "1.9", version: "v1.9.0", domain: asks, resources: "requests: {memory: 1294Mi}"},
		{name: "1.10", version: "v1.10.0-alpha.0", domain: asks, resources: "requests: {memory: 1314Mi}"},
		{name: "reported on request", version: "v1.8.4", gates: enabled, domain: asks, reported: reports300, resources: "requests: {memory: 1324Mi}"},
		{name: "reported by default", version: "v1.9.0", domain: asks, reported: reports300, resources: "requests: {memory: 1324Mi}"},
		{name: "always reported", version: "v1.10.0", gates: disabled, domain: "memory: {guest: 1Gi}", reported: "312475647", resources: "requests: {memory: 1386217471}"},
		{name: "reported as less", version: "v1.11.0", domain: asks, reported: "209715200", resources: "requests: {memory: 1224Mi}"},
		{name: "copied from the instance", version: "v1.9.0", gates: disabled, domain: asks, reported: "1", resources: "requests: {memory: 1294Mi}"},
		{name: "copied by a release without reports", version: "v1.7.0", gates: enabled, domain: asks, reported: "1", resources: "requests: {memory: 1294Mi}"},
		{name: "copied before reports were turned on", version: "v1.9.0", domain: asks, reported: "1356857344", resources: "requests: {memory: 1294Mi}"},
		{name: "not a number", version: "v1.9.0", domain: asks, reported: "-1e3", resources: "requests: {memory: 1294Mi}"},
	} {
		kubeVirt, err := vm.ReadPlatform(object(t, "KubeVirt",
			fmt.Sprintf("spec: {configuration: {developerConfiguration: {%s}}}, status: {observedKubeVirtVersion: %q}", c.gates, c.version)))
		if err != nil {
			t.Fatal(err)
		}
		pod := &corev1.Pod{}
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata:
  labels: {kubevirt.io: virt-launcher}
  annotations: {kubevirt.io/memory-overhead-bytes: %q}
  ownerReferences: [{kind: VirtualMachineInstance}]
spec: {containers: [{name: compute, resources: {%s}}]}
`, c.reported, c.resources), pod); err != nil {
			t.Fatal(err)
		}
		if c.want == "" {
			c.want = "1Gi 1Gi"
		}
		vmi := instance(t, "spec: {architecture: amd64, domain: {"+c.domain+"}}")
		for _, waiting := range []bool{false, true} {
			member := vm.Member{Launcher: vm.LauncherOf(pod), Object: charge.Pod(pod)}
			member.Object.Waiting = waiting
			bill := vm.Rules{Mode: aaq.GuestEffectiveResources, Platform: kubeVirt}.Bills(vmi, []vm.Member{member})[0]
			if got := spelled(bill, "requests.memory", "limits.memory"); got != c.want {
				t.Errorf("%s: the request and the limit count %s, want %s", c.name, got, c.want)
			}
		}
	}
}
