package device

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	// quoteTime is how long the selectors of one shape may take on all devices.
	quoteTime = 5 * time.Second

	untried = "its selectors have not been tried on the published devices yet"
)

// A Quote is the most that a claim could cost once it is allocated.
type Quote struct {
	Price ledger.Price
	Doubt Doubt
}

// A Doubt says why a price is not known, and for which keys.
type Doubt struct {
	Why   string
	About ledger.Fragments
}

// Add makes the doubt about one of a pod's uses a part of that about the pod. The reason that is kept
// is the first one that is about every key, or else the first.
func (d *Doubt) Add(use string, other Doubt) {
	switch {
	case other.Why == "" || d.Why != "" && d.About == "":
	case d.Why == "" || other.About == "":
		*d = Doubt{Label(use) + ": " + other.Why, other.About}
	default:
		d.About += " " + other.About
	}
}

// Equal reports whether two quotes say the same.
func (q Quote) Equal(other Quote) bool {
	return q.Doubt == other.Doubt && slices.Equal(q.Price, other.Price)
}

// Glance returns at once: with what Quote would say, if that is known, or else with the part of the
// price that does not depend on published devices.
func (c *Catalog) Glance(shape *Shape) (quote Quote, final bool) {
	if known, found := c.quotes.Get(shape.ID); found {
		return known.(Quote), true
	}
	if missing := c.missingClass(shape); missing != "" {
		return Quote{Doubt: Doubt{Why: missing}}, true
	}
	return c.unsure(shape, untried), false
}

// Carry returns at once what may stand for a shape until it is quoted again, given its quote from an
// earlier catalog. Only the keys of a new or changed class are put in doubt: a pod in doubt is passed by
// later ones, which a change that does not concern it must not cause.
func (c *Catalog) Carry(earlier *Catalog, shape *Shape, last Quote) Quote {
	if c.SameClasses(earlier) {
		return last
	}
	changed := func(class string) bool { return c.byName[class] != earlier.byName[class] }
	if slices.ContainsFunc(slices.Concat(shape.requests...), func(o option) bool { return changed(o.DeviceClassName) }) {
		quote, _ := c.Glance(shape)
		return quote
	}
	if last.Doubt.Why != "" && last.Doubt.About == "" {
		return last // every key is in doubt already
	}
	for _, class := range c.sorted {
		if changed(class.Name) {
			last.Doubt = Doubt{cmp.Or(last.Doubt.Why, untried), last.Doubt.About + ledger.Fragments(" "+class.Name+charge.DeviceDomain)}
		}
	}
	return last
}

// missingClass names a class that a shape needs and that does not exist.
func (c *Catalog) missingClass(shape *Shape) string {
	for _, o := range slices.Concat(shape.requests...) {
		if c.byName[o.DeviceClassName] == nil {
			return Missing("DeviceClass", o.DeviceClassName)
		}
	}
	return ""
}

// unsure quotes what a shape asks by number, and puts the rest in doubt.
func (c *Catalog) unsure(shape *Shape, why string) Quote {
	quote := Quote{Doubt: Doubt{why, charge.DeviceDomain}}
	for _, options := range shape.requests {
		most := ledger.Amounts{}
		for _, o := range options {
			for _, key := range c.requestKeys(o.DeviceClassName) {
				switch {
				case o.admin:
				case o.all():
					quote.Doubt.About += " " + ledger.Fragments(key)
				default:
					most.Raise(key, ledger.Units(uint64(o.Count)))
				}
			}
		}
		quote.Price = quote.Price.Plus(ledger.NewPrice(most))
	}
	quote.Price = nameable(quote.Price)
	return quote
}

// Quote returns, for each key, the most that one node's devices could make a shape cost, whether they
// are free or not. Requests are priced apart and constraints are ignored, which can only overstate.
// The catalog may be nil if the caller cannot know it.
func (c *Catalog) Quote(ctx context.Context, shape *Shape) Quote {
	if c == nil {
		return NewCatalog(Published{}, nil).unsure(shape, "your rights do not show the published devices")
	}
	quote, final := c.Glance(shape)
	if final {
		return quote
	}
	limited, cancel := context.WithTimeout(ctx, quoteTime)
	defer cancel()
	if quote = c.worst(limited, shape); limited.Err() != nil {
		quote = c.unsure(shape, fmt.Sprintf("its selectors take more than %s on the published devices", quoteTime))
	}
	if ctx.Err() == nil {
		c.quotes.Add(shape.ID, quote)
	}
	return quote
}

func (c *Catalog) worst(ctx context.Context, shape *Shape) Quote {
	var requests [][]supply
	nodes := map[string]struct{}{anyNode: {}}
	for _, options := range shape.requests {
		if len(options) == 0 || options[0].admin {
			continue
		}
		var supplies []supply
		var failure string
		for i := range options {
			s := c.supplyOf(ctx, &options[i])
			for node := range s.offers {
				nodes[node] = struct{}{}
			}
			if len(s.offers) > 0 {
				supplies = append(supplies, s)
			} else if failure == "" && s.obstacle != "" {
				failure = "; " + s.obstacle
			}
		}
		if len(supplies) == 0 {
			return c.unsure(shape, "no published device matches request "+options[0].request+failure)
		}
		requests = append(requests, supplies)
	}

	var most ledger.Price
	supplies := slices.Concat(requests...)
	for node := range nodes {
		most = most.Max(withinCounters(sum(requests, func(s supply) ledger.Price { return s.on(node) }), supplies, node))
	}
	if most == nil {
		// No node has enough. One that is added will probably have devices like those there are.
		most = sum(requests, supply.anywhere)
	}
	return Quote{Price: nameable(most)}
}

// sum adds up the dearest option of each request. It returns nil if a request has none with a price.
func sum(requests [][]supply, price func(supply) ledger.Price) (total ledger.Price) {
	for _, supplies := range requests {
		var most ledger.Price
		for _, s := range supplies {
			most = most.Max(price(s))
		}
		if len(most) == 0 {
			return nil
		}
		total = total.Plus(most)
	}
	return total
}
