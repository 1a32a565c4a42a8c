package device

import (
	"context"
	"slices"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// PriceRange returns the least and the most that one device counts under a key, for the first request of a shape whose
// devices differ in that. If there is none, the choice of devices does not change what each of them counts. It looks at the devices
// within reach of the allowed nodes or, as Quote.ForNodes does, at all if there are none.
func (c *Catalog) PriceRange(ctx context.Context, shape *Shape, key ledger.Key, allowed func(node string) bool) (least, most ledger.Amount, differ bool) {
	if c.MissingClass(shape) != "" {
		return least, most, false
	}
	for _, subrequests := range shape.requests {
		var amounts, everywhere []ledger.Amount
		for i := range subrequests {
			if o := &subrequests[i]; !o.AdminAccess {
				c.eachCandidate(ctx, o, func(_ *Pool, d *Device, price ledger.Amounts) {
					everywhere = append(everywhere, price[key])
					if d.Node() == anyNode || allowed(d.Node()) {
						amounts = append(amounts, price[key])
					}
				})
			}
		}
		if len(amounts) == 0 {
			amounts = everywhere
		}
		slices.SortFunc(amounts, ledger.Amount.Compare)
		if last := len(amounts) - 1; last > 0 && amounts[0] != amounts[last] {
			return amounts[0], amounts[last], true
		}
	}
	return least, most, false
}
