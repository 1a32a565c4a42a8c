package engine

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// Phase says whether the engine makes decisions.
type Phase int

// The phases, in order.
const (
	// Syncing lasts until every watch has listed its objects.
	Syncing Phase = iota
	// Running is the only phase in which pods are released.
	Running
	// Retired is a leader that has resigned, and still watches its last writes being stored.
	Retired
	// Stopped is the end.
	Stopped
)

// A Tx is the engine's state, for as long as the lock is held. Never pass one to another goroutine.
type Tx struct {
	Ledger *ledger.Ledger
	Quotas *Quotas
	Pods   *Pods
	// Writes has all the writes in flight. SpecWrites and HandOver answer questions about two kinds of them.
	Writes     *inflight.Table
	SpecWrites *SpecWrites
	HandOver   *HandOver

	engine *Engine
	phase  Phase
	// wake is the timer that runs an Update at wakeAt: see WakeBy.
	wake   *time.Timer
	wakeAt time.Time
}

// Phase returns the engine's phase.
func (tx *Tx) Phase() Phase { return tx.phase }

// Settings returns the settings in force.
func (tx *Tx) Settings() *specs.Settings { return tx.engine.Settings() }

// Decide has the ledger say now which pods may go, as it does in any case at the end of an Update.
func (tx *Tx) Decide() {
	if tx.phase != Running {
		return
	}
	for _, room := range tx.Ledger.Decide() {
		for _, h := range tx.engine.handlers {
			if h.Decided != nil {
				h.Decided(tx, room)
			}
		}
	}
	for _, eviction := range tx.Ledger.TakeEvictions() {
		for _, h := range tx.engine.handlers {
			if h.Evicting != nil {
				h.Evicting(tx, eviction)
			}
		}
	}
	if next, set := tx.Ledger.NextTimer(); set {
		tx.WakeBy(time.Unix(next, 0))
	}
}

// WakeBy makes sure of an Update that calls Handlers.Woken no later than some time. The ledger and the parts share this one
// timer, so that what is due at the same time happens in a fixed order, and before the next decision.
func (tx *Tx) WakeBy(next time.Time) {
	if tx.wake != nil && !next.Before(tx.wakeAt) {
		return
	}
	if tx.wake != nil {
		tx.wake.Stop()
	}
	tx.wakeAt = next
	tx.wake = tx.At(next, func(tx *Tx) {
		tx.wake = nil
		for _, h := range tx.engine.handlers {
			if h.Woken != nil {
				h.Woken(tx)
			}
		}
	})
}

// At is After for a point in time, rounded up to a whole number of milliseconds from now.
func (tx *Tx) At(at time.Time, change func(*Tx)) *time.Timer {
	return tx.After(max(time.Until(at), 0).Truncate(time.Millisecond)+time.Millisecond, change)
}

// After runs an Update later, unless the timer or the engine has been stopped by then.
func (tx *Tx) After(delay time.Duration, change func(*Tx)) *time.Timer {
	return time.AfterFunc(delay, func() {
		tx.engine.Update(func(tx *Tx) {
			if tx.phase != Stopped {
				change(tx)
			}
		})
	})
}

// Observe reports the stored state of an object to the ledger, and ends the writes in flight that this settles.
func (tx *Tx) Observe(object ledger.Object) {
	if old := tx.Ledger.Observed(object.ID); old.UID != object.Version.UID && old.UID != "" {
		defer tx.Writes.ObserveDeletion(object.ID, old.UID)
	}
	tx.Ledger.Observe(object)
	tx.Writes.Observe(object.ID, object.Version)
}

// Forget is Observe for an object that is gone.
func (tx *Tx) Forget(id ledger.ID) {
	old := tx.Ledger.Observed(id)
	tx.Ledger.Forget(id)
	tx.Writes.ObserveDeletion(id, old.UID)
}

// NewWrite returns the row, for the table of writes in flight, of a write that holds room in the ledger. The room is
// given back when the write ends, unless a watch has shown it. Just before that, onExpiry is called if it is not nil.
func (tx *Tx) NewWrite(resource schema.GroupVersionResource, r ledger.Hold, onExpiry func()) *inflight.Write {
	w := &inflight.Write{Resource: resource, ID: r.ID, Base: r.Base, Cost: r.Cost(), OnEnd: func(state inflight.State) {
		if state == inflight.Expired && onExpiry != nil {
			onExpiry()
		}
		tx.Ledger.Cancel(r)
	}}
	if !tx.Ledger.Holds(r) {
		tx.Writes.End(w, inflight.Observed) // the watch is past the write's base already, so the write will conflict
	}
	return w
}

// Expect puts a write that has just been admitted into the table of writes in flight.
func (tx *Tx) Expect(w *inflight.Write) { tx.Writes.Admit(w, tx.engine.WriteTimeout) }

// RulesChanged has the admission configuration brought up to date soon.
func (tx *Tx) RulesChanged() { tx.engine.RulesOutdated.Fire() }

// Rules returns what the admission configuration should be now.
func (tx *Tx) Rules() contract.Rules {
	rules := contract.Rules{GatedNamespaces: tx.Settings().GatedNamespaces}
	for _, writes := range tx.Writes.Specs() {
		for _, w := range writes {
			w.Spec.Needs.AddTo(&rules)
		}
	}
	for _, h := range tx.engine.handlers {
		if h.AddRules != nil {
			h.AddRules(tx, &rules)
		}
	}
	slices.SortFunc(rules.Counted, func(a, b schema.GroupResource) int { return cmp.Compare(a.String(), b.String()) })
	slices.Sort(rules.Bindings)
	rules.Counted, rules.Bindings = slices.Compact(rules.Counted), slices.Compact(rules.Bindings)
	return rules
}

// RulesInForce tells the parts that the API servers go by some rules.
func (tx *Tx) RulesInForce(rules contract.Rules) {
	for _, h := range tx.engine.handlers {
		if h.RulesInForce != nil {
			h.RulesInForce(tx, rules)
		}
	}
}
