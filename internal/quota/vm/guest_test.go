package vm_test

import (
	"fmt"
	"testing"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/vm"
)

var chargingModes = []aaq.VmiCalcConfigName{aaq.VmiPodUsage, aaq.VirtualResources, aaq.DedicatedVirtualResources, aaq.GuestEffectiveResources}

func TestAGuestPaysForWhatItRequests(t *testing.T) {
	tiny := instance(t, "spec: {domain: {cpu: {cores: 1}, memory: {guest: 128Mi}, resources: {requests: {cpu: 60, memory: 500Gi}}}}, "+
		"status: {nodeName: one, currentCPUTopology: {cores: 1}, memory: {guestRequested: 128Mi}}")
	// A receipt has the guest's size alone.
	for _, built := range []*vm.Build{nil, {Size: vm.Size{MilliCPU: 1000, Bytes: 128 << 20}}} {
		for _, mode := range chargingModes {
			pod := launcher(t, "one", "", "requests: {cpu: 60, memory: 501Gi}")
			pod.Built = built
			bill := vm.Rules{Mode: mode}.Bills(tiny, []vm.Member{pod})[0]
			if got := spelled(bill, "cpu/vmi", "memory/vmi"); got != "60 500Gi" {
				t.Errorf("%s charges the guest %s", mode, got)
			}
			if got := spelled(bill, "requests.cpu", "requests.memory"); mode == aaq.VirtualResources && got != "60 500Gi" {
				t.Errorf("%s charges %s", mode, got)
			}
		}
	}
}

// KubeVirt adds to the requests in the spec when it plugs in CPUs or memory.
func TestAHotPlugIsChargedWithItsRequests(t *testing.T) {
	plugged := instance(t, "spec: {domain: {cpu: {sockets: 3}, memory: {guest: 6Gi}, resources: {requests: {cpu: 4200m, memory: 10Gi}}}}, "+
		"status: {nodeName: one, currentCPUTopology: {sockets: 1}, memory: {guestRequested: 4Gi}}")
	members := []vm.Member{launcher(t, "one", "", "requests: {cpu: 4, memory: 8500Mi}"), launcher(t, "", "migration", "requests: {cpu: 4200m, memory: 10600Mi}")}
	members[1].Object.Waiting = true
	for _, mode := range chargingModes {
		bills := vm.Rules{Mode: mode}.Bills(plugged, members)
		if got := spelled(bills[0], "cpu/vmi", "memory/vmi") + ", " + spelled(bills[1], "cpu/vmi", "memory/vmi"); got != "4200m 10Gi, 4200m 10Gi" {
			t.Errorf("in %s the launchers cost %s", mode, got)
		}
	}
}

func TestALauncherWithoutLimitsPaysUnderLimits(t *testing.T) {
	const guest = "spec: {architecture: amd64, domain: {cpu: {cores: 8}, memory: {guest: 4Gi%s}}}"
	for _, c := range []struct {
		mode                    aaq.VmiCalcConfigName
		memory, resources, want string
	}{
		{aaq.VmiPodUsage, "", "requests: {cpu: 800m, memory: 4365Mi, ephemeral-storage: 50M}", "8 4400Mi 50M"},
		{aaq.GuestEffectiveResources, "", "requests: {cpu: 800m, memory: 4420Mi, ephemeral-storage: 50M}", "8 4Gi 50M"},
		{aaq.VmiPodUsage, "", "requests: {cpu: 800m, memory: 1Gi}", "8 4Gi 0"},
		{aaq.VmiPodUsage, ", hugepages: {pageSize: 2Mi}", "requests: {cpu: 800m, memory: 265Mi}", "8 300Mi 0"},
		{aaq.VmiPodUsage, "", "requests: {cpu: 800m, memory: 1Gi}, limits: {cpu: 1, memory: 2Gi}", "1 2Gi 0"},
		{aaq.DedicatedVirtualResources, "", "requests: {cpu: 800m, memory: 4365Mi, ephemeral-storage: 50M}", "0 0 50M"},
	} {
		bill := vm.Rules{Mode: c.mode, Platform: platform(t, "")}.Bills(instance(t, fmt.Sprintf(guest, c.memory)), []vm.Member{launcher(t, "one", "", c.resources)})[0]
		if got := spelled(bill, "limits.cpu", "limits.memory", "limits.ephemeral-storage"); got != c.want {
			t.Errorf("%+v: the limits are %s", c, got)
		}
		for _, key := range bill.Cost.Unstated {
			if key == "limits.cpu" || key == "limits.memory" {
				t.Errorf("%+v: a quota that requires requests would hold it for %s", c, key)
			}
		}
	}
}

func TestAGuestStuckInDeletionKeepsItsKeys(t *testing.T) {
	for mode, want := range map[aaq.VmiCalcConfigName]string{
		aaq.VmiPodUsage: charged("count/pods=1", "2", "4Gi"), aaq.GuestEffectiveResources: charged("count/pods=1", "2", "4Gi"),
		aaq.VirtualResources: virtual("2", "4Gi"), aaq.DedicatedVirtualResources: dedicated("2", "4Gi"),
	} {
		pod := launcher(t, "one", "", launcherA)
		pod.Overdue = true
		if got := spelled(vm.Rules{Mode: mode}.Bills(instance(t, machineA), []vm.Member{pod})[0]); got != want {
			t.Errorf("%s charges %s", mode, got)
		}
	}
}
