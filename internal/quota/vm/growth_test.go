package vm_test

import (
	"testing"

	"github.com/berth-dev/berth/internal/quota/vm"
)

// In each case a guest grows from 2 CPUs and 4Gi, with an overhead of 284Mi and a byte, to 4 CPUs and 8Gi, with one of 308Mi. The
// launchers are those that KubeVirt makes for the two sizes.
func TestAHotPlugCostsWhatItsLauncherWill(t *testing.T) {
	const (
		status = ", status: {nodeName: one, currentCPUTopology: {sockets: 2}, memory: {guestRequested: 4Gi}}"
		guest  = "cpu: {sockets: 4}, memory: {guest: 8Gi}, "
		asks   = "resources: {requests: {memory: 8Gi}}"
	)
	for _, c := range []struct{ name, configuration, domain, before, after string }{
		{name: "defaults", domain: guest + asks, before: "requests: {cpu: 200m, memory: 4592762881}", after: "requests: {cpu: 400m, memory: 8500Mi}"},
		{name: "no request in the spec", configuration: "developerConfiguration: {cpuAllocationRatio: 2, memoryOvercommit: 200}", domain: guest,
			before: "requests: {cpu: 1, memory: 2324Mi}", after: "requests: {cpu: 2, memory: 4388Mi}"},
		{name: "requests and limits", domain: guest + "resources: {requests: {cpu: 1200m, memory: 8Gi}, limits: {cpu: 2200m, memory: 10Gi}}",
			before: "requests: {cpu: 1, memory: 4592762881}, limits: {cpu: 2, memory: 6740246529}", after: "requests: {cpu: 1200m, memory: 8500Mi}, limits: {cpu: 2200m, memory: 10548Mi}"},
		{name: "KubeVirt's own limits", domain: guest + asks,
			before: "requests: {cpu: 200m, memory: 4592762881}, limits: {cpu: 2, memory: 9185525762}", after: "requests: {cpu: 400m, memory: 8500Mi}, limits: {cpu: 4, memory: 17000Mi}"},
		{name: "overcommitted", domain: guest + "resources: {overcommitGuestOverhead: true, requests: {memory: 8Gi}}",
			before: "requests: {cpu: 200m, memory: 4Gi}", after: "requests: {cpu: 400m, memory: 8Gi}"},
		{name: "huge pages", domain: "cpu: {sockets: 4}, memory: {guest: 8Gi, hugepages: {pageSize: 2Mi}}, " + asks,
			before: "requests: {cpu: 200m, memory: 297795585, hugepages-2Mi: 4Gi}", after: "requests: {cpu: 400m, memory: 308Mi, hugepages-2Mi: 8Gi}"},
		{name: "dedicated", domain: "cpu: {sockets: 4, dedicatedCpuPlacement: true, isolateEmulatorThread: true}, memory: {guest: 8Gi}, " +
			"ioThreads: {supplementalPoolThreadCount: 2}, " + asks,
			before: "requests: {cpu: 5, memory: 4697620481}, limits: {cpu: 5, memory: 4697620481}", after: "requests: {cpu: 7, memory: 8600Mi}, limits: {cpu: 7, memory: 8600Mi}"},
	} {
		plugged := instance(t, "spec: {architecture: amd64, domain: {"+c.domain+"}}"+status)
		for _, mode := range chargingModes {
			members := []vm.Member{launcher(t, "one", "", c.before), launcher(t, "", "migration", c.after)}
			bills := vm.Rules{Mode: mode, Platform: platform(t, c.configuration)}.Bills(plugged, members)
			if got, want := spelled(bills[0]), spelled(bills[1]); got != want {
				t.Errorf("%s in %s: the hot-plug costs\n%s\nand its launcher\n%s", c.name, mode, got, want)
			}
		}
	}
}

// In each case the launcher was made for 2 CPUs, and the next will be for 4.
func TestAnOutgrownLauncherCostsWhatTheNextWill(t *testing.T) {
	const spec = "spec: {architecture: amd64, domain: {cpu: {sockets: 4}, memory: {guest: 2Gi}}}, "
	for _, c := range []struct {
		name, status string
		waiting      bool
		built        *vm.Build
	}{
		{name: "it waits", status: "phase: Scheduling, currentCPUTopology: {sockets: 2}", waiting: true},
		{name: "it never waited", status: "phase: Scheduling, currentCPUTopology: {sockets: 2}"},
		{name: "the guest grew in it", status: "nodeName: one, currentCPUTopology: {sockets: 4}",
			built: &vm.Build{Size: vm.Size{MilliCPU: 4000, Bytes: 2 << 30}, Overhead: 276 << 20, Outgrown: true}},
		{name: "the hot-plug was not seen until then", status: "nodeName: one, currentCPUTopology: {sockets: 4}",
			built: &vm.Build{Size: vm.Size{MilliCPU: 2000, Bytes: 2 << 30}, Overhead: 276 << 20}},
	} {
		for _, mode := range chargingModes {
			rules := vm.Rules{Mode: mode, Platform: platform(t, "")}
			small, next := launcher(t, "one", "", "requests: {cpu: 200m, memory: 2324Mi}"), launcher(t, "one", "", "requests: {cpu: 400m, memory: 2340Mi}")
			small.Object.Waiting, small.Built = c.waiting, c.built
			got := spelled(rules.Bills(instance(t, spec+"status: {"+c.status+"}"), []vm.Member{small})[0])
			if want := spelled(rules.Bills(instance(t, spec+"status: {}"), []vm.Member{next})[0]); got != want {
				t.Errorf("%s, in %s: it costs\n%s\nand the next\n%s", c.name, mode, got, want)
			}
		}
	}
}
