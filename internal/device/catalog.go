// Package device has the catalog of the DRA devices that a cluster publishes, and says what a claim on them costs.
//
// It makes no request. Selectors are evaluated by the scheduler's own CEL library, and capacity is rounded by the
// scheduler's own allocator. Package inventory says who holds each device, and package diagnosis why a claim cannot be met.
package device

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"
)

// The resources that hold devices and the claims on them.
var (
	Classes    = resourceapi.SchemeGroupVersion.WithResource("deviceclasses")
	Slices     = resourceapi.SchemeGroupVersion.WithResource("resourceslices")
	TaintRules = resourceapi.SchemeGroupVersion.WithResource("devicetaintrules")
	Claims     = resourceapi.SchemeGroupVersion.WithResource("resourceclaims")
	Templates  = resourceapi.SchemeGroupVersion.WithResource("resourceclaimtemplates")
)

// ViewRole is the ClusterRole that lets a tenant see all that a diagnosis and an inventory are made from.
const ViewRole = "berth-view-devices"

const (
	// keptQuotes is how many shapes a catalog remembers, and keptSelectorResults how many lists of selectors a slice does.
	keptQuotes          = 1024
	keptSelectorResults = 64
)

// Published is what a Catalog is made from, in any order. The objects must not be changed afterwards.
type Published struct {
	Classes []*resourceapi.DeviceClass
	Slices  []*resourceapi.ResourceSlice
	Rules   []*resourceapi.DeviceTaintRule
}

// A Catalog is the published devices at one moment. It never changes, and is safe for concurrent use.
type Catalog struct {
	*classes
	pools  []*Pool // sorted by ID
	byID   map[PoolID]*Pool
	quotes *lru.Cache
	groups func() []group
}

// classes is what applies to all slices. Catalogs share it, and their work on a slice, while it is the same.
type classes struct {
	sorted  []*resourceapi.DeviceClass
	byName  map[string]*resourceapi.DeviceClass
	backing map[corev1.ResourceName]*resourceapi.DeviceClass
	rules   []*resourceapi.DeviceTaintRule
	// conditions returns those of each class, by its name.
	conditions func() map[string]conditions
}

// A PoolID names a pool.
type PoolID struct{ Driver, Name string }

// A CounterID names a shared counter.
type CounterID struct {
	Pool      PoolID
	Set, Name string
}

// A Pool is the ResourceSlices that have one PoolID. It must not be changed.
type Pool struct {
	PoolID
	// Current has the slices of the highest generation, and Stale the rest.
	Current, Stale []*Slice
}

// Compare orders pools by driver, and then by name.
func (p *Pool) Compare(other *Pool) int {
	return cmp.Or(cmp.Compare(p.Driver, other.Driver), cmp.Compare(p.Name, other.Name))
}

// Slices returns the current slices, and then the stale ones.
func (p *Pool) Slices() []*Slice { return slices.Concat(p.Current, p.Stale) }

// Complete reports whether all of the pool's slices are there. The scheduler uses no other pool.
func (p *Pool) Complete() bool {
	return int64(len(p.Current)) == p.Current[0].Spec.Pool.ResourceSliceCount
}

// counter returns the size of a shared counter, if the slice that has it is there.
func (p *Pool) counter(set, name string) (size resourceapi.Counter, found bool) {
	for _, s := range p.Current {
		if i := slices.IndexFunc(s.Spec.SharedCounters, func(c resourceapi.CounterSet) bool { return c.Name == set }); i >= 0 {
			size, found = s.Spec.SharedCounters[i].Counters[name]
		}
	}
	return size, found
}

// A Slice is a ResourceSlice, with the results of the selectors that were evaluated on it. It must not be changed.
type Slice struct {
	// ResourceSlice has the taints of the rules, and source is as published.
	*resourceapi.ResourceSlice
	source  *resourceapi.ResourceSlice
	Devices []Device
	results *lru.Cache
	// classify sets the classes of the devices.
	classify func()
	groups   func() []group
}

// A Device is one device of a Slice. It must not be changed.
type Device struct {
	*resourceapi.Device
	Slice   *Slice
	classes []string
}

// Node returns the one node that has the device, or nothing if it may serve several.
func (d *Device) Node() string {
	return cmp.Or(ptr.Deref(d.Slice.Spec.NodeName, ""), ptr.Deref(d.NodeName, ""))
}

// PoolID names the device's pool.
func (d *Device) PoolID() PoolID { return PoolID{d.Slice.Spec.Driver, d.Slice.Spec.Pool.Name} }

// Classes returns the names of the DeviceClasses that select the device.
func (d *Device) Classes() []string {
	d.Slice.classify()
	return d.classes
}

// Shareable reports whether several claims can have the device at once.
func (d *Device) Shareable() bool { return ptr.Deref(d.AllowMultipleAllocations, false) }

func (d *Device) String() string {
	return d.Slice.Spec.Driver + "/" + d.Slice.Spec.Pool.Name + "/" + d.Name
}

// NewCatalog takes over the work that an earlier catalog, which may be nil, has done on the same objects.
func NewCatalog(published Published, earlier *Catalog) *Catalog {
	c := &Catalog{classes: newClasses(published), byID: map[PoolID]*Pool{}, quotes: lru.New(keptQuotes)}
	known := map[*resourceapi.ResourceSlice]*Slice{}
	if earlier != nil && slices.Equal(c.sorted, earlier.sorted) && slices.Equal(c.rules, earlier.rules) {
		c.classes = earlier.classes
		for _, p := range earlier.pools {
			for _, s := range p.Slices() {
				known[s.source] = s
			}
		}
	}
	for _, source := range slices.SortedFunc(slices.Values(published.Slices), byName) {
		s := known[source]
		if s == nil {
			s = c.newSlice(source)
		}
		id := PoolID{source.Spec.Driver, source.Spec.Pool.Name}
		switch p := c.byID[id]; {
		case p == nil:
			c.byID[id] = &Pool{PoolID: id, Current: []*Slice{s}}
		case s.Spec.Pool.Generation > p.Current[0].Spec.Pool.Generation:
			p.Current, p.Stale = []*Slice{s}, append(p.Stale, p.Current...)
		case s.Spec.Pool.Generation < p.Current[0].Spec.Pool.Generation:
			p.Stale = append(p.Stale, s)
		default:
			p.Current = append(p.Current, s)
		}
	}
	c.pools = slices.SortedFunc(maps.Values(c.byID), (*Pool).Compare)
	c.groups = sync.OnceValue(c.findGroups)
	return c
}

func byName[T interface{ GetName() string }](a, b T) int {
	return cmp.Compare(a.GetName(), b.GetName())
}

func newClasses(published Published) *classes {
	c := &classes{
		sorted: slices.SortedFunc(slices.Values(published.Classes), byName),
		rules:  slices.SortedFunc(slices.Values(published.Rules), byName),
		byName: map[string]*resourceapi.DeviceClass{}, backing: map[corev1.ResourceName]*resourceapi.DeviceClass{},
	}
	for _, class := range c.sorted {
		c.byName[class.Name] = class
		c.backing[corev1.ResourceName(resourceapi.ResourceDeviceClassPrefix+class.Name)] = class
		// Of two classes with one name the scheduler takes the newer, and then the first in the alphabet.
		if name := class.Spec.ExtendedResourceName; name != nil {
			rival := c.backing[corev1.ResourceName(*name)]
			if rival == nil || rival.CreationTimestamp.Before(&class.CreationTimestamp) {
				c.backing[corev1.ResourceName(*name)] = class
			}
		}
	}
	c.conditions = sync.OnceValue(func() map[string]conditions {
		byClass := map[string]conditions{}
		for _, class := range c.sorted {
			byClass[class.Name] = conditionsOf(class.Spec.Selectors)
		}
		return byClass
	})
	return c
}

func (c *classes) newSlice(source *resourceapi.ResourceSlice) *Slice {
	s := &Slice{ResourceSlice: withTaints(source, c.rules), source: source, results: lru.New(keptSelectorResults)}
	for i := range s.Spec.Devices {
		s.Devices = append(s.Devices, Device{Device: &s.Spec.Devices[i], Slice: s})
	}
	s.classify = sync.OnceFunc(func() {
		for _, class := range c.sorted {
			// Only administrators write classes, so their selectors get no time limit.
			for i, v := range s.Evaluate(context.Background(), class, nil) {
				if v.Passed == len(class.Spec.Selectors) {
					s.Devices[i].classes = append(s.Devices[i].classes, class.Name)
				}
			}
		}
	})
	s.groups = sync.OnceValue(s.findGroups)
	return s
}

// withTaints returns a slice as the scheduler sees it: the taints of rules are not written into slices.
func withTaints(source *resourceapi.ResourceSlice, rules []*resourceapi.DeviceTaintRule) *resourceapi.ResourceSlice {
	tainted := source
	is := func(wanted *string, name string) bool { return ptr.Deref(wanted, name) == name }
	for _, rule := range rules {
		selector := rule.Spec.DeviceSelector
		if selector == nil || !is(selector.Driver, source.Spec.Driver) || !is(selector.Pool, source.Spec.Pool.Name) {
			continue
		}
		if tainted == source {
			tainted = source.DeepCopy()
		}
		for i := range tainted.Spec.Devices {
			if d := &tainted.Spec.Devices[i]; is(selector.Device, d.Name) {
				d.Taints = append(d.Taints, rule.Spec.Taint)
			}
		}
	}
	return tainted
}

// Pools returns the pools, sorted by ID. The list must not be changed.
func (c *Catalog) Pools() []*Pool { return c.pools }

// Classes returns the DeviceClasses, sorted by name. The list must not be changed.
func (c *Catalog) Classes() []*resourceapi.DeviceClass { return c.sorted }

// Class returns nil if there is no DeviceClass of that name.
func (c *Catalog) Class(name string) *resourceapi.DeviceClass { return c.byName[name] }

// Prepare evaluates the classes on every device, after which PriceAllocation evaluates no selector.
func (c *Catalog) Prepare() {
	for _, p := range c.pools {
		for _, s := range p.Current {
			s.classify()
		}
	}
}

// SameClasses reports whether two catalogs have the same classes and taint rules.
func (c *Catalog) SameClasses(other *Catalog) bool { return c.classes == other.classes }

// Find returns the device of an allocation, or nil if it is not published.
func (c *Catalog) Find(result *resourceapi.DeviceRequestAllocationResult) *Device {
	if p := c.byID[PoolID{result.Driver, result.Pool}]; p != nil {
		for _, s := range p.Current {
			if i := slices.IndexFunc(s.Spec.Devices, func(d resourceapi.Device) bool { return d.Name == result.Device }); i >= 0 {
				return &s.Devices[i]
			}
		}
	}
	return nil
}
