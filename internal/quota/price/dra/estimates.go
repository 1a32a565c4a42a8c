package dra

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	estimateWorkers = 4
	// firstEstimates is how long a new leader waits for the prices of the claims that it finds.
	firstEstimates = 10 * time.Second
)

// Estimates has the price of each set of device requests that pods of a namespace wait with, on the nodes that those may go to.
//
// Tenants write selectors, and trying one on every device takes time. So that is done outside the lock, and namespaces
// take turns. Meanwhile the last estimate stands.
type Estimates struct {
	// Namespaces has those in which an estimate is outdated, or the pods have changed that no device matches.
	Namespaces *worker.Queue[string]

	source *Source
	// all is by the namespace and the ID of the requests.
	all map[types.NamespacedName]*estimate
	// outdated has, by namespace, the IDs of the requests whose estimates are behind the catalog or the nodes.
	outdated map[string]sets.Set[string]
}

type estimate struct {
	shape *device.Shape
	// anywhere is the quote for all nodes. byConstraints has the quotes for the nodes that the waiting pods may go to.
	anywhere      device.Quote
	byConstraints map[string]device.Quote
}

func newEstimates(m *manager.Manager, source *Source) *Estimates {
	e := &Estimates{source: source, all: map[types.NamespacedName]*estimate{}, outdated: map[string]sets.Set[string]{}}
	e.Namespaces = manager.NewQueue(m, manager.BeforePods, worker.Options[string]{Name: "device_estimate", Workers: estimateWorkers, Process: e.updateNext})
	m.AddStep(manager.BeforeReady, e.awaitFirst)
	return e
}

// get returns the estimate for some requests. The caller must make its pod one of the dependents.
func (e *Estimates) get(d dependency, shape *device.Shape) device.Quote {
	known := e.all[d.NamespacedName]
	if known == nil {
		quote, final := e.source.Catalog.current.QuickQuote(shape)
		known = &estimate{shape, quote, map[string]device.Quote{}}
		e.all[d.NamespacedName] = known
		if !final {
			e.outdate(d.NamespacedName)
		}
	}
	if _, found := known.byConstraints[d.constraints]; !found {
		known.byConstraints[d.constraints] = e.source.forConstraints(known.anywhere, d.constraints)
	}
	return known.byConstraints[d.constraints]
}

// forConstraints returns a quote for the nodes that some constraints allow.
func (s *Source) forConstraints(quote device.Quote, constraints string) device.Quote {
	if !quote.DiffersByNode() {
		return quote
	}
	return quote.ForNodes(s.nodes.Allowed(constraints))
}

// forget is called when no pod has a dependency any longer.
func (e *Estimates) forget(d dependency) {
	if known := e.all[d.NamespacedName]; known != nil && d.kind == onEstimate {
		if delete(known.byConstraints, d.constraints); len(known.byConstraints) == 0 {
			delete(e.all, d.NamespacedName)
		}
	}
}

func (e *Estimates) outdate(name types.NamespacedName) {
	if e.outdated[name.Namespace] == nil {
		e.outdated[name.Namespace] = sets.New[string]()
	}
	e.outdated[name.Namespace].Insert(name.Name)
	e.Namespaces.Add(name.Namespace)
}

func (e *Estimates) catalogChanged(old *device.Catalog) {
	catalog := e.source.Catalog.current
	for name, known := range e.all {
		known.anywhere = catalog.Carry(old, known.shape, known.anywhere)
		for constraints, quote := range known.byConstraints {
			known.byConstraints[constraints] = catalog.Carry(old, known.shape, quote)
		}
		e.outdate(name)
	}
}

func (e *Estimates) nodesChanged() {
	for name, known := range e.all {
		if known.anywhere.DiffersByNode() {
			e.outdate(name)
		}
	}
}

// updateNext brings one estimate of a namespace up to date, and those that a pod is to be released on while no device matches.
func (e *Estimates) updateNext(ctx context.Context, namespace string) {
	var (
		s         = e.source
		due       = sets.New[string]()
		unchecked []*unmatchedPod
	)
	s.engine.Update(func(*engine.Tx) {
		if id, found := e.outdated[namespace].PopAny(); found {
			due.Insert(id)
		}
		unchecked = s.unmatched.toCheck(namespace)
	})
	if len(unchecked) > 0 {
		s.Catalog.awaitStoredSlices(ctx)
	}
	for _, pod := range unchecked {
		due.Insert(pod.shapes...)
	}
	for id := range due {
		e.update(ctx, types.NamespacedName{Namespace: namespace, Name: id})
	}
	s.engine.Update(func(tx *engine.Tx) {
		for _, pod := range unchecked {
			pod.checked = true
		}
		s.unmatched.update(tx, namespace)
		if len(e.outdated[namespace]) > 0 {
			e.Namespaces.Add(namespace)
		} else {
			delete(e.outdated, namespace)
		}
	})
}

// update makes an estimate again, unless no pod depends on it any longer. It must be called without the lock.
func (e *Estimates) update(ctx context.Context, name types.NamespacedName) {
	var (
		s       = e.source
		known   *estimate
		catalog *device.Catalog
	)
	s.engine.View(func(*engine.Tx) { known, catalog = e.all[name], s.Catalog.current })
	if known == nil {
		return
	}
	anywhere := catalog.Quote(ctx, known.shape)
	s.engine.Update(func(tx *engine.Tx) {
		if !catalog.SameClasses(s.Catalog.current) || ctx.Err() != nil {
			return
		}
		known.anywhere = anywhere
		var pods []*price.Pod
		for constraints, old := range known.byConstraints {
			if quote := s.forConstraints(anywhere, constraints); !quote.Equal(old) {
				known.byConstraints[constraints] = quote
				pods = append(pods, s.dependents.List(dependency{name, onEstimate, constraints})...)
			}
		}
		if len(pods) > 0 {
			repriceAll(tx, pods)
			s.unmatched.update(tx, name.Namespace) // released pods must reserve new devices before any waiting one can
		}
	})
}

// awaitFirst keeps the pods that a new leader finds from passing those whose estimate is not in yet.
func (e *Estimates) awaitFirst(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstEstimates)
	defer cancel()
	_ = e.source.engine.Await(ctx, func(*engine.Tx) bool { return len(e.outdated) == 0 }) // slow selectors must not stop everyone
}
