package dra

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	estimateWorkers = 4
	// firstEstimates is how long a new leader waits for the prices of the claims that it finds.
	firstEstimates = 10 * time.Second
)

// Estimates has the price of each set of device requests that pods of a namespace wait with.
//
// Tenants write selectors, and trying one on every device takes time. So that is done outside the lock, and namespaces
// take turns. Meanwhile the last estimate stands.
type Estimates struct {
	// Namespaces has those in which an estimate is outdated, or the pods have changed that no device matches.
	Namespaces *worker.Queue[string]

	source *Source
	all    map[dependency]*estimate
	// outdated has, by namespace, the estimates that are behind the catalog.
	outdated map[string]sets.Set[dependency]
}

type estimate struct {
	shape *device.Shape
	quote device.Quote
}

func newEstimates(m *manager.Manager, source *Source) *Estimates {
	e := &Estimates{source: source, all: map[dependency]*estimate{}, outdated: map[string]sets.Set[dependency]{}}
	e.Namespaces = manager.NewQueue(m, manager.BeforePods, worker.Options[string]{Name: "device_estimate", Workers: estimateWorkers, Process: e.updateNext})
	m.AddStep(manager.BeforeReady, e.awaitFirst)
	return e
}

// get returns the estimate for some requests. The caller must make its pod one of the dependents.
func (e *Estimates) get(d dependency, shape *device.Shape) device.Quote {
	if known := e.all[d]; known != nil {
		return known.quote
	}
	quote, final := e.source.Catalog.current.QuickQuote(shape)
	e.all[d] = &estimate{shape, quote}
	if !final {
		e.outdate(d)
	}
	return quote
}

func (e *Estimates) forget(d dependency) { delete(e.all, d) }

func (e *Estimates) outdate(d dependency) {
	if e.outdated[d.Namespace] == nil {
		e.outdated[d.Namespace] = sets.New[dependency]()
	}
	e.outdated[d.Namespace].Insert(d)
	e.Namespaces.Add(d.Namespace)
}

func (e *Estimates) catalogChanged(old *device.Catalog) {
	for d, known := range e.all {
		known.quote = e.source.Catalog.current.Carry(old, known.shape, known.quote)
		e.outdate(d)
	}
}

// updateNext brings one estimate of a namespace up to date.
func (e *Estimates) updateNext(ctx context.Context, namespace string) {
	var (
		s       = e.source
		d       dependency
		next    *estimate
		catalog *device.Catalog
		quote   device.Quote
	)
	s.engine.Update(func(*engine.Tx) {
		d, _ = e.outdated[namespace].PopAny()
		next, catalog = e.all[d], s.Catalog.current
	})
	if next != nil {
		quote = catalog.Quote(ctx, next.shape)
	}
	s.engine.Update(func(tx *engine.Tx) {
		if next != nil && catalog.SameClasses(s.Catalog.current) && !next.quote.Equal(quote) && ctx.Err() == nil {
			next.quote = quote
			repriceAll(tx, s.dependents.List(d))
		}
		s.unmatched.update(tx, namespace)
		if len(e.outdated[namespace]) > 0 {
			e.Namespaces.Add(namespace)
		} else {
			delete(e.outdated, namespace)
		}
	})
}

// awaitFirst keeps the pods that a new leader finds from passing those whose estimate is not in yet.
func (e *Estimates) awaitFirst(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstEstimates)
	defer cancel()
	_ = e.source.engine.Await(ctx, func(*engine.Tx) bool { return len(e.outdated) == 0 }) // slow selectors must not stop everyone
}
