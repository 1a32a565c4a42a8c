package vm

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/ledger"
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
	// Target is set for the pod to which the guest is to migrate.
	Target bool
	// Built is nil for a pod that has never waited and is no target.
	Built *Build
}

// A Build is what a launcher was made for. Its JSON is stored on pods.
type Build struct {
	// Size stays charged while the status shows less. After a hot-plug, the instance moves to its new
	// pod before the status grows.
	Size
	// Overhead is the memory that KubeVirt added, by its settings of that time, or zero if not known.
	Overhead int64 `json:"overhead,omitempty"`
}

func (r Rules) build(instance *Instance, size Size) *Build {
	return &Build{size, r.Platform.overhead(instance, size)}
}

// Rules is what prices depend on beside the instance and its pods.
type Rules struct {
	// Mode is any but aaq.IgnoreVmiCalculator.
	Mode aaq.VmiCalcConfigName
	// Platform is nil if there is no KubeVirt object.
	Platform *Platform
}

// Bills returns a bill for each launcher of an instance, or nil where it is to be charged as an
// ordinary pod.
func (r Rules) Bills(instance *Instance, members []Member) []*Bill {
	source := sourceOf(instance, members)
	virtual := r.Mode == aaq.VirtualResources || r.Mode == aaq.DedicatedVirtualResources
	bills := make([]*Bill, len(members))
	for i := range members {
		m := &members[i]
		if !m.Object.Waiting && !m.holds() || m.Overdue && (m != source || !virtual) {
			continue
		}
		// Only another pod that is seen to have the guest makes this one free, so a stale instance or a
		// stale pod errs towards paying.
		spent := source != nil && m != source &&
			(m.MigrationFailed || m.holds() && (m.Migration == "" || m.Object.Created < source.Object.Created))
		bill := &Bill{Target: m.Migration != "" && m != source && !spent, Built: m.Built}
		switch {
		case m.Built == nil && bill.Target:
			bill.Built = r.build(instance, instance.wanted)
		case m.Built == nil && m.Object.Waiting:
			bill.Built = r.build(instance, instance.current())
		case bill.Target && virtual:
			// A migration ends with the size that the spec has then, whatever its pod was made for.
			bill.Built = &Build{Size{max(m.Built.MilliCPU, instance.wanted.MilliCPU), max(m.Built.Bytes, instance.wanted.Bytes)}, m.Built.Overhead}
		}
		if !spent {
			bill.Cost = r.cost(instance, m, bill.Built)
		}
		bill.Cost.Scope, bill.Cost.Group = m.Object.Cost.Scope, string(m.UID)
		bills[i] = bill
	}
	return bills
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

var (
	countKeys  = []corev1.ResourceName{corev1.ResourcePods, "count/pods"}
	cpuKeys    = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU}
	memoryKeys = []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceRequestsMemory, corev1.ResourceLimitsMemory}
	diskKeys   = []corev1.ResourceName{corev1.ResourceEphemeralStorage, corev1.ResourceRequestsEphemeralStorage, corev1.ResourceLimitsEphemeralStorage}

	instanceKeys    = []corev1.ResourceName{aaq.ResourcePodsOfVmi, aaq.ResourcePodsOfVmiShort}
	guestCPUKeys    = []corev1.ResourceName{aaq.ResourceRequestsVmiCPU, aaq.ResourceRequestsVmiCPUShort, aaq.ResourceRequestsVMCPU, aaq.ResourceLimitsVMCPU}
	guestMemoryKeys = []corev1.ResourceName{aaq.ResourceRequestsVmiMemory, aaq.ResourceRequestsVmiMemoryShort, aaq.ResourceRequestsVMMemory, aaq.ResourceLimitsVMMemory}
)

// cost starts from the pod's ordinary price and replaces some keys. Devices and hugepages are never
// among them.
func (r Rules) cost(instance *Instance, m *Member, built *Build) ledger.Cost {
	amounts := ledger.Amounts{}
	for _, charge := range m.Object.Cost.Price {
		amounts[charge.Key] = charge.Amount
	}
	set := func(keys []corev1.ResourceName, amount ledger.Amount) {
		for _, key := range keys {
			amounts[ledger.Key(key)] = amount
		}
	}
	if built == nil {
		built = &Build{Size: instance.current()}
	}
	// A guest grows as soon as its new pod is paid for, and shrinks only when its status says so.
	cpu := ledger.Milli(uint64(max(instance.reported.MilliCPU, min(built.MilliCPU, instance.wanted.MilliCPU))))
	memory := ledger.Units(uint64(max(instance.reported.Bytes, min(built.Bytes, instance.wanted.Bytes))))

	var unstated []ledger.Key
	switch r.Mode {
	case aaq.VirtualResources:
		set(cpuKeys, cpu)
		set(memoryKeys, memory)
	case aaq.DedicatedVirtualResources:
		set(slices.Concat(countKeys, cpuKeys, memoryKeys), ledger.Amount{})
		set(instanceKeys, ledger.Units(1))
		set(guestCPUKeys, cpu)
		set(guestMemoryKeys, memory)
	case aaq.GuestEffectiveResources:
		for _, key := range slices.Concat(cpuKeys, diskKeys) {
			amounts[ledger.Key(key)] = m.compute.Price.Of(ledger.Key(key))
		}
		overhead := ledger.Units(uint64(cmp.Or(built.Overhead, r.Platform.overhead(instance, built.Size))))
		for _, key := range memoryKeys {
			amounts[ledger.Key(key)] = m.compute.Price.Of(ledger.Key(key)).Minus(overhead)
		}
		unstated = m.compute.Unstated
	default:
		unstated = m.Object.Cost.Unstated
	}
	return ledger.Cost{Price: ledger.NewPrice(amounts), Unstated: unstated}
}
