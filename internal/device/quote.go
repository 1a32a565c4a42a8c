package device

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	// quoteTime is how long the selectors of one shape may take on all devices.
	quoteTime = 5 * time.Second

	notEvaluatedYet = "its selectors have not been tried on the published devices yet"
)

// A Quote is the most that a claim could cost once it is allocated.
type Quote struct {
	Price     ledger.Price
	Unknown   Unknown
	Unmatched Unmatched
	// byNode has the nodes that have enough devices, if their prices differ.
	byNode []nodePrice
}

// An Unknown says why a price is not known, and for which keys.
type Unknown struct {
	Why  string
	Keys ledger.KeyFilter
}

// Add makes what is unknown about one of a pod's uses a part of what is unknown about the pod. The reason that is kept
// is the first one that is about every key, or else the first.
func (d *Unknown) Add(use string, other Unknown) {
	switch {
	case other.Why == "" || d.Why != "" && d.Keys == "":
	case d.Why == "" || other.Keys == "":
		*d = Unknown{Label(use) + ": " + other.Why, other.Keys}
	default:
		d.Keys += " " + other.Keys
	}
}

// Equal reports whether two quotes say the same of the nodes that they are for.
func (q Quote) Equal(other Quote) bool {
	return q.Unknown == other.Unknown && q.Unmatched.equal(other.Unmatched) && slices.Equal(q.Price, other.Price)
}

// QuickQuote returns at once: with what Quote would say, if that is known, or else with the part of the
// price that does not depend on published devices.
func (c *Catalog) QuickQuote(shape *Shape) (quote Quote, final bool) {
	if known, found := c.quotes.Get(shape.ID); found {
		return known.(Quote), true
	}
	if missing := c.MissingClass(shape); missing != "" {
		return Quote{Unknown: Unknown{Why: missing}}, true
	}
	return c.partialQuote(shape, notEvaluatedYet), false
}

// Carry returns at once what may stand for a shape until it is quoted again, given its quote from an
// earlier catalog. Only the keys of a new or changed class become unknown: a pod with an unknown price is passed by
// later ones, which a change that does not concern it must not cause.
func (c *Catalog) Carry(earlier *Catalog, shape *Shape, last Quote) Quote {
	if c.SameClasses(earlier) {
		return last
	}
	changed := func(class string) bool { return c.byName[class] != earlier.byName[class] }
	if slices.ContainsFunc(slices.Concat(shape.requests...), func(o Subrequest) bool { return changed(o.DeviceClassName) }) {
		quote, _ := c.QuickQuote(shape)
		return quote
	}
	if last.Unknown.Why != "" && last.Unknown.Keys == "" {
		return last // every key is unknown already
	}
	for _, class := range c.sorted {
		if changed(class.Name) {
			last.Unknown.Why = cmp.Or(last.Unknown.Why, notEvaluatedYet)
			last.Unknown.Keys += ledger.KeyFilter(" " + class.Name + charge.DeviceDomain)
		}
	}
	return last
}

// MissingClass returns a message about the first class that a shape needs and that does not exist, or nothing.
func (c *Catalog) MissingClass(shape *Shape) string {
	for _, o := range slices.Concat(shape.requests...) {
		if c.byName[o.DeviceClassName] == nil {
			return Missing("DeviceClass", o.DeviceClassName)
		}
	}
	return ""
}

// partialQuote prices the number of devices that a shape requests, and marks the keys that depend on published devices as unknown.
func (c *Catalog) partialQuote(shape *Shape, why string) Quote {
	quote := Quote{Unknown: Unknown{why, charge.DeviceDomain}}
	for _, subrequests := range shape.requests {
		most := ledger.Amounts{}
		for _, o := range subrequests {
			for _, key := range c.requestKeys(o.DeviceClassName) {
				switch {
				case o.AdminAccess:
				case o.WantsAll():
					quote.Unknown.Keys += " " + ledger.KeyFilter(key)
				default:
					most.Raise(key, ledger.Units(uint64(o.Count)))
				}
			}
		}
		quote.Price = quote.Price.Plus(ledger.NewPrice(most))
	}
	quote.Price = withoutInvalidKeys(quote.Price)
	return quote
}

// Quote returns, for each key, the most that one node's devices could make a shape cost, whether they
// are free or not. Requests are priced apart and constraints are ignored, which can only overstate.
// The catalog may be nil if the caller cannot know it.
func (c *Catalog) Quote(ctx context.Context, shape *Shape) Quote {
	if c == nil {
		return NewCatalog(Published{}, nil).partialQuote(shape, "your rights do not show the published devices")
	}
	quote, final := c.QuickQuote(shape)
	if final {
		return quote
	}
	limited, cancel := context.WithTimeout(ctx, quoteTime)
	defer cancel()
	quote = c.worstCase(limited, shape)
	if limited.Err() != nil {
		quote = c.partialQuote(shape, fmt.Sprintf("its selectors take more than %s on the published devices", quoteTime))
	}
	if ctx.Err() == nil {
		c.quotes.Add(shape.ID, quote)
	}
	return quote
}

func (c *Catalog) worstCase(ctx context.Context, shape *Shape) Quote {
	var (
		requests  [][]candidates
		byNumber  ledger.Price
		unmatched Unmatched
	)
	nodes := map[string]struct{}{anyNode: {}}
	for _, subrequests := range shape.requests {
		if len(subrequests) == 0 || subrequests[0].AdminAccess {
			continue
		}
		var alternatives []candidates
		var failure, tainted string
		for i := range subrequests {
			s := c.candidatesFor(ctx, &subrequests[i])
			for node := range s.byNode {
				nodes[node] = struct{}{}
			}
			if len(s.byNode) > 0 {
				alternatives = append(alternatives, s)
			}
			failure, tainted = cmp.Or(failure, s.failure), cmp.Or(tainted, s.tainted)
		}
		switch noMatch := "no published device matches request " + subrequests[0].Parent; {
		case len(alternatives) > 0:
			requests = append(requests, alternatives)
		case failure != "":
			// A new node would not help: the scheduler gives up on all nodes when it meets such a device.
			return c.partialQuote(shape, noMatch+"; "+failure)
		default:
			unmatched.Why = cmp.Or(unmatched.Why, noMatch+tainted)
			byNumber = byNumber.Plus(c.priceByNumber(subrequests, &unmatched))
		}
	}

	var (
		most   ledger.Price
		byNode []nodePrice
	)
	alternatives := slices.Concat(requests...)
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		if price := capToCounters(sum(requests, func(s candidates) ledger.Price { return s.on(node) }), alternatives, node); len(price) > 0 {
			most, byNode = most.Max(price), withNode(byNode, node, withoutInvalidKeys(price.Plus(byNumber)))
		}
	}
	if most == nil {
		// No node has enough. One that is added will probably have devices like those there are.
		most = sum(requests, candidates.anywhere)
	}
	quote := Quote{Price: withoutInvalidKeys(most.Plus(byNumber)), Unmatched: unmatched}
	if len(byNode) > 1 {
		quote.byNode = byNode
	}
	return quote
}

// sum adds up the dearest option of each request. It returns nil if a request has none with a price.
func sum(requests [][]candidates, price func(candidates) ledger.Price) (total ledger.Price) {
	for _, alternatives := range requests {
		var most ledger.Price
		for _, s := range alternatives {
			most = most.Max(price(s))
		}
		if len(most) == 0 {
			return nil
		}
		total = total.Plus(most)
	}
	return total
}
