package vm_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/vm"
)

func object(t *testing.T, kind, body string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: kubevirt.io/v1, kind: %s, %s}", kind, body), u); err != nil {
		t.Fatal(err)
	}
	return u
}

func instance(t *testing.T, body string) *vm.Instance {
	t.Helper()
	return vm.ReadInstance(object(t, "VirtualMachineInstance", body))
}

func platform(t *testing.T, configuration string) *vm.Platform {
	t.Helper()
	p, err := vm.ReadPlatform(object(t, "KubeVirt", "spec: {configuration: {"+configuration+"}}"))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// launcher has a container compute with the given resources, and another that requests 35Mi.
func launcher(t *testing.T, node, migration, resources string) vm.Member {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata:
  labels: {kubevirt.io: virt-launcher, kubevirt.io/migrationJobUID: %q}
  ownerReferences: [{kind: VirtualMachineInstance, name: a, uid: uid-a}]
spec:
  nodeName: %q
  containers: [{name: log, resources: {requests: {memory: 35Mi}}}, {name: compute, resources: {%s}}]
`, migration, node, resources), pod); err != nil {
		t.Fatal(err)
	}
	return vm.Member{Launcher: vm.LauncherOf(pod), Object: charge.Pod(pod)}
}

func spelled(bill *vm.Bill, keys ...ledger.Key) string {
	if bill == nil {
		return "ordinary"
	}
	var parts []string
	if len(keys) == 0 {
		for _, c := range bill.Cost.Price {
			parts = append(parts, string(c.Key)+"="+charge.Format(c.Key, c.Amount))
		}
	}
	for _, key := range keys {
		parts = append(parts, charge.Format(key, bill.Cost.Price.Of(key)))
	}
	return strings.Join(parts, " ")
}

const (
	machineA  = "spec: {domain: {cpu: {cores: 2}, memory: {guest: 4Gi}}}"
	launcherA = "requests: {cpu: 200m, memory: 4365Mi}"
)

// charged spells a price that has some ordinary keys, and a guest under every one of its keys.
func charged(ordinary, cpu, memory string) string {
	parts := strings.Fields(ordinary)
	for _, prefix := range []string{"", "requests.", "limits."} {
		for _, suffix := range []string{"/vm=", "/vmi="} {
			parts = append(parts, prefix+"instances"+suffix+"1", prefix+"cpu"+suffix+cpu, prefix+"memory"+suffix+memory)
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return strings.HasSuffix(part, "=0") })
	slices.SortFunc(parts, func(a, b string) int { return strings.Compare(strings.Split(a, "=")[0], strings.Split(b, "=")[0]) })
	return strings.Join(parts, " ")
}

func dedicated(cpu, memory string) string { return charged("", cpu, memory) }

func virtual(cpu, memory string) string {
	return charged(fmt.Sprintf("count/pods=1 cpu=%[1]s limits.cpu=%[1]s limits.memory=%[2]s memory=%[2]s pods=1 requests.cpu=%[1]s requests.memory=%[2]s", cpu, memory), cpu, memory)
}

func TestPriceOfOneLauncher(t *testing.T) {
	for _, c := range []struct {
		name                      string
		mode                      aaq.VmiCalcConfigName
		instance, resources, want string
	}{
		{"dedicated", aaq.DedicatedVirtualResources, machineA, launcherA, dedicated("2", "4Gi")},
		{"virtual", aaq.VirtualResources, machineA, launcherA, virtual("2", "4Gi")},
		{"whole pod", aaq.VmiPodUsage, machineA, launcherA,
			charged("count/pods=1 cpu=200m limits.cpu=2 limits.memory=4400Mi memory=4400Mi pods=1 requests.cpu=200m requests.memory=4400Mi", "2", "4Gi")},
		{"requests before limits", aaq.VirtualResources,
			"spec: {domain: {resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}}}", launcherA, virtual("500m", "1Gi")},
		{"limits alone", aaq.VirtualResources, "spec: {domain: {resources: {limits: {cpu: 2, memory: 2Gi}}}}", launcherA, virtual("2", "2Gi")},
		{"topology and guest before requests", aaq.DedicatedVirtualResources,
			"spec: {domain: {cpu: {sockets: 2, cores: 2, threads: 2, maxSockets: 8}, memory: {guest: 8Gi, maxGuest: 32Gi}, resources: {requests: {cpu: 1, memory: 2Gi}}}}",
			launcherA, dedicated("8", "8Gi")},
		{"empty topology", aaq.VirtualResources, "spec: {domain: {cpu: {}, resources: {requests: {cpu: 1}}}}", launcherA, virtual("1", "0")},
		{"the larger of status and spec", aaq.DedicatedVirtualResources,
			machineA + ", status: {currentCPUTopology: {cores: 1}, memory: {guestRequested: 5Gi, guestCurrent: 1Gi}}", launcherA, dedicated("2", "5Gi")},
		{"status set by the creator", aaq.DedicatedVirtualResources,
			machineA + ", status: {phase: Pending, currentCPUTopology: {cores: 1}, memory: {guestRequested: 1Mi}}", launcherA, dedicated("2", "4Gi")},
		{"half-filled status", aaq.DedicatedVirtualResources,
			machineA + ", status: {nodeName: elsewhere, currentCPUTopology: {}, memory: {guestAtBoot: 1Gi}, migrationState: {}}", launcherA, dedicated("2", "4Gi")},
		{"nothing at all", aaq.DedicatedVirtualResources, "status: null", launcherA, dedicated("0", "0")},
		{"absurd size", aaq.VirtualResources,
			"spec: {domain: {cpu: {sockets: 4294967295, cores: 4294967295, threads: 4294967295}, memory: {guest: '1e30'}}}", launcherA, virtual("2147483648", "2Ei")},
		{"negative size", aaq.VirtualResources, "spec: {domain: {resources: {requests: {cpu: -1, memory: -1Gi}}}}", launcherA, virtual("0", "0")},
		{"compute less the overhead", aaq.GuestEffectiveResources,
			"spec: {architecture: amd64, domain: {cpu: {cores: 1}, resources: {requests: {memory: 1Gi}}}}", "requests: {cpu: 100m, memory: 1294Mi}, limits: {memory: 2318Mi}",
			charged("count/pods=1 cpu=100m limits.cpu=1 limits.memory=2Gi memory=1Gi pods=1 requests.cpu=100m requests.memory=1Gi", "1", "1Gi")},
	} {
		t.Run(c.name, func(t *testing.T) {
			bills := vm.Rules{Mode: c.mode, Platform: platform(t, "")}.Bills(instance(t, c.instance), []vm.Member{launcher(t, "one", "", c.resources)})
			if got := spelled(bills[0]); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestDevicesAreChargedInEveryMode(t *testing.T) {
	pod := launcher(t, "one", "", "requests: {nvidia.com/gpu: 2, example.com/usb: 1, hugepages-2Mi: 4Gi, ephemeral-storage: 50M}")
	for _, mode := range []aaq.VmiCalcConfigName{aaq.VmiPodUsage, aaq.VirtualResources, aaq.DedicatedVirtualResources, aaq.GuestEffectiveResources} {
		bill := vm.Rules{Mode: mode}.Bills(instance(t, machineA), []vm.Member{pod})[0]
		if got := spelled(bill, "requests.nvidia.com/gpu", "requests.example.com/usb", "hugepages-2Mi", "requests.hugepages-2Mi", "ephemeral-storage"); got != "2 1 4Gi 4Gi 50M" {
			t.Errorf("%s charges %s", mode, got)
		}
	}
}

func TestOverhead(t *testing.T) {
	const mebibyte, pod = 1 << 20, 8 << 30
	plugins := "network: {binding: {passt: {computeResourceOverhead: {requests: {memory: 250Mi}}}, plain: {}}}"
	for _, c := range []struct {
		spec, domain, configuration string
		want                        int64
	}{
		{want: 268 * mebibyte},
		{domain: "resources: {requests: {memory: 24Gi}}", want: (268 + 48) * mebibyte},
		{domain: "resources: {requests: {memory: 1}}", want: 268*mebibyte + 1},
		{domain: "cpu: {cores: 2, threads: 2}", want: (260 + 32) * mebibyte},
		{domain: "resources: {requests: {cpu: 1}, limits: {cpu: 2500m}}", want: (260 + 24) * mebibyte},
		{domain: "devices: {autoattachGraphicsDevice: false}", want: 236 * mebibyte},
		{spec: "architecture: arm64", want: (268 + 128) * mebibyte},
		{domain: "devices: {gpus: [{name: a}], hostDevices: [{name: b}]}", want: (268 + 1024) * mebibyte},
		{domain: "devices: {interfaces: [{name: a, sriov: {}}]}", want: (268 + 1024) * mebibyte},
		{spec: "volumes: [{name: a, downwardMetrics: {}}]", want: 269 * mebibyte},
		{spec: "livenessProbe: {exec: {}}, readinessProbe: {tcpSocket: {port: 22}}", want: (268 + 110) * mebibyte},
		{spec: "livenessProbe: {exec: {}}, readinessProbe: {exec: {}}", want: (268 + 120) * mebibyte},
		{domain: "launchSecurity: {sev: {}}", want: (268 + 256) * mebibyte},
		{domain: "launchSecurity: {snp: {}}", want: (268 + 256) * mebibyte},
		{domain: "devices: {tpm: {}}", want: (268 + 53) * mebibyte},
		{domain: "devices: {tpm: {enabled: false}}", want: 268 * mebibyte},
		{domain: "cpu: {cores: 1, dedicatedCpuPlacement: true}", want: 368 * mebibyte},
		{configuration: "additionalGuestMemoryOverheadRatio: '1.5'", want: 268*mebibyte + 140_509_000},
		{configuration: "additionalGuestMemoryOverheadRatio: NaN", want: 268 * mebibyte},
		{configuration: "additionalGuestMemoryOverheadRatio: Inf", want: pod},
		{domain: "devices: {interfaces: [{binding: {name: passt}}, {binding: {name: passt}}, {binding: {name: plain}}, {binding: {name: other}}]}",
			configuration: plugins, want: (268 + 250) * mebibyte},
	} {
		if !strings.Contains(c.spec, "architecture") {
			c.spec = "architecture: amd64, " + c.spec
		}
		vmi := instance(t, fmt.Sprintf("spec: {domain: {%s}, %s}", c.domain, c.spec))
		for p, overhead := range map[*vm.Platform]int64{platform(t, c.configuration): c.want, nil: 0} {
			bill := vm.Rules{Mode: aaq.GuestEffectiveResources, Platform: p}.Bills(vmi, []vm.Member{launcher(t, "one", "", "requests: {memory: 8Gi}")})[0]
			if got, want := bill.Cost.Price.Of("requests.memory"), ledger.Units(uint64(pod-overhead)); got != want {
				t.Errorf("%+v leaves %s, want %s", c, got, want)
			}
		}
	}
}

func TestLaunchersOfOneMachine(t *testing.T) {
	size := func(spec, status int, node string) string {
		return fmt.Sprintf("spec: {domain: {cpu: {sockets: %d}}}, status: {nodeName: %s, currentCPUTopology: {sockets: %d}}", spec, node, status)
	}
	built := func(cpus int64) *vm.Build { return &vm.Build{Size: vm.Size{MilliCPU: 1000 * cpus}} }
	for _, c := range []struct {
		name, instance string
		change         func(old, next *vm.Member)
		want           string
	}{
		{"hot-plug", size(4, 2, "one"), func(_, _ *vm.Member) {}, "4, 4"},
		{"shrinking", size(1, 2, "one"), func(_, _ *vm.Member) {}, "2, 2"},
		{"moved before the status grew", size(4, 2, "two"), func(_, next *vm.Member) { next.Built = built(4) }, "0, 4"},
		{"moved before the pod is seen bound", size(4, 4, "two"), func(_, next *vm.Member) { next.Node = "" }, "4, 4"},
		{"the next hot-plug", size(8, 4, "two"), func(_, next *vm.Member) { next.Built = built(4) }, "0, 8"},
		{"grown after the release", size(8, 2, "one"), func(_, next *vm.Member) { next.Built = built(4) }, "8, 8"},
		{"failed", size(4, 2, "one"), func(_, next *vm.Member) { next.MigrationFailed = true }, "4, 0"},
		{"failed while it waits", size(4, 2, "one"), func(_, next *vm.Member) { next.MigrationFailed, next.Object.Waiting = true, true }, "4, 0"},
		{"failed, and the source is gone", size(2, 2, "one"), func(old, next *vm.Member) { old.Finished, next.MigrationFailed = true, true }, "0, 2"},
		{"both stuck terminating", size(4, 2, "one"), func(old, next *vm.Member) { old.Overdue, next.Overdue = true, true }, "4, 0"},
		{"a status without a size", "spec: {domain: {cpu: {sockets: 4}}}, status: {nodeName: one}", func(old, _ *vm.Member) { old.Built = built(2) }, "4, 4"},
		{"no node yet", size(2, 2, `""`), func(_, _ *vm.Member) {}, "0, 2"},
	} {
		members := []vm.Member{launcher(t, "one", "", launcherA), launcher(t, "two", "migration", launcherA)}
		members[1].Object.Created++
		c.change(&members[0], &members[1])
		bills := vm.Rules{Mode: aaq.DedicatedVirtualResources}.Bills(instance(t, c.instance), members)
		if got := spelled(bills[0], "cpu/vmi") + ", " + spelled(bills[1], "cpu/vmi"); got != c.want {
			t.Errorf("%s: the launchers cost %s, want %s", c.name, got, c.want)
		}
	}
}

func TestUnreadableInstance(t *testing.T) {
	if problem := instance(t, "spec: {domain: {memory: {guest: lots}}}").Problem; !strings.Contains(problem, "cannot be read: quantities must match") {
		t.Errorf("the problem is %q", problem)
	}
}
