package device

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"
)

// holdings says what allocated claims have taken.
type holdings struct {
	// state is as the scheduler builds it: admin access takes nothing.
	state   structured.AllocatedState
	holders map[*device][]holder
	// strays hold devices that are not published.
	strays []holder
	// left has what remains of each shared counter.
	left map[counterID]*resource.Quantity
}

type holder struct {
	claim  *resourceapi.ResourceClaim
	result *resourceapi.DeviceRequestAllocationResult
}

func (by holder) admin() bool { return ptr.Deref(by.result.AdminAccess, false) }

type counterID struct {
	pool      poolID
	set, name string
}

func (d *device) id() structured.DeviceID {
	return structured.MakeDeviceID(d.slice.Spec.Driver, d.slice.Spec.Pool.Name, d.Name)
}

func (d *device) pool() poolID { return poolID{d.slice.Spec.Driver, d.slice.Spec.Pool.Name} }

func (c *Catalog) holdingsOf(claims []*resourceapi.ResourceClaim) *holdings {
	h := &holdings{holders: map[*device][]holder{}, left: map[counterID]*resource.Quantity{}, state: structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}}
	for _, p := range c.pools {
		for _, s := range p.current {
			for _, set := range s.Spec.SharedCounters {
				for name, counter := range set.Counters {
					h.left[counterID{p.poolID, set.Name, name}] = new(counter.Value.DeepCopy())
				}
			}
		}
	}
	for _, claim := range claims {
		if claim.Status.Allocation != nil {
			for i := range claim.Status.Allocation.Devices.Results {
				result := &claim.Status.Allocation.Devices.Results[i]
				h.add(holder{claim, result}, c.find(result))
			}
		}
	}
	return h
}

// add notes one allocation. Its device is nil if it is not published.
func (h *holdings) add(by holder, d *device) {
	result, admin := by.result, by.admin()
	if d != nil {
		if !admin && !h.taken(d) {
			h.eachCounter(d, func(left *resource.Quantity, drawn resource.Quantity) { left.Sub(drawn) })
		}
		h.holders[d] = append(h.holders[d], by)
	} else {
		h.strays = append(h.strays, by)
	}
	switch id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device); {
	case admin:
	case result.ShareID == nil:
		h.state.AllocatedDevices.Insert(id)
	default:
		h.state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
		if result.ConsumedCapacity != nil {
			h.state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
}

// taken reports whether a claim has all or part of a device.
func (h *holdings) taken(d *device) bool {
	return slices.ContainsFunc(h.holders[d], func(by holder) bool { return !by.admin() })
}

func (h *holdings) eachCounter(d *device, visit func(left *resource.Quantity, drawn resource.Quantity)) {
	for _, set := range d.ConsumesCounters {
		for name, counter := range set.Counters {
			if left := h.left[counterID{d.pool(), set.CounterSet, name}]; left != nil {
				visit(left, counter.Value)
			}
		}
	}
}

// overlapped reports whether other partitions have taken counters that a device needs.
func (h *holdings) overlapped(d *device) (short bool) {
	if !h.taken(d) {
		h.eachCounter(d, func(left *resource.Quantity, drawn resource.Quantity) { short = short || left.Cmp(drawn) < 0 })
	}
	return short
}

// remaining returns what is left of one capacity of a device that can be shared.
func (h *holdings) remaining(d *device, name resourceapi.QualifiedName) resource.Quantity {
	left := d.Capacity[name].Value.DeepCopy()
	if used := h.state.AggregatedCapacity[d.id()][name]; used != nil {
		left.Sub(*used)
	}
	return left
}

// free reports whether one more allocation, which would consume the given amounts, can be made of a device.
func (h *holdings) free(d *device, consumed capacities) bool {
	if h.taken(d) && h.state.AllocatedDevices.Has(d.id()) || h.overlapped(d) {
		return false
	}
	for name, amount := range consumed {
		if amount.Cmp(h.remaining(d, name)) > 0 {
			return false
		}
	}
	return true
}
