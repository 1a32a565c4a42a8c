package inventory

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/device"
)

// Allocations says what allocated claims have taken of the devices of a catalog.
type Allocations struct {
	// state is as the scheduler builds it: admin access takes nothing.
	state    structured.AllocatedState
	byDevice map[*device.Device][]Allocation
	// unpublished has the allocations of devices that no slice has.
	unpublished []Allocation
	// countersLeft has what remains of each shared counter.
	countersLeft map[device.CounterID]*resource.Quantity
}

// An Allocation is one device that a claim has, in whole or in part.
type Allocation struct {
	Claim  *resourceapi.ResourceClaim
	Result *resourceapi.DeviceRequestAllocationResult
}

func (a Allocation) admin() bool { return ptr.Deref(a.Result.AdminAccess, false) }

func idOf(d *device.Device) structured.DeviceID {
	return structured.MakeDeviceID(d.Slice.Spec.Driver, d.Slice.Spec.Pool.Name, d.Name)
}

// AllocationsOf adds up what some claims have been allocated.
func AllocationsOf(c *device.Catalog, claims []*resourceapi.ResourceClaim) *Allocations {
	s := &Allocations{
		byDevice:     map[*device.Device][]Allocation{},
		countersLeft: map[device.CounterID]*resource.Quantity{},
		state:        device.NewAllocatedState(),
	}
	for _, p := range c.Pools() {
		for _, slice := range p.Current {
			for _, set := range slice.Spec.SharedCounters {
				for name, counter := range set.Counters {
					s.countersLeft[device.CounterID{Pool: p.PoolID, Set: set.Name, Name: name}] = new(counter.Value.DeepCopy())
				}
			}
		}
	}
	for _, claim := range claims {
		if claim.Status.Allocation != nil {
			for i := range claim.Status.Allocation.Devices.Results {
				result := &claim.Status.Allocation.Devices.Results[i]
				s.add(Allocation{claim, result}, c.Find(result))
			}
		}
	}
	return s
}

// add notes one allocation. Its device is nil if it is not published.
func (s *Allocations) add(a Allocation, d *device.Device) {
	if d != nil {
		if !a.admin() && !s.IsHeld(d) {
			s.eachCounter(d, func(left *resource.Quantity, drawn resource.Quantity) { left.Sub(drawn) })
		}
		s.byDevice[d] = append(s.byDevice[d], a)
	} else {
		s.unpublished = append(s.unpublished, a)
	}
	device.AddAllocation(s.state, a.Result)
}

// State returns the allocations as the scheduler's allocator takes them. It must not be changed.
func (s *Allocations) State() structured.AllocatedState { return s.state }

// Of returns the allocations of one device, those with admin access included.
func (s *Allocations) Of(d *device.Device) []Allocation { return s.byDevice[d] }

// IsHeld reports whether a claim has all or part of a device.
func (s *Allocations) IsHeld(d *device.Device) bool {
	return slices.ContainsFunc(s.Of(d), func(a Allocation) bool { return !a.admin() })
}

func (s *Allocations) eachCounter(d *device.Device, visit func(left *resource.Quantity, drawn resource.Quantity)) {
	for _, set := range d.ConsumesCounters {
		for name, counter := range set.Counters {
			if left := s.countersLeft[device.CounterID{Pool: d.PoolID(), Set: set.CounterSet, Name: name}]; left != nil {
				visit(left, counter.Value)
			}
		}
	}
}

// overlapped reports whether other partitions have taken counters that a device needs.
func (s *Allocations) overlapped(d *device.Device) (short bool) {
	if !s.IsHeld(d) {
		s.eachCounter(d, func(left *resource.Quantity, drawn resource.Quantity) { short = short || left.Cmp(drawn) < 0 })
	}
	return short
}

// Remaining returns what is left of one capacity of a device that can be shared.
func (s *Allocations) Remaining(d *device.Device, name resourceapi.QualifiedName) resource.Quantity {
	left := d.Capacity[name].Value.DeepCopy()
	if used := s.state.AggregatedCapacity[idOf(d)][name]; used != nil {
		left.Sub(*used)
	}
	return left
}

// CanAllocate reports whether one more allocation, which would consume the given amounts, can be made of a device.
func (s *Allocations) CanAllocate(d *device.Device, consumed device.Capacities) bool {
	if s.IsHeld(d) && s.state.AllocatedDevices.Has(idOf(d)) || s.overlapped(d) {
		return false
	}
	for name, amount := range consumed {
		if amount.Cmp(s.Remaining(d, name)) > 0 {
			return false
		}
	}
	return true
}
