// Package gate assembles a leader's quota engine from its parts. It decides nothing itself: assemble has the list of
// the parts, and package engine for the rules that they share.
package gate

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/client/informers"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/counter"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/evict"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/history"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/native"
	"github.com/berth-dev/berth/internal/quota/nodes"
	"github.com/berth-dev/berth/internal/quota/preemptible"
	"github.com/berth-dev/berth/internal/quota/price/child"
	"github.com/berth-dev/berth/internal/quota/price/dra"
	"github.com/berth-dev/berth/internal/quota/price/launcher"
	"github.com/berth-dev/berth/internal/quota/price/sidecar"
	"github.com/berth-dev/berth/internal/quota/release"
	"github.com/berth-dev/berth/internal/quota/review"
	"github.com/berth-dev/berth/internal/quota/rules"
	"github.com/berth-dev/berth/internal/quota/services"
	"github.com/berth-dev/berth/internal/quota/snapshot"
	"github.com/berth-dev/berth/internal/quota/warning"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/webhook"
)

// An Observer hears what the metrics count. It is called from many goroutines, and must be quick.
type Observer interface {
	release.Observer
	// Evicted is for pods that were evicted to restore a guarantee.
	Evicted(pods int)
	// Admitted is for a pod that needed no release, since it went ahead during its create.
	Admitted()
	// LockWaited is for each time that something had to wait for the engine's lock.
	LockWaited(time.Duration)
}

// Options is what a Gate needs.
type Options struct {
	watch.Clients
	// Releases is a client of the core group, for the writes to pods.
	Releases rest.Interface
	// Informers must be started after New.
	Informers informers.SharedInformerFactory
	Observer  Observer
	// QueueMetrics may be nil.
	QueueMetrics workqueue.MetricsProvider
	// ServiceAccount is Berth's own.
	ServiceAccount types.NamespacedName
	Rules          rules.Options
	// DecidesOnCreate is set if new pods get the gate from the webhook, which leaves it off those that can start at once.
	DecidesOnCreate bool
	// SocketsDir is where the sidecar evaluators listen.
	SocketsDir string
	// WriteTimeout is how long after its admission a write may still be stored.
	WriteTimeout time.Duration
	// Term goes with every write to a pod, so that admission can refuse those of a deposed leader.
	Term int32
	// Inherited has what Retire returned to the last leader.
	Inherited []contract.InFlightWrite
}

// A Gate holds pods until their quotas have room. Make one with New.
type Gate struct {
	// Snapshots is how everything outside the gate reads its state.
	Snapshots *snapshot.Source

	manager *manager.Manager
	engine  *engine.Engine

	launchers   *launcher.Source
	sidecars    *sidecar.Source
	devices     *dra.Source
	gangs       *gang.Tracker
	preemptible *preemptible.Source
	nodes       *nodes.Source
	history     *history.Store
	evictor     *evict.Evictor
	keptRoom    *services.KeptRoom
	releaser    *release.Releaser
	receipts    *release.Receipts
	rules       *rules.Reconciler
	warnings    *warning.Facts
	gating      *webhook.Gating
}

// New returns a Gate that does nothing until Run.
func New(options Options) (*Gate, error) {
	g, err := assemble(options, engine.Options{API: apiServer{options}})
	if err != nil {
		return nil, err
	}
	if err := g.watchAAQKinds(options.Informers); err != nil {
		return nil, fmt.Errorf("watch quotas: %w", err)
	}
	return g, nil
}

// assemble fills in those of the engine's options that follow from the gate's.
func assemble(options Options, core engine.Options) (*Gate, error) {
	core.Namespace, core.WriteTimeout = options.ServiceAccount.Namespace, options.WriteTimeout
	core.QueueMetrics, core.LockWaited = options.QueueMetrics, options.Observer.LockWaited
	e, err := engine.New(core)
	if err != nil {
		return nil, err
	}
	m := manager.New(e, options.Clients)
	g := &Gate{manager: m, engine: e}

	nativeQuotas := native.New(m)
	admitter := admit.New(m, nativeQuotas)
	g.keptRoom = services.NewKeptRoom(m)
	services.AddStatefulSets(m, g.keptRoom)

	// The sources of prices.
	g.launchers = launcher.New(m, admitter)
	g.sidecars = sidecar.New(m, options.SocketsDir)
	g.devices = dra.New(m, admitter)
	// These add nothing to a price, and say how a pod stands in the queue.
	g.gangs = gang.New(m, g.keptRoom, g.devices)
	g.preemptible = preemptible.New(m, g.gangs)
	child.Add(m)
	g.nodes = nodes.New(m, g.devices)
	g.gangs.Placer = g.nodes
	g.devices.SetNodes(g.nodes.Nodes)

	g.releaser, g.receipts = release.New(m, options.Observer), release.NewReceipts(m)
	g.evictor = evict.New(m, g.gangs, g.keptRoom, g.preemptible.Budgets, options.Observer.Evicted)
	g.devices.OnRefusal(g.evictor.Replacer.Refused)
	g.history = history.New(m)
	counters := counter.New(m)
	g.rules = rules.New(m, counters, options.Rules)
	g.warnings = warning.New(m, nativeQuotas, g.devices, g.nodes)

	g.gating = webhook.NewGating(m, admitter, options.DecidesOnCreate, options.Observer.Admitted)
	webhook.AddReserving(m, admitter, g.gating, counters)
	maxWaiting := webhook.NewMaxWaiting(m, g.gating, g.keptRoom, g.gangs, g.launchers)
	webhook.AddSpecs(m, webhook.Specs{
		Rules: g.rules, Counters: counters, Devices: g.devices, Warnings: g.warnings, ServiceAccount: options.ServiceAccount,
	})

	g.Snapshots = snapshot.NewSource(e, g.launchers, g.sidecars, g.keptRoom, g.warnings, g.gangs, g.preemptible)
	review.Add(m, g.Snapshots, maxWaiting, g.nodes)

	e.View(func(tx *engine.Tx) { tx.HandOver.Inherit(options.Inherited) })
	return g, nil
}

// watchAAQKinds uses informers that the reporter and the metrics share.
func (g *Gate) watchAAQKinds(factory informers.SharedInformerFactory) error {
	kinds := factory.Aaq().V1alpha1()
	for informer, handler := range map[cache.SharedIndexInformer]cache.ResourceEventHandler{
		kinds.AAQs().Informer():                                  quotaEvents(g.engine, (*engine.Quotas).SetAAQ, (*engine.Quotas).DeleteAAQ),
		kinds.ApplicationAwareResourceQuotas().Informer():        quotaEvents(g.engine, (*engine.Quotas).SetQuota, (*engine.Quotas).DeleteQuota),
		kinds.ApplicationAwareClusterResourceQuotas().Informer(): quotaEvents(g.engine, (*engine.Quotas).SetClusterQuota, (*engine.Quotas).DeleteClusterQuota),
		kinds.AAQJobQueueConfigs().Informer():                    watch.Events(g.engine, g.keptRoom.SetQueue, func(*engine.Tx, *aaq.AAQJobQueueConfig) {}),
	} {
		registration, err := informer.AddEventHandler(handler)
		if err != nil {
			return err
		}
		g.manager.AddWatches(func(ctx context.Context, _ watch.Env, synced func()) {
			if cache.WaitFor(ctx, "", registration.HasSyncedChecker()) {
				synced()
			}
		})
	}
	return nil
}

func quotaEvents[T metav1.Object](e *engine.Engine, set, remove func(*engine.Quotas, T)) cache.ResourceEventHandler {
	return watch.Events(e, func(tx *engine.Tx, object T) { set(tx.Quotas, object) }, func(tx *engine.Tx, object T) { remove(tx.Quotas, object) })
}

// Run works until the context ends.
func (g *Gate) Run(ctx context.Context) { g.manager.Run(ctx) }

// Ready is closed once everything has been counted.
func (g *Gate) Ready() <-chan struct{} { return g.manager.Ready() }

// Admit answers a request to the webhook at a path. Do not call it before Ready.
func (g *Gate) Admit(ctx context.Context, path string, request admission.Request) admission.Response {
	return g.manager.Admit(ctx, path, request)
}

// ReapplyRules has the admission configuration applied again, even if the rules have not changed.
func (g *Gate) ReapplyRules() { g.rules.Reapply() }

// SaveRecentUse writes down the teams' use for the next leader now, as it is otherwise every few seconds.
func (g *Gate) SaveRecentUse(ctx context.Context) { g.history.Save(ctx) }

// Close is the first step of a hand-over: see webhook.Gating.Close.
func (g *Gate) Close(ctx context.Context) { g.gating.Close(ctx) }

// Retire is the last step of a hand-over: see engine.Engine.Retire.
func (g *Gate) Retire(ctx context.Context) []contract.InFlightWrite { return g.engine.Retire(ctx) }
