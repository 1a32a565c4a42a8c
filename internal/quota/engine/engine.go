// Package engine holds the state on which quota is decided, behind one lock: the ledger, the quotas, the pods and the
// writes in flight.
//
// That state is reached only through a Tx, and a Tx exists only while the lock is held. The same rule holds in every
// package that is built on the engine:
//
//   - A function that takes a *Tx runs under the lock. It must be quick, and makes no request.
//   - A function that takes a context runs without the lock, and calls Update, View or Await to get a Tx.
//
// After each Update the ledger decides which pods may go. The other parts hear of changes through their Handlers.
package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// Patience is how long an admission request may wait for the watches. The API server waits 10 seconds for its answer.
const Patience = 5 * time.Second

// API is the requests that decisions rest on, beside the watches.
type API interface {
	// Version returns the present version of an object, or the zero one if there is no such object.
	Version(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (ledger.Version, error)
	// Generations returns the present generation of each object of a resource, by its UID.
	Generations(ctx context.Context, resource schema.GroupVersionResource) (map[types.UID]int64, error)
	// PatchPod sends a merge patch once.
	PatchPod(ctx context.Context, id ledger.ID, patch []byte, dryRun bool) error
	// PatchPodMetadata sends a strategic merge patch, which can add or remove one finalizer among others.
	PatchPodMetadata(ctx context.Context, id ledger.ID, patch []byte) error
	// EvictPod asks once for the eviction of a pod at the given version or, if that has no revision, at any.
	EvictPod(ctx context.Context, id ledger.ID, version ledger.Version, dryRun bool) error
	// DeletePod deletes a pod if it is still at the given version.
	DeletePod(ctx context.Context, id ledger.ID, version ledger.Version) error
	// Patch sends a merge patch to an object other than a pod.
	Patch(ctx context.Context, resource schema.GroupVersionResource, namespace, name string, patch []byte) error
	// CreateEvent stores an event.
	CreateEvent(ctx context.Context, event *corev1.Event) error
	// ListPods visits the present pods of a namespace.
	ListPods(ctx context.Context, namespace string, visit func(*corev1.Pod)) error
}

// HasChanged reports whether a write has failed because its object has changed or gone, which a watch is about to show.
func HasChanged(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// Options is what an Engine needs.
type Options struct {
	API API
	// Namespace is Berth's own.
	Namespace string
	// WriteTimeout is how long after its admission a write may still be stored.
	WriteTimeout time.Duration
	// QueueMetrics may be nil.
	QueueMetrics workqueue.MetricsProvider
	// LockWaited is told how long each caller waited that found the lock taken.
	LockWaited func(time.Duration)
	// Wake, if set, gets each function that lets a call of Await return, in place of its being called at once. With it, a
	// simulation can keep two goroutines from running at the same time.
	Wake func(func())
}

// An Engine is the lock, and the way to the state behind it. Make one with New.
type Engine struct {
	Options
	// Expiries has each write in flight, at its deadline.
	Expiries *worker.Queue[*inflight.Write]
	// RulesOutdated fires when Tx.Rules may return something else than before.
	RulesOutdated worker.Trigger

	// sources, readers and handlers are complete before anything runs.
	readers  []func(*corev1.Pod, *price.Record)
	sources  []PriceSource
	handlers []Handlers
	settings atomic.Pointer[specs.Settings]
	// handedOver is set once nothing is left of the last leader, so that CatchUp need not take the lock to ask.
	handedOver atomic.Bool

	mu sync.Mutex
	tx Tx
	// waiters has the calls of Await that have not succeeded, oldest first. retryDue is set while a timer runs for them.
	waiters  []*waiter
	retryDue bool
}

// New returns an engine that knows nothing yet, and decides nothing until Start.
func New(options Options) (*Engine, error) {
	settings, err := specs.NewSettings(aaq.AAQSpec{}, options.Namespace)
	if err != nil {
		return nil, err
	}
	e := &Engine{Options: options, RulesOutdated: worker.NewTrigger()}
	e.settings.Store(&settings)
	e.Expiries = worker.NewQueue(worker.Options[*inflight.Write]{
		Name: "write_expiry", Metrics: options.QueueMetrics, Workers: expiryWorkers, Process: e.checkExpiry,
	})
	tx := &e.tx
	*tx = Tx{
		engine: e, Ledger: ledger.New(), Writes: inflight.NewTable(e.Expiries.AddAfter),
		Quotas: newQuotas(tx), Pods: newPods(tx), SpecWrites: newSpecWrites(tx), HandOver: newHandOver(tx),
	}
	for _, resource := range []schema.GroupVersionResource{contract.Pods, contract.Namespaces, contract.AAQs, contract.Quotas, contract.ClusterQuotas} {
		tx.Writes.AddWatch(resource.Resource)
	}
	return e, nil
}

// AddSource adds a source of prices. Sources are asked in the order in which they were added.
func (e *Engine) AddSource(source PriceSource) {
	e.sources = append(e.sources, source)
	e.AddReader(source.Read)
}

// AddReader is PriceSource.Read for a part that has no say in prices.
func (e *Engine) AddReader(read func(*corev1.Pod, *price.Record)) {
	e.readers = append(e.readers, read)
}

// AddHandlers has a part told of changes. Handlers are called in the order in which they were added.
func (e *Engine) AddHandlers(handlers Handlers) { e.handlers = append(e.handlers, handlers) }

// Settings returns the settings in force. It needs no lock, and under the lock its result does not change.
func (e *Engine) Settings() *specs.Settings { return e.settings.Load() }

func (e *Engine) lock() {
	if !e.mu.TryLock() {
		start := time.Now()
		e.mu.Lock()
		e.LockWaited(time.Since(start))
	}
	e.tx.Ledger.SetTime(time.Now().Unix())
}

// Update changes the state, and then has every pod released that the change makes room for.
func (e *Engine) Update(change func(*Tx)) {
	e.lock()
	defer e.mu.Unlock()
	change(&e.tx)
	e.tx.Decide()
	e.scheduleRetry()
}

// View is Update for a function that changes nothing that a decision depends on.
func (e *Engine) View(read func(*Tx)) {
	e.lock()
	defer e.mu.Unlock()
	read(&e.tx)
}

// Start says that every watch has listed its objects, so that decisions can begin. It does nothing after Retire.
func (e *Engine) Start() {
	e.Update(func(tx *Tx) {
		if tx.phase != Syncing {
			return
		}
		tx.HandOver.dropWritesToMissingPods()
		tx.phase = Running
		for _, h := range e.handlers {
			if h.Started != nil {
				h.Started(tx)
			}
		}
	})
}

// Stop ends decisions and timers for good.
func (e *Engine) Stop() { e.View(func(tx *Tx) { tx.phase = Stopped }) }
