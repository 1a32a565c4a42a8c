// Package rules reconciles the admission configuration with what the engine needs to see. The API server sends Berth
// only the writes that some quota could refuse, so the rules change with the quotas.
package rules

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/counter"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// Options is what a Reconciler needs.
type Options struct {
	// Apply makes the API server send Berth the requests that the rules describe.
	Apply func(context.Context, contract.Rules) error
	// Propagation is how long after Apply the API servers may still go by the old rules.
	Propagation time.Duration
}

// A Reconciler keeps the admission configuration up to date, and the counters behind it. Make one with New.
type Reconciler struct {
	Options
	engine   *engine.Engine
	counters *counter.Counters
	// dirty is set when the API server may not have what was last applied: after a failure, or a change by others.
	dirty atomic.Bool

	// needed has what the quotas that are being written need, and waiting has the calls of Ensure that need an answer.
	// The engine's lock guards both.
	needed  map[*inflight.Needs]struct{}
	waiting []chan<- result
	// latest is the last argument of announce, under the same lock.
	latest *contract.Rules
}

// A result is the outcome of one reconciliation.
type result struct {
	// inForce is when the rules can be relied on.
	inForce time.Time
	err     error
}

// New adds a Reconciler to a manager.
func New(m *manager.Manager, counters *counter.Counters, options Options) *Reconciler {
	r := &Reconciler{Options: options, engine: m.Engine, counters: counters, needed: map[*inflight.Needs]struct{}{}}
	m.AddLoop(manager.Ready, r.Run)
	m.Engine.AddHandlers(engine.Handlers{AddRules: func(_ *engine.Tx, rules *contract.Rules) {
		for needs := range r.needed {
			needs.AddTo(rules)
		}
	}})
	return r
}

// Ensure returns when the API server sends the writes that a new quota needs to see. It goes on doing so for as long as
// the quota's own write may take, so that one which meets a conflict and is tried again does not wait twice.
func (r *Reconciler) Ensure(ctx context.Context, needs inflight.Needs) error {
	answer := make(chan result, 1)
	r.engine.View(func(tx *engine.Tx) {
		r.needed[&needs], r.waiting = struct{}{}, append(r.waiting, answer)
		tx.RulesChanged()
	})
	defer r.engine.View(func(tx *engine.Tx) {
		tx.After(r.engine.WriteTimeout, func(tx *engine.Tx) {
			delete(r.needed, &needs)
			tx.RulesChanged()
		})
	})

	select {
	case got := <-answer:
		if got.err != nil || worker.Sleep(ctx, time.Until(got.inForce)) {
			return got.err
		}
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Reapply has the admission configuration applied again, even if the rules have not changed.
func (r *Reconciler) Reapply() {
	r.dirty.Store(true)
	r.engine.RulesOutdated.Fire()
}

// Run works until the context ends. One round answers all the calls of Ensure that came before it, because a round
// takes many requests and a webhook has ten seconds.
func (r *Reconciler) Run(ctx context.Context) {
	defer r.counters.Set(ctx, nil)
	var (
		applied contract.Rules
		inForce time.Time
	)
	r.engine.RulesOutdated.Fire()
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.engine.RulesOutdated:
		}
		var (
			waiting []chan<- result
			wanted  contract.Rules
			err     error
		)
		r.engine.View(func(tx *engine.Tx) { waiting, r.waiting, wanted = r.waiting, nil, tx.Rules() })
		if r.dirty.Swap(false) || !equality.Semantic.DeepEqual(wanted, applied) {
			r.counters.Set(ctx, wanted.Counted)
			err = r.Apply(ctx, wanted)
			if err != nil && ctx.Err() == nil {
				wanted = contract.Rules{}
				r.dirty.Store(true)
				klog.ErrorS(err, "Cannot configure admission, and will try again")
				time.AfterFunc(time.Second, r.engine.RulesOutdated.Fire)
			}
			if sendsMore(wanted, applied) {
				inForce = time.Now().Add(r.Propagation)
			}
			if !slices.Equal(wanted.Bindings, applied.Bindings) {
				r.announce(wanted, inForce)
			}
			applied = wanted
		}
		for _, answer := range waiting {
			answer <- result{inForce, err}
		}
	}
}

// announce tells the engine of some rules once they are in force, unless later ones have replaced them by then.
func (r *Reconciler) announce(rules contract.Rules, inForce time.Time) {
	r.engine.View(func(tx *engine.Tx) {
		r.latest = &rules
		tx.At(inForce, func(tx *engine.Tx) {
			if r.latest == &rules {
				tx.RulesInForce(rules)
			}
		})
	})
}

// sendsMore reports whether some rules send writes that a quota needs to see, which the old ones do not.
func sendsMore(rules, old contract.Rules) bool {
	return rules.Claims && !old.Claims || !sets.New(old.Bindings...).HasAll(rules.Bindings...) ||
		slices.ContainsFunc(rules.Counted, func(resource schema.GroupResource) bool { return !slices.Contains(old.Counted, resource) })
}
