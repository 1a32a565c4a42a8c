// Package gate connects the ledger to the API server. It watches what quotas count, answers
// admission requests, and releases the pods that the ledger lets go.
//
// One lock guards the ledger and the facts beside it. Nothing is sent to the API server under it.
package gate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/client/informers"
	"github.com/berth-dev/berth/internal/ledger"
	"github.com/berth-dev/berth/internal/terms"
)

// DefaultLapse is just over the 34 seconds after which the API server abandons a write.
const DefaultLapse = 35 * time.Second

// Options is what a Gate needs.
type Options struct {
	Kube     kubernetes.Interface
	Metadata metadata.Interface
	Mapper   meta.RESTMapper
	// Informers must be started after New.
	Informers informers.SharedInformerFactory
	// Namespace is Berth's own.
	Namespace string
	// Arm makes the API server send the given requests to the gate's Handler.
	Arm func(context.Context, Rules) error
	// Lapse is how long after its admission a write may still land.
	Lapse time.Duration
}

// A Gate holds pods until their quotas have room. Make one with New.
type Gate struct {
	options  Options
	synced   []cache.InformerSynced
	ready    chan struct{}
	releases workqueue.TypedDelayingInterface[*release]
	lapsing  workqueue.TypedDelayingInterface[*expectation]
	backoff  workqueue.TypedRateLimiter[ledger.ID]
	arming   arming

	mu     sync.Mutex
	ledger *ledger.Ledger
	// counting is true until everything has been listed. Nothing is released before.
	counting      bool
	settings      terms.Settings
	installations map[string]aaq.AAQ
	namespaces    map[string]*metav1.PartialObjectMetadata
	quotas        map[ledger.QuotaID]*aaq.ApplicationAwareResourceQuota
	clusterQuotas map[string]*clusterQuota
	// touched has the quotas whose objects changed since TakeChanges.
	touched       map[ledger.QuotaID]struct{}
	versions      map[ledger.ID]ledger.Version
	announcements map[ledger.ID][]*announcement
	deleting      map[ledger.ID]*deletingPod
	counters      map[schema.GroupResource]*counter
}

// New returns a Gate that does nothing until Run.
func New(options Options) (*Gate, error) {
	settings, err := terms.NewSettings(aaq.AAQSpec{}, options.Namespace)
	if err != nil {
		return nil, err
	}
	g := &Gate{
		options:  options,
		ready:    make(chan struct{}),
		releases: workqueue.NewTypedDelayingQueue[*release](),
		lapsing:  workqueue.NewTypedDelayingQueue[*expectation](),
		backoff:  workqueue.NewTypedItemExponentialFailureRateLimiter[ledger.ID](firstRetry, longestRetry),
		arming:   arming{wanted: make(chan struct{}, 1), asked: make(chan chan error)},

		ledger:        ledger.New(),
		counting:      true,
		settings:      settings,
		installations: map[string]aaq.AAQ{},
		namespaces:    map[string]*metav1.PartialObjectMetadata{},
		quotas:        map[ledger.QuotaID]*aaq.ApplicationAwareResourceQuota{},
		clusterQuotas: map[string]*clusterQuota{},
		touched:       map[ledger.QuotaID]struct{}{},
		versions:      map[ledger.ID]ledger.Version{},
		announcements: map[ledger.ID][]*announcement{},
		deleting:      map[ledger.ID]*deletingPod{},
		counters:      map[schema.GroupResource]*counter{},
	}
	if err := g.watchTerms(); err != nil {
		return nil, fmt.Errorf("watch quotas: %w", err)
	}
	return g, nil
}

// Ready is closed once everything has been counted.
func (g *Gate) Ready() <-chan struct{} { return g.ready }

// Run works until the context ends.
func (g *Gate) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	defer g.releases.ShutDown()
	defer g.lapsing.ShutDown()

	pods, namespaces := g.watchPods(), g.watchNamespaces()
	workers.Go(func() { pods.RunWithContext(ctx) })
	workers.Go(func() { namespaces.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), append(g.synced, pods.HasSynced, namespaces.HasSynced)...) {
		return
	}
	g.update(func() { g.counting = false })
	close(g.ready)

	for range releaseWorkers {
		workers.Go(func() { drain(ctx, g.releases, g.release) })
	}
	for range lapseWorkers {
		workers.Go(func() { drain(ctx, g.lapsing, g.checkLapse) })
	}
	g.keepArmed(ctx)
}

// update changes the facts, then sends off every release that the change allows.
func (g *Gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	if g.counting {
		return
	}
	for _, reservation := range g.ledger.Decide() {
		g.releases.Add(&release{Reservation: reservation})
	}
}

func drain[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], work func(context.Context, T)) {
	for ctx.Err() == nil {
		item, shutdown := queue.Get()
		if shutdown {
			return
		}
		work(ctx, item)
		queue.Done(item)
	}
}

// follow returns the handler that tells the gate about a kind of object.
func follow[T metav1.Object](g *Gate, set, remove func(T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { g.update(func() { set(object.(T)) }) },
		UpdateFunc: func(_, object any) { g.update(func() { set(object.(T)) }) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			g.update(func() { remove(object.(T)) })
		},
	}
}
