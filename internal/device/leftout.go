package device

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A group stands for all the devices of one driver that have the same classes and the same names of capacities.
type group struct {
	driver   string
	classes  []string
	measures []ledger.Key
}

func (g group) equal(other group) bool {
	return g.driver == other.driver && slices.Equal(g.classes, other.classes) && slices.Equal(g.measures, other.measures)
}

func (g group) in(class string) bool { return slices.Contains(g.classes, class) }

func addGroup(groups []group, g group) []group {
	if slices.ContainsFunc(groups, g.equal) {
		return groups
	}
	return append(groups, g)
}

// findGroups leaves out the devices that no class selects, since no pod can request them.
func (s *Slice) findGroups() (groups []group) {
	for i := range s.Devices {
		if d := &s.Devices[i]; len(d.Classes()) > 0 {
			groups = addGroup(groups, group{s.Spec.Driver, d.Classes(), slices.Sorted(maps.Keys(d.measures(nil)))})
		}
	}
	return groups
}

func (c *Catalog) findGroups() (groups []group) {
	for _, p := range c.pools {
		for _, s := range p.Current {
			for _, g := range s.groups() {
				groups = addGroup(groups, g)
			}
		}
	}
	return groups
}

// LeftOut returns, by driver, the classes through which pods can request devices that none of a quota's keys counts,
// although the quota counts other devices of that driver. NVIDIA's driver, for one, has separate classes for whole GPUs,
// MIG devices and passthrough.
//
// It passes over a key that is narrow on purpose: that of a DeviceRule, or of a class within another, such as one model of GPU.
func (c *Catalog) LeftOut(limits corev1.ResourceList) map[string][]string {
	drivers := sets.New[string]()
	for key := range limits {
		class, _, found := strings.Cut(string(key), charge.DeviceDomain)
		if !found || c.byName[class] == nil || c.byName[class].Labels[berth.RuleLabel] != "" || c.isWithinAnother(class) {
			continue
		}
		for _, g := range c.groups() {
			if g.in(class) {
				drivers.Insert(g.driver)
			}
		}
	}
	leftOut := map[string][]string{}
	for driver := range drivers {
		counted, uncounted := sets.New[string](), sets.New[string]()
		for _, g := range c.groups() {
			switch {
			case g.driver != driver:
			case c.counts(limits, g):
				counted.Insert(g.classes...)
			default:
				uncounted.Insert(g.classes...)
			}
		}
		// The classes that have only such devices say best which they are.
		if only := uncounted.Difference(counted); len(only) > 0 {
			uncounted = only
		}
		if len(uncounted) > 0 {
			leftOut[driver] = sets.List(uncounted)
		}
	}
	return leftOut
}

// counts reports whether some limit counts the devices of a group.
func (c *Catalog) counts(limits corev1.ResourceList, g group) bool {
	for _, class := range g.classes {
		keys := c.requestKeys(class)
		for _, measure := range g.measures {
			keys = append(keys, ledger.Key(class+charge.DeviceDomain)+measure)
		}
		for _, key := range keys {
			if _, limited := limits[corev1.ResourceName(key)]; limited {
				return true
			}
		}
	}
	return false
}

// isWithinAnother reports whether another class has all the published devices of a class, and more. A class that selects
// by nothing but the driver does not count, as every class is within such a one.
func (c *Catalog) isWithinAnother(class string) bool {
	hasMore := func(a, b string) bool {
		return slices.ContainsFunc(c.groups(), func(g group) bool { return g.in(a) && !g.in(b) })
	}
	for other := range c.byName {
		if hasMore(other, class) && !hasMore(class, other) && !c.conditions()[other].onlyDriver() {
			return true
		}
	}
	return false
}
