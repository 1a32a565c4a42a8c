package device

import (
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// ShortName returns the name of a capacity or an attribute without its domain.
func ShortName(name resourceapi.QualifiedName) string {
	return string(name[strings.IndexByte(string(name), '/')+1:])
}

// measures returns what one allocation takes of a device: what it consumed if the device is shared,
// and else all of each capacity. A partition takes what it draws from its pool's counters.
func (d *Device) measures(consumed Capacities) ledger.Amounts {
	amounts := ledger.Amounts{}
	if consumed == nil {
		for _, set := range d.ConsumesCounters {
			for name, counter := range set.Counters {
				amounts.Add(ledger.Key(name), charge.Amount(counter.Value))
			}
		}
		for name, capacity := range d.Capacity {
			if key := ledger.Key(ShortName(name)); !d.consumesCounter(string(key)) {
				amounts.Raise(key, charge.Amount(capacity.Value))
			}
		}
	}
	for name, quantity := range consumed {
		amounts.Raise(ledger.Key(ShortName(name)), charge.Amount(quantity))
	}
	amounts[charge.DeviceCount] = ledger.Units(1)
	return amounts
}

func (d *Device) consumesCounter(counter string) bool {
	return slices.ContainsFunc(d.ConsumesCounters, func(set resourceapi.DeviceCounterConsumption) bool {
		_, found := set.Counters[counter]
		return found
	})
}

// unitPrice returns what one allocation of a device costs, if it is requested through a class.
func (c *Catalog) unitPrice(class string, classes []string, measures ledger.Amounts) ledger.Amounts {
	amounts := ledger.Amounts{}
	for _, key := range c.requestKeys(class) {
		amounts[key] = ledger.Units(1)
	}
	for _, member := range classes {
		for measure, amount := range measures {
			amounts[ledger.Key(member+charge.DeviceDomain)+measure] = amount
		}
	}
	return amounts
}

// withoutInvalidKeys leaves out the keys that no quota can have, such as that of a capacity named _x.
func withoutInvalidKeys(price ledger.Price) ledger.Price {
	return slices.DeleteFunc(price, func(c ledger.Charge) bool { return len(content.IsLabelKey(string(c.Key))) > 0 })
}

// PriceAllocation returns what an allocated claim costs. If a device of it is not published, the price is not
// whole: it has only what the claim itself tells.
func (c *Catalog) PriceAllocation(claim *Claim) (price ledger.Price, whole bool) {
	subrequests, whole := slices.Concat(claim.Shape.requests...), true
	for i := range claim.results {
		result := &claim.results[i]
		j := slices.IndexFunc(subrequests, func(o Subrequest) bool { return o.Name == result.Request })
		if j < 0 || result.AdminAccess != nil && *result.AdminAccess {
			continue
		}
		class, d := subrequests[j].DeviceClassName, c.Find(result)
		classes := []string{class}
		if d != nil {
			classes = d.Classes()
		} else {
			d, whole = &Device{Device: &resourceapi.Device{}}, false
		}
		price = price.Plus(ledger.NewPrice(c.unitPrice(class, classes, d.measures(result.ConsumedCapacity))))
	}
	return withoutInvalidKeys(price), whole
}

// PricesAlike reports whether a claim is sure to cost the same in two catalogs.
func (c *Catalog) PricesAlike(other *Catalog, claim *Claim) bool {
	return c.SameClasses(other) && !slices.ContainsFunc(claim.results, func(result resourceapi.DeviceRequestAllocationResult) bool {
		return c.Find(&result) != other.Find(&result)
	})
}
