package device

import (
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Unmatched says what a Quote leaves out because no published device matches a request, as when a node pool is scaled to
// zero. The quote counts such a request by the number of its devices. The zero value leaves out nothing.
type Unmatched struct {
	// Why describes the first such request.
	Why string
	// classes has those that may select the devices, whose capacities are not known. counts has the keys that may count
	// more devices than the quote does.
	classes []string
	counts  []ledger.Key
}

func (u Unmatched) equal(other Unmatched) bool {
	return u.Why == other.Why && slices.Equal(u.classes, other.classes) && slices.Equal(u.counts, other.counts)
}

// Unknown returns those of some limited keys under which the devices may cost more than the quote says.
func (u Unmatched) Unknown(limited []ledger.Key) (unknown Unknown) {
	for _, key := range limited {
		class, measure, found := strings.Cut(string(key), charge.DeviceDomain)
		if slices.Contains(u.counts, key) || found && measure != charge.DeviceCount && slices.Contains(u.classes, class) {
			unknown.Why = u.Why + "; until one does, Berth releases one workload at a time with this request"
			unknown.Keys += ledger.KeyFilter(" " + key)
		}
	}
	return unknown
}

func countKey(class string) ledger.Key {
	return ledger.Key(class + charge.DeviceDomain + charge.DeviceCount)
}

// priceByNumber prices a request that no published device matches, and notes what that leaves out. The devices count
// under each class whose selectors follow from those of the request and its class.
func (c *Catalog) priceByNumber(subrequests []Subrequest, left *Unmatched) ledger.Price {
	most := ledger.Amounts{}
	for _, o := range subrequests {
		demanded, keys := c.conditions()[o.DeviceClassName].and(conditionsOf(o.Selectors)), c.requestKeys(o.DeviceClassName)
		for _, class := range c.sorted {
			switch selects := c.conditions()[class.Name]; {
			case demanded.implies(selects):
				keys = append(keys, countKey(class.Name))
			case demanded.excludes(selects):
				continue
			default:
				left.counts = append(left.counts, countKey(class.Name))
			}
			left.classes = append(left.classes, class.Name)
		}
		for _, key := range keys {
			most.Raise(key, ledger.Units(uint64(o.MinDevices())))
		}
		if o.WantsAll() {
			left.counts = append(left.counts, keys...)
		}
	}
	return ledger.NewPrice(most)
}
