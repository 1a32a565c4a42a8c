package device

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Charges reports whether a claim could be charged to a key.
func (c *Catalog) Charges(key ledger.Key) bool {
	resource, extended := charge.ExtendedResource(corev1.ResourceName(key))
	return charge.IsDeviceKey(corev1.ResourceName(key)) || extended && c.backing[resource] != nil
}

// requestKeys returns the keys that count the devices requested through a class: those of native quota,
// in every spelling.
func (c *Catalog) requestKeys(class string) (keys []ledger.Key) {
	one := ledger.Units(1)
	native := ledger.Amounts{
		ledger.Key(class + corev1.ResourceClaimsPerClass):                 one,
		ledger.Key(corev1.ResourceImplicitExtendedClaimsPerClass + class): one,
	}
	if stored := c.byName[class]; stored != nil && stored.Spec.ExtendedResourceName != nil {
		native[ledger.Key(corev1.DefaultResourceRequestsPrefix+*stored.Spec.ExtendedResourceName)] = one
	}
	for _, part := range charge.AllSpellings(ledger.NewPrice(native)) {
		keys = append(keys, part.Key)
	}
	return keys
}

// Undefined returns why some limited keys make the price of any claim for devices unknown. A key counts what
// its class selects, so while that class is missing any device may belong to it.
func (c *Catalog) Undefined(keys []ledger.Key) (unknown Unknown) {
	for _, key := range keys {
		if class, _, found := strings.Cut(string(key), charge.DeviceDomain); found && c.byName[class] == nil {
			unknown.Keys += ledger.KeyFilter(" " + key)
			if unknown.Why == "" {
				unknown.Why = fmt.Sprintf("a quota limits %s, but %s", key, Missing("DeviceClass", class))
			}
		}
	}
	return unknown
}

// Warning says why a key that seems meant for devices would not limit them as they are, if that is so.
func (c *Catalog) Warning(key corev1.ResourceName) string {
	class, measure, counts := strings.Cut(string(key), charge.DeviceDomain)
	requested, requests := strings.CutSuffix(string(key), corev1.ResourceClaimsPerClass)
	switch {
	case requests && c.byName[requested] == nil:
		return Missing("DeviceClass", requested)
	case !counts && strings.Contains(string(key), ".berth.dev/") && !strings.HasPrefix(string(key), corev1.DefaultResourceRequestsPrefix):
		return "no device is charged to this key; write <class>" + charge.DeviceDomain + charge.DeviceCount +
			", or a capacity in place of count"
	case !counts:
		return ""
	case c.byName[class] == nil:
		return Missing("DeviceClass", class) + ", and pods that need any DRA device wait until it does"
	}
	measures := sets.New[string]()
	for _, g := range c.groups() {
		if g.in(class) {
			for _, name := range g.measures {
				measures.Insert(string(name))
			}
		}
	}
	if len(measures) == 0 || measures.Has(measure) {
		return ""
	}
	return fmt.Sprintf("no published device of the class has %q; they have %s", measure, Some(sets.List(measures)))
}

// Covered returns the part of a pod's ordinary price that the claim for its extended resources stands
// for, given that claim's price. A device that the pod asks by its class is charged under the class's
// other name too, but does not pay for one that it asks by that name and gets from a device plugin.
func (c *Catalog) Covered(wants *Wants, claim ledger.Price) ledger.Price {
	byClass := ledger.Amounts{}
	for name, count := range wants.Extended {
		class := c.backing[name]
		if class != nil && class.Spec.ExtendedResourceName != nil && *class.Spec.ExtendedResourceName != string(name) {
			byClass[ledger.Key(corev1.DefaultResourceRequestsPrefix+*class.Spec.ExtendedResourceName)] = ledger.Units(uint64(count))
		}
	}
	return claim.Minus(charge.AllSpellings(ledger.NewPrice(byClass)))
}
