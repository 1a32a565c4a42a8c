package vm

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A Member is one launcher of an instance.
type Member struct {
	*Launcher
	// Object describes the pod as an ordinary one.
	Object ledger.Object
	// Overdue is set once the pod is past the deadline of its deletion.
	Overdue bool
	// MigrationFailed is set if the pod's Migration has failed.
	MigrationFailed bool
	// Built is the Built of an earlier Bill, once the pod has been released on it.
	Built *Build
}

// holds reports whether the pod is past its gates and not finished.
func (m *Member) holds() bool {
	return !m.Finished && !m.Object.Waiting && len(m.Object.Cost.Price) > 0
}

// A Bill is the price of one launcher.
type Bill struct {
	Cost ledger.Cost
	// Target is set for the pod to which the guest is to migrate. It waits only if it has the gate from an earlier release.
	Target bool
	// Built is nil for a pod that has never waited and is no target.
	Built *Build
}

// A Build is what a launcher was made for. Its JSON is stored on pods.
type Build struct {
	// Size stays charged while the status shows less. After a hot-plug, the instance moves to its new
	// pod before the status grows.
	Size
	// Overhead is the memory that KubeVirt reckoned for the launcher at that time, or zero if not known.
	Overhead int64 `json:"overhead,omitempty"`
	// Outgrown is set if Size includes a hot-plug that may have come after the pod was made. The pod then pays for the
	// next launcher, which is larger, so that the machine can still migrate.
	Outgrown bool `json:"outgrown,omitempty"`
}

func (r Rules) build(instance *Instance, m *Member, size Size) *Build {
	return &Build{Size: size, Overhead: r.Platform.overhead(instance, m.Launcher, size), Outgrown: instance.grewBeforeBoot()}
}

// Rules is what prices depend on beside the instance and its pods.
type Rules struct {
	// Mode is any but aaq.IgnoreVmiCalculator.
	Mode aaq.VmiCalcConfigName
	// Platform is nil if there is no KubeVirt object.
	Platform *Platform
}

// Bills returns a bill for each launcher of an instance, or nil where it is to be charged as an
// ordinary pod. The instance is nil if it is not known.
func (r Rules) Bills(instance *Instance, members []Member) []*Bill {
	bills := make([]*Bill, len(members))
	if instance == nil || instance.Problem != "" {
		for i := range members {
			if members[i].Finished {
				bills[i] = &Bill{} // or deleting an instance would add its leftovers to count/pods
			}
		}
		return bills
	}
	source := sourceOf(instance, members)
	for i := range members {
		m := &members[i]
		if !m.Object.Waiting && !m.holds() || m.Overdue && m != source {
			bills[i] = r.leftover(m)
			continue
		}
		// Only another pod that is seen to have the guest makes this one free, so a stale instance or a
		// stale pod errs towards paying.
		spent := source != nil && m != source &&
			(m.MigrationFailed || m.holds() && (m.Migration == "" || m.Object.Created < source.Object.Created))
		bill := &Bill{Target: m.Migration != "" && m != source && !spent, Built: m.Built}
		switch {
		case m.Built == nil && bill.Target:
			bill.Built = r.build(instance, m, instance.wanted)
		case m.Built == nil && m.Object.Waiting:
			bill.Built = r.build(instance, m, instance.current())
		case bill.Target && instance.wanted.exceeds(m.Built.Size):
			// A migration ends with the size that the spec has then, whatever its pod was made for.
			bill.Built = &Build{Size{max(m.Built.MilliCPU, instance.wanted.MilliCPU), max(m.Built.Bytes, instance.wanted.Bytes)}, m.Built.Overhead, true}
		}
		if !spent {
			built := cmp.Or(bill.Built, &Build{Size: instance.current(), Outgrown: instance.grewBeforeBoot()})
			bill.Cost = r.cost(instance, m, built)
			if built.Outgrown || m.holds() && instance.wanted.exceeds(built.Size) {
				bill.Cost.Price = bill.Cost.Price.Max(r.grownPrice(instance, m, *built))
			}
		}
		bill.Cost.Scope, bill.Cost.Instance = m.Object.Cost.Scope, string(m.UID)
		bills[i] = bill
	}
	return bills
}

// leftover returns the bill of a launcher that has finished or outstayed its deletion. KubeVirt keeps several of those,
// and no admission can check that a pod finishes, so they share the machine's one place in count/pods.
func (r Rules) leftover(m *Member) *Bill {
	if len(m.Object.Cost.Price) == 0 {
		return nil
	}
	bill := &Bill{Cost: charge.Overdue(m.Object.Cost), Built: m.Built}
	bill.Cost.Instance = string(m.UID)
	if r.Mode == aaq.DedicatedVirtualResources {
		bill.Cost.Price = nil
	}
	return bill
}

// sourceOf returns the launcher that runs the guest: the newest on the instance's node, or the newest
// of all before it has one.
func sourceOf(instance *Instance, members []Member) (source *Member) {
	for i := range members {
		m := &members[i]
		if !m.holds() || m.MigrationFailed || instance.node != "" && m.Node != instance.node {
			continue
		}
		if source == nil || cmp.Or(cmp.Compare(m.Object.Created, source.Object.Created), cmp.Compare(m.Migration, source.Migration)) > 0 {
			source = m
		}
	}
	return source
}

// guestOf returns the CPU and memory that a launcher pays for its guest: the larger of the guest's size
// and what the instance requests.
func guestOf(instance *Instance, m *Member, built Size) (cpu, memory ledger.Amount) {
	size := instance.paidFor(built)
	// A hot-plug changes the requests in the spec at once, but an older launcher keeps those that it was
	// made with. Its CPU request is on the pod, and its memory request differs by the memory that was plugged.
	requestedCPU := ledger.Milli(uint64(instance.requested.MilliCPU))
	if size.MilliCPU != instance.wanted.MilliCPU && !requestedCPU.IsZero() {
		requestedCPU = m.compute.Price.Of(ledger.Key(corev1.ResourceRequestsCPU))
	}
	excessBytes := max(instance.requested.Bytes-instance.wanted.Bytes, 0)
	return larger(ledger.Milli(uint64(size.MilliCPU)), requestedCPU), ledger.Units(uint64(size.Bytes + excessBytes))
}

func larger(a, b ledger.Amount) ledger.Amount {
	if b.Exceeds(a) {
		return b
	}
	return a
}

// cost starts from the pod's ordinary price, replaces some keys as the mode says, and adds the guest's
// own keys. Devices and hugepages are never replaced.
func (r Rules) cost(instance *Instance, m *Member, built *Build) ledger.Cost {
	amounts := ledger.Amounts{}
	for _, part := range m.Object.Cost.Price {
		amounts[part.Key] = part.Amount
	}
	set := func(keys []corev1.ResourceName, amount ledger.Amount) {
		for _, key := range keys {
			amounts[ledger.Key(key)] = amount
		}
	}
	cpu, memory := guestOf(instance, m, built.Size)

	var unstated []ledger.Key
	switch r.Mode {
	case aaq.VirtualResources:
		set(cpuKeys, cpu)
		set(memoryKeys, memory)
	case aaq.DedicatedVirtualResources:
		set(computeKeys, ledger.Amount{})
	case aaq.GuestEffectiveResources:
		for _, key := range slices.Concat(cpuKeys, diskKeys) {
			amounts[ledger.Key(key)] = m.compute.Price.Of(ledger.Key(key))
		}
		overhead := ledger.Units(uint64(cmp.Or(built.Overhead, r.Platform.overhead(instance, m.Launcher, built.Size))))
		for _, key := range memoryKeys {
			amounts[ledger.Key(key)] = m.compute.Price.Of(ledger.Key(key))
			if instance.hasOverheadIn(key) {
				amounts[ledger.Key(key)] = amounts[ledger.Key(key)].Minus(overhead)
			}
		}
		unstated = m.compute.Unstated
	default:
		unstated = m.Object.Cost.Unstated
	}

	chargesPod := r.Mode != aaq.VirtualResources && r.Mode != aaq.DedicatedVirtualResources
	if chargesPod {
		guestMemory := memory
		if instance.hugepages {
			guestMemory = ledger.Amount{}
		}
		m.implyLimit(amounts, corev1.ResourceLimitsCPU, corev1.ResourceRequestsCPU, cpu)
		m.implyLimit(amounts, corev1.ResourceLimitsMemory, corev1.ResourceRequestsMemory, guestMemory)
		unstated = slices.DeleteFunc(slices.Clone(unstated), func(key ledger.Key) bool { return strings.HasPrefix(string(key), "limits.") })
	}
	m.implyLimit(amounts, corev1.ResourceLimitsEphemeralStorage, corev1.ResourceRequestsEphemeralStorage, ledger.Amount{})
	if m.Overdue && chargesPod {
		// These modes charge the pod, which counts as gone. The guest may still run, so its own keys stay.
		clear(amounts)
		for _, part := range charge.Overdue(m.Object.Cost).Price {
			amounts[part.Key] = part.Amount
		}
	}
	set(instanceKeys, ledger.Units(1))
	set(guestCPUKeys, cpu)
	set(guestMemoryKeys, memory)
	return ledger.Cost{Price: ledger.NewPrice(amounts), Unstated: unstated}
}

// implyLimit charges a limit that the guest's container does not state, as KubeVirt's launchers mostly do
// not. It is what the guest can use beside the other containers' limits, and at least what is requested.
func (m *Member) implyLimit(amounts ledger.Amounts, limit, request corev1.ResourceName, guest ledger.Amount) {
	if key := ledger.Key(limit); m.compute.Price.Of(key).IsZero() {
		amounts[key] = larger(amounts[key].Plus(guest), amounts[ledger.Key(request)])
	}
}
