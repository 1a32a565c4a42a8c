// Package evict carries out the evictions with which the ledger restores a guarantee.
//
// Nothing is touched until dry runs have passed for all of an eviction's pods. The ledger then plans again, by what is known at
// that moment, and a plan whose pods have all just passed is carried out:
//
//   - A whole gang or Job whose owner can be suspended is suspended, and gang.Requeuer resumes it. Disruption budgets do not
//     stop a suspension, so they are counted here.
//   - Any other pod is annotated, and then evicted. The same patch takes the Job controller's finalizer off a Job's pod, so that
//     the Job does not count it as failed. If the pod stays after all, Restorer undoes that.
//
// Each step follows from what the watches show, so a new leader can go on from any point.
//
// Replacer uses the same means for a pod whose devices a quota has refused.
package evict

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/preemptible"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/services"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	workers = 4
	// dryRunTime is how long a dry run that has passed is relied on.
	dryRunTime = 30 * time.Second
	// planTime is how old a plan may be when its first pod is touched.
	planTime = 5 * time.Second
	// patience is how long an eviction may go on without any of its pods going. The ledger gives up a little later.
	patience = 45 * time.Second
	// requestTime bounds one request.
	requestTime = 10 * time.Second
)

// An Evictor carries out evictions. Make one with New.
type Evictor struct {
	// Queue has the evictions that are under way.
	Queue    *worker.Queue[*Eviction]
	Restorer *Restorer
	Replacer *Replacer

	engine    *engine.Engine
	tracker   *gang.Tracker
	services  *services.KeptRoom
	budgets   *preemptible.Budgets
	onEvicted func(pods int)

	// evictions has the one that each pod is in, and passed when each pod last passed a dry run.
	evictions map[*price.Pod]*Eviction
	passed    map[*price.Pod]time.Time
	serial    int
}

// An Eviction is one of the ledger's, with how far it has come. The engine's lock guards it.
type Eviction struct {
	ledger.Eviction
	serial  int
	decided time.Time
	taker   subject
	victims []*victim
	// triedOut is set if all of its pods had passed a dry run when it was decided, and begun once a write may have been sent.
	triedOut, begun, ended bool
	// left is how many of its pods ran at the time progressed.
	left       int
	progressed time.Time
	// told has the objects that have got their event.
	told map[types.UID]bool
}

func (e *Eviction) String() string {
	return fmt.Sprintf("%09d for %s/%s", e.serial, e.For.Namespace, e.taker.name())
}

// New adds an Evictor to a manager. onEvicted is told how many pods of a victim have begun to go.
func New(m *manager.Manager, tracker *gang.Tracker, kept *services.KeptRoom, budgets *preemptible.Budgets, onEvicted func(pods int)) *Evictor {
	v := &Evictor{
		engine: m.Engine, tracker: tracker, services: kept, budgets: budgets, onEvicted: onEvicted,
		evictions: map[*price.Pod]*Eviction{}, passed: map[*price.Pod]time.Time{},
	}
	v.Queue = manager.NewQueue(m, manager.Ready, worker.Options[*Eviction]{Name: "eviction", Workers: workers, Process: v.attempt})
	v.Restorer = newRestorer(m, func(p *price.Pod) bool { return v.evictions[p] != nil || v.Replacer.isAnnotating(p) })
	v.Replacer = newReplacer(m, tracker, v.Restorer)
	tracker.Requeuer.Protected = func(tx *engine.Tx, pods []*price.Pod) bool { return len(budgets.Excess(tx, pods)) > 0 }
	m.Engine.AddHandlers(engine.Handlers{
		Evicting:   v.add,
		PodChanged: func(_ *engine.Tx, p *price.Pod, _ *price.Record) { v.wake(p) },
		PodDeleted: func(_ *engine.Tx, p *price.Pod) {
			v.wake(p)
			delete(v.passed, p)
		},
	})
	return v
}

func (v *Evictor) add(tx *engine.Tx, decided ledger.Eviction) {
	v.serial++
	now := time.Now()
	e := &Eviction{Eviction: decided, serial: v.serial, decided: now, progressed: now, triedOut: true, told: map[types.UID]bool{}}
	e.taker, e.victims = v.subjectOf(tx, decided.For), v.victimsOf(tx, decided)
	for _, p := range e.running(tx) {
		v.evictions[p], e.triedOut, e.left = e, e.triedOut && now.Sub(v.passed[p]) < dryRunTime, e.left+1
	}
	v.Queue.Add(e)
}

func (v *Evictor) wake(p *price.Pod) {
	if e := v.evictions[p]; e != nil {
		v.Queue.Add(e)
	}
}

// running returns the pods of an eviction that have not begun to go.
func (e *Eviction) running(tx *engine.Tx) (pods []*price.Pod) {
	for _, victim := range e.victims {
		pods = append(pods, victim.running(tx)...)
	}
	return pods
}

// end has the ledger plan again for whatever is left of an eviction, without the refused pods.
func (v *Evictor) end(tx *engine.Tx, e *Eviction, refused ...ledger.ID) {
	if e.ended {
		return
	}
	e.ended = true
	var own ledger.Workload
	for _, victim := range e.victims {
		for _, p := range victim.pods {
			if v.evictions[p] != e {
				continue // the ledger has given this eviction up, and has chosen the pod again
			}
			delete(v.evictions, p)
			v.Restorer.check(p)
			if tx.Pods.Exists(p) {
				own.Pods = append(own.Pods, p.Object.ID)
			}
		}
	}
	refused = slices.DeleteFunc(refused, func(id ledger.ID) bool { return !slices.Contains(own.Pods, id) })
	tx.Ledger.CancelEviction(ledger.Eviction{Victims: []ledger.Workload{own}}, refused...)
}

func (v *Evictor) attempt(ctx context.Context, e *Eviction) {
	if e.triedOut {
		v.carryOut(ctx, e)
	} else {
		v.tryOut(ctx, e)
	}
	var ended bool
	v.engine.View(func(tx *engine.Tx) { ended = e.ended || tx.Phase() != engine.Running })
	if ended {
		v.Queue.Forget(e)
	} else {
		v.Queue.AddAfter(e, worker.FirstRetry)
	}
}

// tryOut makes the dry runs of an eviction, and ends it unless the API server has given no answer.
func (v *Evictor) tryOut(ctx context.Context, e *Eviction) {
	var (
		pods    []ledger.Object
		refused []ledger.ID
		over    bool
	)
	v.engine.Update(func(tx *engine.Tx) {
		if time.Since(e.decided) > planTime {
			v.end(tx, e)
		}
		running := e.running(tx)
		over, pods, refused = e.ended || tx.Phase() != engine.Running, objectsOf(running), v.mustStay(tx, e)
	})
	if over || v.catchUp(ctx, e) != nil {
		return
	}
	for _, pod := range pods {
		if len(refused) > 0 {
			break
		}
		err := within(ctx, func(ctx context.Context) error {
			return v.engine.API.EvictPod(ctx, pod.ID, ledger.Version{UID: pod.Version.UID}, true)
		})
		switch {
		case isRefusal(err):
			klog.InfoS("A pod cannot be evicted, so other victims are looked for", "pod", klog.KRef(pod.ID.Namespace, pod.ID.Name), "cause", err)
			refused = append(refused, pod.ID)
		case err != nil && !engine.HasChanged(err):
			logFailure(ctx, e, err)
			return
		}
	}
	v.engine.Update(func(tx *engine.Tx) {
		for _, p := range e.running(tx) {
			if len(refused) == 0 {
				v.passed[p] = time.Now()
			}
		}
		v.end(tx, e, refused...)
	})
}

// catchUp waits for the changes to quotas that were stored before the taker came, such as a guarantee that was just lowered.
func (v *Evictor) catchUp(ctx context.Context, e *Eviction) error {
	namespaces := []string{e.For.Namespace}
	for _, victim := range e.Victims {
		namespaces = append(namespaces, victim.Namespace)
	}
	slices.Sort(namespaces)
	for _, namespace := range slices.Compact(namespaces) {
		if err := v.engine.CatchUp(ctx, namespace); err != nil {
			return err
		}
	}
	return nil
}

// carryOut sends the writes that an eviction needs next, and its events.
func (v *Evictor) carryOut(ctx context.Context, e *Eviction) {
	var (
		steps  []step
		events []event
	)
	v.engine.Update(func(tx *engine.Tx) {
		if e.ended || tx.Phase() != engine.Running {
			return
		}
		events = v.announce(tx, e)
		if v.goesOn(tx, e) {
			e.begun = true
			for _, victim := range e.victims {
				steps = append(steps, v.nextSteps(tx, e, victim)...)
			}
		}
	})
	for _, s := range steps[:min(len(steps), stepsAtOnce)] {
		err := within(ctx, s.send)
		if isRefusal(err) {
			v.engine.Update(func(tx *engine.Tx) { v.refused(tx, e, s, err) })
			break
		}
		if err != nil && !engine.HasChanged(err) {
			logFailure(ctx, e, err)
			break
		}
	}
	writeEvents(ctx, v.engine.API, events...)
}

// refused follows a step that was turned down. The pods of an owner that cannot be changed can still be evicted.
func (v *Evictor) refused(tx *engine.Tx, e *Eviction, s step, err error) {
	klog.InfoS("A step of an eviction was refused", "eviction", e, "cause", err)
	if s.owned != nil {
		s.owned.withoutOwners = true
	} else {
		v.end(tx, e, s.pod)
	}
}

// mustStay returns the pods of an eviction that may not go, whatever a dry run says. A dry run takes nothing from a disruption
// budget, and nor does a suspension, so the pods of the evictions that have begun count against the budgets first.
func (v *Evictor) mustStay(tx *engine.Tx, e *Eviction) []ledger.ID {
	var going []*price.Pod
	for p, other := range v.evictions {
		if other != e && other.begun && tx.Pods.Exists(p) && !p.Ended() {
			going = append(going, p)
		}
	}
	own := e.running(tx)
	stay := slices.DeleteFunc(v.budgets.Excess(tx, append(going, own...)), func(p *price.Pod) bool { return v.evictions[p] != e })
	return idsOf(append(stay, slices.DeleteFunc(own, func(p *price.Pod) bool { return !v.tracker.IsLastOfJob(tx, p) })...))
}

// goesOn ends an eviction that is done, out of date or stuck, and reports whether it has not.
func (v *Evictor) goesOn(tx *engine.Tx, e *Eviction) bool {
	var stay []ledger.ID
	if !e.begun {
		stay = v.mustStay(tx, e)
	}
	switch running := e.running(tx); {
	case len(stay) > 0:
		v.end(tx, e, stay...)
	case len(running) == 0 || !e.begun && time.Since(e.decided) > planTime:
		v.end(tx, e)
	case len(running) < e.left:
		e.left, e.progressed = len(running), time.Now()
		tx.Ledger.ExtendEviction(e.Eviction)
	case time.Since(e.progressed) > patience:
		klog.InfoS("The victims of an eviction do not go, so others are looked for", "eviction", e)
		v.end(tx, e, idsOf(running)...)
	}
	return !e.ended
}

func within(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	return request(ctx)
}

func logFailure(ctx context.Context, e *Eviction, err error) {
	if ctx.Err() == nil {
		klog.ErrorS(err, "An eviction failed and will be tried again", "eviction", e)
	}
}

func podsOf(tx *engine.Tx, w ledger.Workload) (pods []*price.Pod) {
	for _, id := range w.Pods {
		if p := tx.Pods.Get(id); p != nil {
			pods = append(pods, p)
		}
	}
	return pods
}

func idsOf(pods []*price.Pod) (ids []ledger.ID) {
	for _, p := range pods {
		ids = append(ids, p.Object.ID)
	}
	return ids
}

// objectsOf copies what may be used of some pods without the lock.
func objectsOf(pods []*price.Pod) (objects []ledger.Object) {
	for _, p := range pods {
		objects = append(objects, p.Object)
	}
	return objects
}
