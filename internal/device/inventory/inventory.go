// Package inventory says which claims hold each published DRA device, and lists that for "berth devices". It makes no request.
package inventory

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/device"
)

// An Inventory lists what is published and who holds it. It is output of the command line, so fields
// may be added but not changed.
type Inventory struct {
	Classes []ClassEntry `json:"classes"`
	Pools   []PoolEntry  `json:"pools"`
	Devices []Entry      `json:"devices"`
	// Unpublished has an entry for each hold on a device that no slice has any longer.
	Unpublished []Entry `json:"unpublished,omitempty"`
	// Withheld and Role are as in a diagnosis.Result.
	Withheld []string `json:"withheld,omitempty"`
	Role     string   `json:"role,omitempty"`
}

// A ClassEntry counts the listed devices that match a class.
type ClassEntry struct {
	Name             string `json:"name"`
	ExtendedResource string `json:"extendedResource,omitempty"`
	Devices          int    `json:"devices"`
	Held             int    `json:"held"`
}

// A PoolEntry describes the latest generation of a pool. The scheduler uses it only if it is complete.
type PoolEntry struct {
	Driver      string `json:"driver"`
	Name        string `json:"name"`
	Generation  int64  `json:"generation"`
	Complete    bool   `json:"complete"`
	StaleSlices int    `json:"staleSlices,omitempty"`
	Devices     int    `json:"devices"`
}

// An Entry describes one device.
type Entry struct {
	Driver string `json:"driver"`
	Pool   string `json:"pool"`
	Name   string `json:"name"`
	// Node is empty for a device that may serve several.
	Node       string                                          `json:"node,omitempty"`
	Classes    []string                                        `json:"classes,omitempty"`
	Attributes map[resourceapi.QualifiedName]string            `json:"attributes,omitempty"`
	Capacity   map[resourceapi.QualifiedName]resource.Quantity `json:"capacity,omitempty"`
	Shareable  bool                                            `json:"shareable,omitempty"`
	Taints     []string                                        `json:"taints,omitempty"`
	// Overlapped is set for a partition that cannot be had while certain others are in use.
	Overlapped bool     `json:"overlapped,omitempty"`
	Holders    []Holder `json:"holders,omitempty"`
}

// A Holder is a claim that has a device, with what the driver says about it.
type Holder struct {
	Namespace   string                                          `json:"namespace"`
	Claim       string                                          `json:"claim"`
	Pods        []string                                        `json:"pods,omitempty"`
	AdminAccess bool                                            `json:"adminAccess,omitempty"`
	Consumed    map[resourceapi.QualifiedName]resource.Quantity `json:"consumed,omitempty"`
	Conditions  []metav1.Condition                              `json:"conditions,omitempty"`
	Data        *runtime.RawExtension                           `json:"data,omitempty"`
	Network     *resourceapi.NetworkDeviceData                  `json:"network,omitempty"`
}

// A Filter narrows an inventory to the devices of a class, or on a node. An empty field allows all.
type Filter struct{ Class, Node string }

// List lists the devices that pass a filter, with their holders among some claims.
func List(c *device.Catalog, claims []*resourceapi.ResourceClaim, filter Filter) Inventory {
	inventory := Inventory{Classes: []ClassEntry{}, Pools: []PoolEntry{}, Devices: []Entry{}}
	allocations, members, taken := AllocationsOf(c, claims), map[string]int{}, map[string]int{}
	for _, p := range c.Pools() {
		before := len(inventory.Devices)
		for _, s := range p.Current {
			for i := range s.Devices {
				d := &s.Devices[i]
				if filter.Node != "" && d.Node() != filter.Node || filter.Class != "" && !slices.Contains(d.Classes(), filter.Class) {
					continue
				}
				inventory.Devices = append(inventory.Devices, entryOf(d, allocations))
				for _, class := range d.Classes() {
					members[class]++
					if allocations.IsHeld(d) {
						taken[class]++
					}
				}
			}
		}
		if n := len(inventory.Devices) - before; n > 0 || filter == (Filter{}) {
			inventory.Pools = append(inventory.Pools, PoolEntry{
				Driver: p.Driver, Name: p.Name, Generation: p.Current[0].Spec.Pool.Generation,
				Complete: p.Complete(), StaleSlices: len(p.Stale), Devices: n,
			})
		}
	}
	for _, class := range c.Classes() {
		if filter.Class == "" || filter.Class == class.Name {
			inventory.Classes = append(inventory.Classes, ClassEntry{
				Name: class.Name, ExtendedResource: ptr.Deref(class.Spec.ExtendedResourceName, ""),
				Devices: members[class.Name], Held: taken[class.Name],
			})
		}
	}
	for _, a := range allocations.unpublished {
		// What is left of such a device is what its claim says.
		entry := Entry{Driver: a.Result.Driver, Pool: a.Result.Pool, Name: a.Result.Device, Node: a.node(), Holders: []Holder{a.entry()}}
		if (filter.Node == "" || filter.Node == entry.Node) && (filter.Class == "" || filter.Class == a.class()) {
			inventory.Unpublished = append(inventory.Unpublished, entry)
		}
	}
	return inventory
}

// node is empty unless the allocation is for one node.
func (a Allocation) node() string {
	if selector := a.Claim.Status.Allocation.NodeSelector; selector != nil && len(selector.NodeSelectorTerms) == 1 {
		if names := selector.NodeSelectorTerms[0].MatchFields; len(names) == 1 && len(names[0].Values) == 1 {
			return names[0].Values[0]
		}
	}
	return ""
}

func (a Allocation) class() string {
	for _, request := range a.Claim.Spec.Devices.Requests {
		for _, o := range device.SubrequestsOf(request) {
			if o.Name == a.Result.Request {
				return o.DeviceClassName
			}
		}
	}
	return ""
}

func entryOf(d *device.Device, allocations *Allocations) Entry {
	entry := Entry{
		Driver: d.Slice.Spec.Driver, Pool: d.Slice.Spec.Pool.Name, Name: d.Name, Node: d.Node(),
		Classes: d.Classes(), Shareable: d.Shareable(),
		Overlapped: allocations.overlapped(d), Attributes: map[resourceapi.QualifiedName]string{}, Capacity: device.Capacities{},
	}
	for name, attribute := range d.Attributes {
		entry.Attributes[name] = device.AttributeText(attribute)
	}
	for name, capacity := range d.Capacity {
		entry.Capacity[name] = capacity.Value
	}
	for _, taint := range d.Taints {
		entry.Taints = append(entry.Taints, taint.String())
	}
	for _, a := range allocations.Of(d) {
		entry.Holders = append(entry.Holders, a.entry())
	}
	return entry
}

func (a Allocation) entry() Holder {
	r := a.Result
	entry := Holder{Namespace: a.Claim.Namespace, Claim: a.Claim.Name, AdminAccess: a.admin(), Consumed: r.ConsumedCapacity}
	for _, consumer := range a.Claim.Status.ReservedFor {
		if consumer.Resource == "pods" {
			entry.Pods = append(entry.Pods, consumer.Name)
		}
	}
	for _, status := range a.Claim.Status.Devices {
		sameDevice := status.Driver == r.Driver && status.Pool == r.Pool && status.Device == r.Device
		if sameDevice && ptr.Deref(status.ShareID, "") == string(ptr.Deref(r.ShareID, "")) {
			entry.Conditions, entry.Data, entry.Network = status.Conditions, status.Data, status.NetworkData
		}
	}
	return entry
}
