package device

import (
	"context"
	"slices"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// PriceRange returns the least and the most that one device counts under a key, for the first request of a shape whose
// devices differ in that. If there is none, the choice of devices does not change what each of them counts.
func (c *Catalog) PriceRange(ctx context.Context, shape *Shape, key ledger.Key) (least, most ledger.Amount, differ bool) {
	if c.MissingClass(shape) != "" {
		return least, most, false
	}
	for _, subrequests := range shape.requests {
		var amounts []ledger.Amount
		for i := range subrequests {
			if o := &subrequests[i]; !o.AdminAccess {
				c.eachCandidate(ctx, o, func(_ *Pool, _ *Device, price ledger.Amounts) { amounts = append(amounts, price[key]) })
			}
		}
		slices.SortFunc(amounts, ledger.Amount.Compare)
		if last := len(amounts) - 1; last > 0 && amounts[0] != amounts[last] {
			return amounts[0], amounts[last], true
		}
	}
	return least, most, false
}
