// Package gate connects the ledger to the API server. It watches what quotas count, answers
// admission requests, and releases the pods that the ledger lets go.
//
// One lock guards the ledger and the facts beside it. Nothing is sent to the API server under it.
package gate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/client/informers"
	"github.com/berth-dev/berth/internal/quota/fair"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/terms"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// DefaultLapse is just over the 34 seconds after which the API server abandons a write.
const DefaultLapse = 35 * time.Second

// Options is what a Gate needs.
type Options struct {
	Kube     kubernetes.Interface
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	Mapper   meta.RESTMapper
	// Releases is a client of the core group, for the writes to pods.
	Releases rest.Interface
	// Observer may be nil.
	Observer Observer
	// Informers must be started after New.
	Informers informers.SharedInformerFactory
	// Namespace and ServiceAccount are Berth's own.
	Namespace, ServiceAccount string
	// Arm makes the API server send the given requests to Admit.
	Arm func(context.Context, Rules) error
	// Uptake is how long after Arm the API servers may still go by the old rules.
	Uptake time.Duration
	// Decides is set if new pods get the gate from PathGate, which leaves it off those that can go at once.
	Decides bool
	// SocketsDir is where the sidecar evaluators listen.
	SocketsDir string
	// Lapse is how long after its admission a write may still land.
	Lapse time.Duration
	// Term goes with every write to a pod, so that admission can refuse those of a deposed leader.
	Term int32
	// Inherited has what Retire returned to the last leader.
	Inherited []Unsettled
}

// A Gate holds pods until their quotas have room. Make one with New.
type Gate struct {
	options  Options
	store    store
	synced   []cache.InformerSynced
	ready    chan struct{}
	releases workqueue.TypedDelayingInterface[*release]
	lapsing  workqueue.TypedDelayingInterface[*expectation]
	lookups  workqueue.TypedDelayingInterface[*pod]
	renewals workqueue.TypedRateLimitingInterface[*pod]
	backoff  workqueue.TypedRateLimiter[ledger.ID]
	arming   arming
	// expected has, as its keys, every *expectation in lapsing.
	expected sync.Map

	mu     sync.Mutex
	ledger *ledger.Ledger
	// counting is true until everything has been listed. Nothing is released before.
	counting      bool
	settings      terms.Settings
	installations map[string]aaq.AAQ
	namespaces    map[string]*metav1.PartialObjectMetadata
	quotas        map[ledger.QuotaID]*aaq.ApplicationAwareResourceQuota
	clusterQuotas map[string]*clusterQuota
	nativeQuotas  nativeQuotas
	// touched has the quotas whose objects changed since TakeChanges.
	touched       map[ledger.QuotaID]struct{}
	versions      map[ledger.ID]ledger.Version
	announcements map[ledger.ID][]*announcement
	counters      map[schema.GroupResource]*watcher
	// pods has every pod by its namespace, and launchers those of each machine.
	pods      podIndex[string]
	launchers podIndex[machine]
	kubeVirt  kubeVirt
	sidecars  sidecars
	devices   devices
	handOver  handOver
	arrivals  arrivals

	services      services
	statefulSets  statefulSets
	failures      failures
	waitingLimits waitingLimits
}

// New returns a Gate that does nothing until Run.
func New(options Options) (*Gate, error) {
	g, err := newGate(options, apiServer{options})
	if err != nil {
		return nil, err
	}
	if err := g.watchTerms(); err != nil {
		return nil, fmt.Errorf("watch quotas: %w", err)
	}
	return g, nil
}

// newGate returns a Gate without watches.
func newGate(options Options, store store) (*Gate, error) {
	settings, err := terms.NewSettings(aaq.AAQSpec{}, options.Namespace)
	if err != nil {
		return nil, err
	}
	g := &Gate{
		options:  options,
		store:    store,
		ready:    make(chan struct{}),
		releases: fair.NewQueue(releaseShare, func(r *release) string { return r.ID.Namespace }),
		lapsing:  workqueue.NewTypedDelayingQueue[*expectation](),
		lookups:  workqueue.NewTypedDelayingQueue[*pod](),
		renewals: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[*pod](firstRetry, longestRetry)),
		backoff:  workqueue.NewTypedItemExponentialFailureRateLimiter[ledger.ID](firstRetry, longestRetry),
		arming:   arming{wanted: make(chan struct{}, 1), held: map[*checks]bool{}},

		ledger:        ledger.New(),
		counting:      true,
		settings:      settings,
		installations: map[string]aaq.AAQ{},
		namespaces:    map[string]*metav1.PartialObjectMetadata{},
		quotas:        map[ledger.QuotaID]*aaq.ApplicationAwareResourceQuota{},
		clusterQuotas: map[string]*clusterQuota{},
		nativeQuotas:  nativeQuotas{},
		touched:       map[ledger.QuotaID]struct{}{},
		versions:      map[ledger.ID]ledger.Version{},
		announcements: map[ledger.ID][]*announcement{},
		counters:      map[schema.GroupResource]*watcher{},
		pods:          podIndex[string]{},
		launchers:     podIndex[machine]{},
		arrivals:      newArrivals(),
		kubeVirt: kubeVirt{
			instances: map[types.NamespacedName]*vm.Instance{}, failed: map[types.UID]struct{}{}, platforms: map[types.NamespacedName]*vm.Platform{},
			hotPlugs: map[machine][]*hotPlug{},
		},
		sidecars: sidecars{
			pending: podIndex[string]{}, calls: map[string]int{}, turns: workqueue.NewTypedDelayingQueue[string](), admitted: expiring.NewExpiring(),
		},
	}
	g.services = services{keeper: replica.NewKeeper(g.ledger), records: map[string]replica.Record{}}
	g.statefulSets, g.failures = newStatefulSets(), newFailures(g.ledger)
	g.waitingLimits = waitingLimits{set: map[string]waitingLimit{}, checked: map[string]struct{}{}, otherGates: map[string]int{}}
	g.devices.init()
	g.inherit(options.Inherited)
	return g, nil
}

// Ready is closed once everything has been counted.
func (g *Gate) Ready() <-chan struct{} { return g.ready }

// Run works until the context ends.
func (g *Gate) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	defer g.closeQueues()

	pods := g.watchPods()
	for _, informer := range []cache.Controller{g.watchNamespaces(), g.watchNativeQuotas()} {
		workers.Go(func() { informer.RunWithContext(ctx) })
		g.synced = append(g.synced, informer.HasSynced)
	}
	for _, optional := range slices.Concat(g.watchKubeVirt(), g.watchDevices(), g.watchServices()) {
		workers.Go(func() { optional.run(ctx) })
		g.synced = append(g.synced, optional.synced)
	}
	// The settings say how much of a pod to keep, so pods come last.
	if !cache.WaitForCacheSync(ctx.Done(), g.synced...) {
		return
	}
	g.renewCatalog()
	workers.Go(func() { g.keepCatalog(ctx) })
	for range quoteWorkers {
		workers.Go(func() { drain(ctx, g.devices.turns, g.quoteNext) })
	}
	workers.Go(func() { g.findSidecars(ctx) })
	workers.Go(func() { pods.RunWithContext(ctx) })
	if !cache.WaitFor(ctx, "", pods.HasSyncedChecker()) {
		return
	}
	g.awaitQuotes(ctx)
	g.begin()

	for range releaseWorkers {
		workers.Go(func() { drain(ctx, g.releases, g.release) })
	}
	for range lapseWorkers {
		workers.Go(func() { drain(ctx, g.lapsing, g.checkLapse) })
	}
	for range lookupWorkers {
		workers.Go(func() { drain(ctx, g.lookups, g.lookUp) })
	}
	for range renewalWorkers {
		workers.Go(func() { drain(ctx, g.renewals, g.renewReceipt) })
	}
	for range deletionWorkers {
		workers.Go(func() { drain(ctx, g.statefulSets.outdated, g.deleteOutdated) })
	}
	for range askWorkers {
		workers.Go(func() { g.askInTurns(ctx) })
	}
	g.keepArmed(ctx)
}

func (g *Gate) closeQueues() {
	g.releases.ShutDown()
	g.lapsing.ShutDown()
	g.lookups.ShutDown()
	g.renewals.ShutDown()
	g.statefulSets.outdated.ShutDown()
	g.sidecars.turns.ShutDown()
	g.devices.turns.ShutDown()
}

// begin ends the count.
func (g *Gate) begin() {
	g.update(func() {
		g.dismissOrphans()
		g.restoreKeptRoom()
		g.counting, g.arrivals.opens = false, time.Now().Add(openingTime)
	})
	close(g.ready)
}

// update changes the facts, then sends off every release that the change allows.
func (g *Gate) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	change()
	g.decide()
}

// await repeats an update until it returns true or the context ends.
func (g *Gate) await(ctx context.Context, attempt func() bool) error {
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (done bool, _ error) {
		g.update(func() { done = attempt() })
		return done, nil
	})
}

func (g *Gate) decide() {
	if g.counting || g.handOver.retired {
		return
	}
	g.scheduleReview()
	for _, reservation := range g.ledger.Decide() {
		if a := g.arrivals.byID[reservation.ID]; a != nil {
			a.room = reservation
			continue
		}
		p := g.pod(reservation.ID)
		g.releases.Add(&release{Reservation: reservation, receipt: g.newReceipt(p), created: p.object.Created, premature: g.setAside(reservation)})
	}
}
