// Package device knows the DRA devices that a cluster publishes: what a claim on them costs, who holds
// them, and why a claim cannot be met.
//
// It makes no request. Selectors are evaluated by the scheduler's own CEL library, and whether claims
// can be allocated is decided by the scheduler's own allocator.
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

const (
	// keptQuotes is how many shapes a catalog remembers, and keptVerdicts how many lists of selectors a slice does.
	keptQuotes   = 1024
	keptVerdicts = 64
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
	pools  []*pool // sorted by ID
	byID   map[poolID]*pool
	quotes *lru.Cache
}

// classes is what applies to all slices. Catalogs share it, and their work on a slice, while it is the same.
type classes struct {
	sorted  []*resourceapi.DeviceClass
	byName  map[string]*resourceapi.DeviceClass
	backing map[corev1.ResourceName]*resourceapi.DeviceClass
	rules   []*resourceapi.DeviceTaintRule
}

type poolID struct{ driver, name string }

type pool struct {
	poolID
	// current has the slices of the highest generation, and stale the rest.
	current, stale []*slice
}

func (p *pool) compare(other *pool) int {
	return cmp.Or(cmp.Compare(p.driver, other.driver), cmp.Compare(p.name, other.name))
}

func (p *pool) all() []*slice { return slices.Concat(p.current, p.stale) }

// complete reports whether all of the pool's slices are there. The scheduler uses no other pool.
func (p *pool) complete() bool {
	return int64(len(p.current)) == p.current[0].Spec.Pool.ResourceSliceCount
}

// counter returns the size of a shared counter, if the slice that has it is there.
func (p *pool) counter(set, name string) (size resourceapi.Counter, found bool) {
	for _, s := range p.current {
		if i := slices.IndexFunc(s.Spec.SharedCounters, func(c resourceapi.CounterSet) bool { return c.Name == set }); i >= 0 {
			size, found = s.Spec.SharedCounters[i].Counters[name]
		}
	}
	return size, found
}

type slice struct {
	// ResourceSlice has the taints of the rules, and source is as published.
	*resourceapi.ResourceSlice
	source   *resourceapi.ResourceSlice
	devices  []device
	verdicts *lru.Cache
	// classify sets the classes of the devices.
	classify func()
}

type device struct {
	*resourceapi.Device
	slice   *slice
	classes []string
}

// node returns the one node that has the device, or nothing if it may serve several.
func (d *device) node() string {
	return cmp.Or(ptr.Deref(d.slice.Spec.NodeName, ""), ptr.Deref(d.NodeName, ""))
}

func (d *device) shareable() bool { return ptr.Deref(d.AllowMultipleAllocations, false) }

func (d *device) String() string {
	return d.slice.Spec.Driver + "/" + d.slice.Spec.Pool.Name + "/" + d.Name
}

// NewCatalog takes over the work that an earlier catalog, which may be nil, has done on the same objects.
func NewCatalog(published Published, earlier *Catalog) *Catalog {
	c := &Catalog{classes: newClasses(published), byID: map[poolID]*pool{}, quotes: lru.New(keptQuotes)}
	known := map[*resourceapi.ResourceSlice]*slice{}
	if earlier != nil && slices.Equal(c.sorted, earlier.sorted) && slices.Equal(c.rules, earlier.rules) {
		c.classes = earlier.classes
		for _, p := range earlier.pools {
			for _, s := range p.all() {
				known[s.source] = s
			}
		}
	}
	for _, source := range slices.SortedFunc(slices.Values(published.Slices), byName) {
		s := known[source]
		if s == nil {
			s = c.newSlice(source)
		}
		id := poolID{source.Spec.Driver, source.Spec.Pool.Name}
		switch p := c.byID[id]; {
		case p == nil:
			c.byID[id] = &pool{poolID: id, current: []*slice{s}}
		case s.Spec.Pool.Generation > p.current[0].Spec.Pool.Generation:
			p.current, p.stale = []*slice{s}, append(p.stale, p.current...)
		case s.Spec.Pool.Generation < p.current[0].Spec.Pool.Generation:
			p.stale = append(p.stale, s)
		default:
			p.current = append(p.current, s)
		}
	}
	c.pools = slices.SortedFunc(maps.Values(c.byID), (*pool).compare)
	return c
}

func byName[T interface{ GetName() string }](a, b T) int {
	return cmp.Compare(a.GetName(), b.GetName())
}

func newClasses(published Published) *classes {
	c := &classes{
		sorted: slices.SortedFunc(slices.Values(published.Classes), byName), rules: slices.SortedFunc(slices.Values(published.Rules), byName),
		byName: map[string]*resourceapi.DeviceClass{}, backing: map[corev1.ResourceName]*resourceapi.DeviceClass{},
	}
	for _, class := range c.sorted {
		c.byName[class.Name] = class
		c.backing[corev1.ResourceName(resourceapi.ResourceDeviceClassPrefix+class.Name)] = class
		// Of two classes with one name the scheduler takes the newer, and then the first in the alphabet.
		if name := class.Spec.ExtendedResourceName; name != nil {
			if rival := c.backing[corev1.ResourceName(*name)]; rival == nil || rival.CreationTimestamp.Before(&class.CreationTimestamp) {
				c.backing[corev1.ResourceName(*name)] = class
			}
		}
	}
	return c
}

func (c *classes) newSlice(source *resourceapi.ResourceSlice) *slice {
	s := &slice{ResourceSlice: withTaints(source, c.rules), source: source, verdicts: lru.New(keptVerdicts)}
	for i := range s.Spec.Devices {
		s.devices = append(s.devices, device{Device: &s.Spec.Devices[i], slice: s})
	}
	s.classify = sync.OnceFunc(func() {
		for _, class := range c.sorted {
			// Only administrators write classes, so their selectors get no time limit.
			for i, v := range s.sift(context.Background(), class, nil) {
				if v.passed == len(class.Spec.Selectors) {
					s.devices[i].classes = append(s.devices[i].classes, class.Name)
				}
			}
		}
	})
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

// Prepare evaluates the classes on every device, after which Settle evaluates no selector.
func (c *Catalog) Prepare() {
	for _, p := range c.pools {
		for _, s := range p.current {
			s.classify()
		}
	}
}

// SameClasses reports whether two catalogs have the same classes and taint rules.
func (c *Catalog) SameClasses(other *Catalog) bool { return c.classes == other.classes }

// find returns the device of an allocation, or nil if it is not published.
func (c *Catalog) find(result *resourceapi.DeviceRequestAllocationResult) *device {
	if p := c.byID[poolID{result.Driver, result.Pool}]; p != nil {
		for _, s := range p.current {
			if i := slices.IndexFunc(s.Spec.Devices, func(d resourceapi.Device) bool { return d.Name == result.Device }); i >= 0 {
				return &s.devices[i]
			}
		}
	}
	return nil
}
