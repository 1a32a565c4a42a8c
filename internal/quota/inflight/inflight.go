// Package inflight is the table of writes that Berth has let through and has not seen on a watch yet.
//
// Such a write may be stored at any moment, or never. Until that is known it must be counted as if it were stored, and
// a leader that resigns must tell the next one of it. A write goes through these states:
//
//	Sending ──▶ Admitted ──▶ Observed, Expired or Cancelled
//	            Inherited ─▶ Observed, Expired or Cancelled
//
// A release starts as Sending, and can also be observed or cancelled in that state. Any other write starts as Admitted
// or Inherited. The table is not safe for concurrent use, and is reached through an engine.Tx.
package inflight

import (
	"iter"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// State says how far a write has come.
type State int

// The states of a write. It is in flight in the first three.
const (
	// Sending is a release whose patch is on its way, or will be sent again. It has no deadline yet.
	Sending State = iota
	// Admitted is a write that the API server may store until its deadline.
	Admitted
	// Inherited is a write that the last leader admitted, and whose cost this leader does not know.
	Inherited
	// Observed is a write whose object a watch has shown to be changed or gone. The write was stored, or cannot be.
	Observed
	// Expired is a write that was not stored by its deadline.
	Expired
	// Cancelled is a write that was given up before that, or whose resource is no longer watched.
	Cancelled
)

// A Write is one row of the table.
type Write struct {
	Resource schema.GroupVersionResource
	ID       ledger.ID
	// Base is the version of the object that the write replaces.
	Base ledger.Version
	// Cost is what the object will hold, if that is all that the write changes.
	Cost ledger.Cost
	// Spec is set for a write to a quota, a namespace or the AAQ object, which takes no room.
	Spec *Spec
	// Binding is set for the binding of a pod. Unlike an update, it can still be stored after the pod has changed.
	Binding bool
	// OnEnd, if set, is called when the write is no longer in flight.
	OnEnd func(State)

	state    State
	deadline time.Time
}

// Spec describes a write to a quota, a namespace or the AAQ object.
type Spec struct {
	// Object is what the write would store. It is nil if the last leader admitted the write.
	Object metav1.Object
	Needs  Needs
}

// Needs says which writes a quota must see at admission, beside those to pods.
type Needs struct {
	// Counted has the resources that a cluster quota counts.
	Counted []schema.GroupResource
	// Claims is set if the quota limits DRA devices.
	Claims bool
	// Bindings has the namespaces of a quota with a nodeSelector.
	Bindings []string
}

// Any reports whether a quota needs more than the writes to pods.
func (n Needs) Any() bool { return len(n.Counted) > 0 || n.Claims || len(n.Bindings) > 0 }

// AddTo makes some rules send these writes to admission.
func (n Needs) AddTo(rules *contract.Rules) {
	rules.Counted, rules.Claims = append(rules.Counted, n.Counted...), rules.Claims || n.Claims
	rules.Bindings = append(rules.Bindings, n.Bindings...)
}

// State returns how far the write has come.
func (w *Write) State() State { return w.state }

// InFlight reports whether the write may still be stored unseen.
func (w *Write) InFlight() bool { return w.state < Observed }

// Deadline returns the time after which the API server no longer works on the write. It is zero while Sending.
func (w *Write) Deadline() time.Time { return w.deadline }

// A Table has the writes in flight. Make one with NewTable.
type Table struct {
	// all has every write, and specs and inherited those of their kind. The lists are oldest first.
	all, specs, inherited index
	watches               map[string]int
	onDeadline            func(*Write, time.Duration)
}

// NewTable returns an empty table. It calls onDeadline with each write that gets a deadline, and the time until then.
// The caller must then find out whether the write was stored, and End it if not.
func NewTable(onDeadline func(*Write, time.Duration)) *Table {
	return &Table{all: index{}, specs: index{}, inherited: index{}, watches: map[string]int{}, onDeadline: onDeadline}
}

// Send adds a release that is about to be sent.
func (t *Table) Send(w *Write) { t.all.add(w) }

// Admit adds a write that the API server may work on for the given time, or gives one that was Sending its deadline.
func (t *Table) Admit(w *Write, within time.Duration) {
	if !w.InFlight() {
		return // a watch has been quicker than the answer to a release
	}
	w.state = Admitted
	t.all.add(w)
	if w.Spec != nil {
		t.specs.add(w)
	}
	t.setDeadline(w, within)
}

// Inherit adds a write of the last leader whose cost is not known.
func (t *Table) Inherit(w *Write, within time.Duration) {
	w.state = Inherited
	t.all.add(w)
	t.inherited.add(w)
	t.setDeadline(w, within)
}

func (t *Table) setDeadline(w *Write, within time.Duration) {
	w.deadline = time.Now().Add(within)
	t.onDeadline(w, within)
}

// End takes a write out of the table, if it is still in flight. The state is one of the last three.
func (t *Table) End(w *Write, state State) {
	if !w.InFlight() {
		return
	}
	w.state = state
	t.all.remove(w)
	t.specs.remove(w)
	t.inherited.remove(w)
	if w.OnEnd != nil {
		w.OnEnd(state)
	}
}

// Observe ends the writes that replace an earlier version of an object than the one that a watch shows.
func (t *Table) Observe(id ledger.ID, version ledger.Version) {
	for _, w := range slices.Clone(t.all[id]) {
		if version.Follows(w.Base) {
			t.End(w, Observed)
		}
	}
}

// ObserveDeletion ends the writes to an object that a watch shows to be gone.
func (t *Table) ObserveDeletion(id ledger.ID, uid string) {
	for _, w := range slices.Clone(t.all[id]) {
		if w.Base.UID == uid {
			t.End(w, Observed)
		}
	}
}

// AddWatch says that a watch reports to Observe the objects with this resource in their ID.
func (t *Table) AddWatch(resource string) { t.watches[resource]++ }

// RemoveWatch undoes one call of AddWatch.
func (t *Table) RemoveWatch(resource string) {
	t.watches[resource]--
	if t.watches[resource] == 0 {
		delete(t.watches, resource)
	}
}

// Watched reports whether any watch would show a write.
func (t *Table) Watched(w *Write) bool { return t.watches[w.ID.Resource] > 0 }

// Of returns the writes to one object, oldest first. The caller must not change the list.
func (t *Table) Of(id ledger.ID) []*Write { return t.all[id] }

// List returns a copy of all the writes, in no order.
func (t *Table) List() []*Write { return slices.Concat(slices.Collect(maps.Values(t.all))...) }

// Specs yields each quota, namespace or AAQ object that is being written, with its writes.
func (t *Table) Specs() iter.Seq2[ledger.ID, []*Write] { return maps.All(t.specs) }

// InheritedIDs yields each object that has an Inherited write.
func (t *Table) InheritedIDs() iter.Seq[ledger.ID] { return maps.Keys(t.inherited) }

// HasInherited reports whether any write is Inherited.
func (t *Table) HasInherited() bool { return len(t.inherited) > 0 }

type index map[ledger.ID][]*Write

func (x index) add(w *Write) {
	if !slices.Contains(x[w.ID], w) {
		x[w.ID] = append(x[w.ID], w)
	}
}

func (x index) remove(w *Write) {
	i := slices.Index(x[w.ID], w)
	switch {
	case i < 0:
	case len(x[w.ID]) == 1:
		delete(x, w.ID)
	default:
		x[w.ID] = slices.Delete(x[w.ID], i, i+1)
	}
}
