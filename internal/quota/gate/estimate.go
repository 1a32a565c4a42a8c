package gate

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
)

const (
	quoteWorkers = 4
	// firstQuotes is how long the start waits for the prices of the claims that it finds.
	firstQuotes = 10 * time.Second
)

// An estimate is the quote for a shape that pods of a namespace wait with.
//
// Tenants write selectors, and trying one on every device takes time. So that is done outside the lock,
// and namespaces take turns. Meanwhile the last quote stands.
type estimate struct {
	shape *device.Shape
	quote device.Quote
}

// estimate returns the quote for a shape. The caller must make its pod a dependent of the reference.
func (d *devices) estimate(r reference, shape *device.Shape) device.Quote {
	if e := d.estimates[r]; e != nil {
		return e.quote
	}
	quote, final := d.catalog.Glance(shape)
	if d.estimates[r] = (&estimate{shape, quote}); !final {
		d.requote(r)
	}
	return quote
}

func (d *devices) requote(r reference) {
	if d.unquoted[r.Namespace] == nil {
		d.unquoted[r.Namespace] = sets.New[reference]()
	}
	d.unquoted[r.Namespace].Insert(r)
	d.turns.Add(r.Namespace)
}

// quoteNext brings one estimate of a namespace up to date.
func (g *Gate) quoteNext(ctx context.Context, namespace string) {
	var (
		d       = &g.devices
		r       reference
		e       *estimate
		catalog *device.Catalog
		quote   device.Quote
	)
	g.Read(func(State) {
		r, _ = d.unquoted[namespace].PopAny()
		e, catalog = d.estimates[r], d.catalog
	})
	if e != nil {
		quote = catalog.Quote(ctx, e.shape)
	}
	g.update(func() {
		if e != nil && catalog.SameClasses(d.catalog) && !e.quote.Equal(quote) && ctx.Err() == nil {
			e.quote = quote
			g.priceAll(d.dependentsOf(r))
		}
		if len(d.unquoted[namespace]) > 0 {
			d.turns.Add(namespace)
		} else {
			delete(d.unquoted, namespace)
		}
	})
}

// awaitQuotes keeps the pods that are found at the start from passing those whose quote is not in yet.
func (g *Gate) awaitQuotes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstQuotes)
	defer cancel()
	_ = g.await(ctx, func() bool { return len(g.devices.unquoted) == 0 }) // slow selectors must not stop everyone
}
