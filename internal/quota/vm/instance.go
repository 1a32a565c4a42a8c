package vm

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A Size is the CPU and memory that a guest sees. Its JSON is stored on pods.
type Size struct {
	MilliCPU int64 `json:"milliCPU"`
	Bytes    int64 `json:"bytes"`
}

// exceeds reports whether a size has more CPU or more memory than another.
func (s Size) exceeds(other Size) bool { return s.MilliCPU > other.MilliCPU || s.Bytes > other.Bytes }

// Absurd sizes are cut to these, so that no sum or product of them overflows.
const (
	maxVCPUs = 1 << 31
	maxBytes = 1 << 61
)

// An Instance is what the price of a VirtualMachineInstance depends on.
type Instance struct {
	Version ledger.Version
	// Machine is the VirtualMachine that owns the instance, if one does.
	Machine *metav1.OwnerReference
	// Disks has the names of its PersistentVolumeClaims.
	Disks []string
	// Problem, if set, says why the object cannot be read. The other fields are then empty.
	Problem string

	node string
	// starting is set until there is a guest.
	starting bool
	// reported is the size in the status, as far as it has one, and wanted that of the next launcher.
	// They differ from a hot-plug until the migration that carries it out.
	reported, wanted Size
	// requested is what the spec has KubeVirt ask of a node for the guest, which may be more than its size.
	requested Size
	// limit has the limits in the spec, and zero for one that is not set.
	limit Size
	// overcommitted is set if the launcher's memory request leaves out the overhead.
	overcommitted bool
	dedicatedCPUs bool
	// threads is how many CPUs the launcher has for I/O and the emulator, beside those of the guest.
	threads int64
	// hugepages is set if the guest's memory is not part of the launcher's ordinary memory.
	hugepages bool
	footprint footprint
}

// current returns the size that the guest has, or will have. KubeVirt keeps any size that the creator of
// an instance put in its status, and starts the guest with that of the spec.
func (i *Instance) current() Size {
	if i.starting {
		return i.wanted
	}
	return i.shown()
}

// shown returns the size in the status, with that of the spec for a part that the status lacks.
func (i *Instance) shown() Size {
	return Size{cmp.Or(i.reported.MilliCPU, i.wanted.MilliCPU), cmp.Or(i.reported.Bytes, i.wanted.Bytes)}
}

// paidFor returns the size of the guest that a launcher stands for. A guest grows as soon as its new pod is paid for, and
// shrinks only when its status says so.
func (i *Instance) paidFor(built Size) Size {
	return Size{max(i.reported.MilliCPU, min(built.MilliCPU, i.wanted.MilliCPU)), max(i.reported.Bytes, min(built.Bytes, i.wanted.Bytes))}
}

// grewBeforeBoot reports whether a hot-plug has come while there is no guest, so perhaps after the launcher was made.
func (i *Instance) grewBeforeBoot() bool { return i.starting && i.wanted.exceeds(i.shown()) }

// memoryRequestAt returns the memory request that the spec had when the guest had some size, or zero if it has none.
// A hot-plug moves the request along with the guest's memory.
func (i *Instance) memoryRequestAt(size Size) int64 {
	if i.requested.Bytes == 0 {
		return 0
	}
	return max(i.requested.Bytes+size.Bytes-i.wanted.Bytes, 0)
}

// hasOverheadIn reports whether KubeVirt adds the overhead to one of a launcher's keys for memory.
func (i *Instance) hasOverheadIn(key corev1.ResourceName) bool {
	// A limit that KubeVirt sets by itself is a multiple of the request, except with dedicated CPUs.
	return !i.overcommitted || key == corev1.ResourceLimitsMemory && (i.limit.Bytes > 0 || i.dedicatedCPUs)
}

// ReadInstance takes an untyped object so that one which does not decode affects no other.
func ReadInstance(object *unstructured.Unstructured) *Instance {
	instance := &Instance{Version: charge.Version(object)}
	if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind == kubevirt.VirtualMachineGroupVersionKind.Kind {
		instance.Machine = owner
	}
	var (
		vmi   kubevirt.VirtualMachineInstance
		newer struct {
			Spec struct {
				Domain newerDomain `json:"domain"`
			} `json:"spec"`
		}
	)
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := cmp.Or(convert(object.Object, &vmi), convert(object.Object, &newer)); err != nil {
		instance.Problem = fmt.Sprintf("the VirtualMachineInstance cannot be read: %.200v", err)
		return instance
	}

	instance.node, instance.wanted, instance.footprint = vmi.Status.NodeName, wantedSize(vmi.Spec.Domain), footprintOf(&vmi, &newer.Spec.Domain)
	instance.requested, instance.hugepages = requestedSize(&vmi), vmi.Spec.Domain.Memory != nil && vmi.Spec.Domain.Memory.Hugepages != nil
	resources := vmi.Spec.Domain.Resources
	instance.limit = Size{milliCPUOf(resources.Limits[corev1.ResourceCPU]), bytesOf(resources.Limits[corev1.ResourceMemory])}
	instance.overcommitted, instance.dedicatedCPUs = resources.OvercommitGuestOverhead && !instance.hugepages, vmi.IsCPUDedicated()
	instance.Disks, instance.threads = disksOf(&vmi), threadsOf(&vmi, instance.wanted.MilliCPU/1000)
	instance.starting = vmi.Status.Phase == kubevirt.Pending || vmi.Status.Phase == kubevirt.Scheduling
	if t := vmi.Status.CurrentCPUTopology; t != nil {
		instance.reported.MilliCPU = 1000 * vcpus(t.Cores, t.Sockets, t.Threads)
	}
	if memory := vmi.Status.Memory; memory != nil && memory.GuestRequested != nil {
		instance.reported.Bytes = bytesOf(*memory.GuestRequested)
	}
	return instance
}

func wantedSize(domain kubevirt.DomainSpec) Size {
	requests, limits := domain.Resources.Requests, domain.Resources.Limits
	size := Size{milliCPUOf(firstOf(corev1.ResourceCPU, requests, limits)), bytesOf(firstOf(corev1.ResourceMemory, requests, limits))}
	if cpu := domain.CPU; cpu != nil {
		size.MilliCPU = 1000 * vcpus(cpu.Cores, cpu.Sockets, cpu.Threads)
	}
	if domain.Memory != nil && domain.Memory.Guest != nil {
		size.Bytes = bytesOf(*domain.Memory.Guest)
	}
	return size
}

func requestedSize(vmi *kubevirt.VirtualMachineInstance) Size {
	requests := vmi.Spec.Domain.Resources.Requests
	size := Size{Bytes: bytesOf(requests[corev1.ResourceMemory])}
	// With dedicated CPUs, KubeVirt refuses a request that differs from the guest's size.
	if !vmi.IsCPUDedicated() {
		size.MilliCPU = milliCPUOf(requests[corev1.ResourceCPU])
	}
	return size
}

func threadsOf(vmi *kubevirt.VirtualMachineInstance, guestCPUs int64) (threads int64) {
	domain := vmi.Spec.Domain
	if domain.IOThreads != nil {
		threads = int64(ptr.Deref(domain.IOThreads.SupplementalPoolThreadCount, 0))
	}
	if !vmi.IsCPUDedicated() || !domain.CPU.IsolateEmulatorThread {
		return threads
	}
	// KubeVirt counts the I/O threads twice when it looks for an even number.
	if _, even := vmi.Annotations[kubevirt.EmulatorThreadCompleteToEvenParity]; even && guestCPUs%2 == 0 {
		return threads + 2
	}
	return threads + 1
}

func firstOf(name corev1.ResourceName, first, second corev1.ResourceList) resource.Quantity {
	if quantity, set := first[name]; set {
		return quantity
	}
	return second[name]
}

// vcpus multiplies the parts of a topology that are set.
func vcpus(parts ...uint32) (product int64) {
	for _, part := range parts {
		if part > 0 {
			product = min(max(product, 1)*int64(part), maxVCPUs)
		}
	}
	return product
}

func milliCPUOf(q resource.Quantity) int64 { return bounded(q, resource.Milli, maxVCPUs) }
func bytesOf(q resource.Quantity) int64    { return bounded(q, 0, maxBytes) }

func bounded(q resource.Quantity, scale resource.Scale, most int64) int64 {
	switch {
	case q.Sign() <= 0:
		return 0
	case q.AsApproximateFloat64() > float64(most):
		return resource.NewQuantity(most, resource.DecimalSI).ScaledValue(scale)
	default:
		return q.ScaledValue(scale)
	}
}
