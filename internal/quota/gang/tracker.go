// Package gang finds out which pods are a gang and tells the ledger, which releases them as one. It also sends a gang back
// to the queue that has quota and cannot be scheduled whole.
//
//	framework   what a pod and its Job, JobSet or other object say: one file for each framework
//	Objects     follows those objects
//	Tracker     puts each pod into its gang, and describes the gangs to the ledger
//	Requeuer    suspends and resumes the owner of a gang that goes back to the queue, or is evicted
package gang

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/services"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// A Pricer prices the members of a gang that do not exist yet.
type Pricer interface {
	// PriceFuturePod returns a function to run without the lock, before it is asked again, if its answer is not final.
	PriceFuturePod(tx *engine.Tx, r *price.Record) (total ledger.Price, prepare func(context.Context))
}

// A Placer says where the members of a gang could run that do not exist yet.
type Placer interface {
	PlaceFuturePod(tx *engine.Tx, r *price.Record, cost ledger.Cost) ledger.Cost
}

// A Tracker follows gangs. It is a source of prices that adds nothing to a price. Make one with New.
type Tracker struct {
	Objects  *Objects
	Requeuer *Requeuer
	// Pricing has the gangs that wait for the price of a member that does not exist yet.
	Pricing *worker.Queue[*Gang]
	// Placer must be set before anything runs.
	Placer Placer

	engine   *engine.Engine
	services *services.KeptRoom
	pricer   Pricer

	// pods has each pod that may be in a gang, or that a Job has made.
	pods map[*price.Pod]*pod
	// gangs is by namespace and then by name. dependents has them by each object or service that their description rests on.
	gangs      map[string]map[string]*Gang
	dependents map[objectKey]map[*Gang]struct{}
	// pastMaxWaiting has, by namespace, the one gang that may add pods to a full queue.
	pastMaxWaiting map[string]string
	timers         timers
}

// New adds a Tracker to a manager.
func New(m *manager.Manager, kept *services.KeptRoom, pricer Pricer) *Tracker {
	t := &Tracker{
		engine: m.Engine, services: kept, pricer: pricer, pods: map[*price.Pod]*pod{}, gangs: map[string]map[string]*Gang{},
		dependents: map[objectKey]map[*Gang]struct{}{}, pastMaxWaiting: map[string]string{},
	}
	t.Objects, t.Requeuer = newObjects(m, t.objectChanged), newRequeuer(m, t)
	t.Pricing = manager.NewQueue(m, manager.BeforePods, worker.Options[*Gang]{Name: "gang_price", Workers: 2, Process: t.preparePrices})
	kept.OnDesired = func(tx *engine.Tx, namespace, service string) {
		t.describeDependents(tx, objectKey{namespace: namespace, name: service})
	}
	m.AddStep(manager.BeforeReady, t.PriceLaterMembers)
	m.Engine.AddSource(t)
	m.Engine.AddHandlers(engine.Handlers{
		PodDeleted: func(tx *engine.Tx, p *price.Pod) { t.setPod(tx, p, nil) },
		NamespaceChanged: func(tx *engine.Tx, namespace string) {
			for _, g := range sorted(t.gangs[namespace]) {
				t.describe(tx, g)
			}
		},
		NamespaceDeleted: func(_ *engine.Tx, namespace string) { delete(t.pastMaxWaiting, namespace) },
		Started:          t.adopt,
		Woken:            t.runTimers,
	})
	return t
}

// objectChanged follows a change of an object, or of what is known about its existence. Unless repricePods is set, each of
// its pods stays in the gang that it is in.
func (t *Tracker) objectChanged(tx *engine.Tx, key objectKey, repricePods bool) {
	if repricePods {
		for _, p := range t.Objects.podsOf(key) {
			tx.Pods.Reprice(p)
		}
	}
	t.describeDependents(tx, key)
	t.Requeuer.objectChanged(key)
}

// Completes reports whether a new pod is needed by a gang, and may therefore join a queue that is full. Only one waiting
// gang of a namespace at a time may do so, or many could each get a part of their pods.
func (t *Tracker) Completes(tx *engine.Tx, r *price.Record) bool {
	name, _ := t.Objects.gangOf(r, price.Detail[framework.Member](r))
	g, state := t.gangs[r.Namespace][name], tx.Ledger.Gang(r.Namespace, name)
	switch {
	case name == "" || !r.Charged() || state.Split || g != nil && !g.lacksMembers():
		return false
	case state.Admitted:
		return true
	}
	if other := t.gangs[r.Namespace][t.pastMaxWaiting[r.Namespace]]; other != nil && other != g && other.count(waiting) > 0 {
		return false
	}
	t.pastMaxWaiting[r.Namespace] = name
	return true
}

// Read implements engine.PriceSource.
func (*Tracker) Read(full *corev1.Pod, r *price.Record) { price.AddDetail(r, framework.MemberOf(full)) }

// Applies implements engine.PriceSource. A member of a gang must wait for the others, however much room there is.
func (t *Tracker) Applies(_ *engine.Tx, r *price.Record) bool {
	name, _ := t.Objects.gangOf(r, price.Detail[framework.Member](r))
	return name != ""
}

// Refresh implements engine.PriceSource.
func (t *Tracker) Refresh(tx *engine.Tx, pods []*price.Pod) []*price.Pod {
	for _, p := range pods {
		t.setPod(tx, p, t.newPod(p))
	}
	return pods
}

// Part implements engine.PriceSource.
func (t *Tracker) Part(_ *engine.Tx, p *price.Pod) price.Part {
	known := t.pods[p]
	if known == nil {
		return price.Part{}
	}
	part := price.Part{Ends: t.Objects.goneBy(p.Record), Evicted: known.evicted}
	if p.Object.Waiting {
		part.Queued = t.ageInQueue(p)
	}
	if known.gang != nil && known.state != succeeded {
		part.Member = &ledger.Member{Gang: known.gang.name, Role: known.role}
	}
	return part
}

// PriceDraft implements engine.PriceSource.
func (t *Tracker) PriceDraft(_ context.Context, d *price.Draft) (part price.Part, _ error) {
	member := price.Detail[framework.Member](d.Record)
	if member == nil && jobOf(d.Record).kind == nil {
		return part, nil
	}
	t.engine.View(func(*engine.Tx) {
		part.Ends = t.Objects.goneBy(d.Record)
		if name, object := t.Objects.gangOf(d.Record, member); name != "" {
			part.Member = &ledger.Member{Gang: name, Role: t.Objects.roleIn(object, member.Role)}
		}
	})
	return part, nil
}

// MayRaisePrice implements engine.PriceSource.
func (*Tracker) MayRaisePrice(*price.Record) bool { return false }

// AddToReceipt implements engine.PriceSource. The next leader sees from a gang's pods how far it has come.
func (*Tracker) AddToReceipt(*engine.Tx, *price.Pod, *contract.Receipt) {}
