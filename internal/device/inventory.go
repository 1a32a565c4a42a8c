package device

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// An Inventory lists what is published and who holds it. It is output of the command line, so fields
// may be added but not changed.
type Inventory struct {
	Classes []ClassEntry `json:"classes"`
	Pools   []PoolEntry  `json:"pools"`
	Devices []Entry      `json:"devices"`
	// Unpublished has an entry for each hold on a device that no slice has any longer.
	Unpublished []Entry `json:"unpublished,omitempty"`
	// Withheld and Role are as in a Diagnosis.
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

// Inventory lists the devices that pass a filter, with their holders among some claims.
func (c *Catalog) Inventory(claims []*resourceapi.ResourceClaim, filter Filter) Inventory {
	inventory := Inventory{Classes: []ClassEntry{}, Pools: []PoolEntry{}, Devices: []Entry{}}
	held, members, taken := c.holdingsOf(claims), map[string]int{}, map[string]int{}
	for _, p := range c.pools {
		before := len(inventory.Devices)
		for _, s := range p.current {
			for i := range s.devices {
				d := &s.devices[i]
				if filter.Node != "" && d.node() != filter.Node || filter.Class != "" && !slices.Contains(d.memberOf(), filter.Class) {
					continue
				}
				inventory.Devices = append(inventory.Devices, d.entry(held))
				for _, class := range d.memberOf() {
					if members[class]++; held.taken(d) {
						taken[class]++
					}
				}
			}
		}
		if n := len(inventory.Devices) - before; n > 0 || filter == (Filter{}) {
			inventory.Pools = append(inventory.Pools, PoolEntry{p.driver, p.name, p.current[0].Spec.Pool.Generation, p.complete(), len(p.stale), n})
		}
	}
	for _, class := range c.sorted {
		if filter.Class == "" || filter.Class == class.Name {
			inventory.Classes = append(inventory.Classes, ClassEntry{class.Name, ptr.Deref(class.Spec.ExtendedResourceName, ""), members[class.Name], taken[class.Name]})
		}
	}
	for _, by := range held.strays {
		// What is left of such a device is what its claim says.
		entry := Entry{Driver: by.result.Driver, Pool: by.result.Pool, Name: by.result.Device, Node: by.node(), Holders: []Holder{by.entry()}}
		if (filter.Node == "" || filter.Node == entry.Node) && (filter.Class == "" || filter.Class == by.class()) {
			inventory.Unpublished = append(inventory.Unpublished, entry)
		}
	}
	return inventory
}

// node is empty unless the allocation is for one node.
func (by holder) node() string {
	if selector := by.claim.Status.Allocation.NodeSelector; selector != nil && len(selector.NodeSelectorTerms) == 1 {
		if names := selector.NodeSelectorTerms[0].MatchFields; len(names) == 1 && len(names[0].Values) == 1 {
			return names[0].Values[0]
		}
	}
	return ""
}

func (by holder) class() string {
	for _, request := range by.claim.Spec.Devices.Requests {
		for _, o := range optionsOf(request) {
			if o.Name == by.result.Request {
				return o.DeviceClassName
			}
		}
	}
	return ""
}

func (d *device) entry(held *holdings) Entry {
	entry := Entry{
		Driver: d.slice.Spec.Driver, Pool: d.slice.Spec.Pool.Name, Name: d.Name, Node: d.node(), Classes: d.memberOf(), Shareable: d.shareable(),
		Overlapped: held.overlapped(d), Attributes: map[resourceapi.QualifiedName]string{}, Capacity: capacities{},
	}
	for name, attribute := range d.Attributes {
		entry.Attributes[name] = AttributeText(attribute)
	}
	for name, capacity := range d.Capacity {
		entry.Capacity[name] = capacity.Value
	}
	for _, taint := range d.Taints {
		entry.Taints = append(entry.Taints, taint.String())
	}
	for _, by := range held.holders[d] {
		entry.Holders = append(entry.Holders, by.entry())
	}
	return entry
}

func (by holder) entry() Holder {
	r := by.result
	entry := Holder{Namespace: by.claim.Namespace, Claim: by.claim.Name, AdminAccess: by.admin(), Consumed: r.ConsumedCapacity}
	for _, consumer := range by.claim.Status.ReservedFor {
		if consumer.Resource == "pods" {
			entry.Pods = append(entry.Pods, consumer.Name)
		}
	}
	for _, status := range by.claim.Status.Devices {
		if status.Driver == r.Driver && status.Pool == r.Pool && status.Device == r.Device && ptr.Deref(status.ShareID, "") == string(ptr.Deref(r.ShareID, "")) {
			entry.Conditions, entry.Data, entry.Network = status.Conditions, status.Data, status.NetworkData
		}
	}
	return entry
}
