// Package admit takes room for the writes that cannot wait behind the gate, such as a resize, a claim or a pod that
// names its node. The webhooks of pods and of the sources of prices share it.
//
// Such a write holds its room from its admission on, though it may still fail. So that failing writes starve nobody, a
// write gives way to a pod that only writes in flight hold back, and to a write that a neighbour was refused.
package admit

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/native"
)

// A Write is a create or an update that needs room now.
type Write struct {
	Resource schema.GroupVersionResource
	// Object has the cost after the write, and the version before it.
	Object ledger.Object
	DryRun bool
}

// An Admitter decides on such writes. Make one with New.
type Admitter struct {
	// Native foresees the refusals of the cluster's own ResourceQuotas.
	Native   *native.Quotas
	failures *failures
}

// New returns the Admitter of a manager's engine.
func New(m *manager.Manager, nativeQuotas *native.Quotas) *Admitter {
	a := &Admitter{Native: nativeQuotas, failures: newFailures()}
	m.Engine.AddHandlers(engine.Handlers{NamespaceDeleted: a.failures.forgetNamespace})
	return a
}

// Admit takes room for a write, or returns the reason why it does not fit or must give way.
func (a *Admitter) Admit(tx *engine.Tx, w Write) *ledger.Reason {
	id, base := w.Object.ID, w.Object.Version
	// Neither a write that is bound to conflict nor one that a replica asks about again takes more room.
	takesNoRoom := tx.Ledger.Observed(id).Follows(base) || base.Revision == 0 && tx.Ledger.HasHold(id, base)
	if !takesNoRoom {
		if denial := a.Check(tx, w); denial != nil {
			return denial
		}
	}
	return a.Take(tx, w)
}

// Check is the first half of Admit. It takes no room.
func (a *Admitter) Check(tx *engine.Tx, w Write) *ledger.Reason {
	denial := tx.Ledger.Check(w.Object.ID, w.Object.Version, w.Object.Cost)
	switch {
	case w.DryRun:
		return denial
	case denial != nil:
		a.failures.refused(w.Object.ID.Namespace, denial)
		return denial
	default:
		return a.GivesWay(tx, w.Object)
	}
}

// GivesWay returns the reason why a write must not take room now, even if it fits, or nil.
func (a *Admitter) GivesWay(tx *engine.Tx, object ledger.Object) *ledger.Reason {
	return cmp.Or(a.failures.check(tx, object), tx.Ledger.Yields(object.ID, object.Version, object.Cost))
}

// Take is the second half of Admit: it takes room for a write if that fits, and enters the write as in flight.
func (a *Admitter) Take(tx *engine.Tx, w Write) *ledger.Reason {
	if w.DryRun {
		return tx.Ledger.Check(w.Object.ID, w.Object.Version, w.Object.Cost)
	}
	room, denial := tx.Ledger.TakeRoom(w.Object.ID, w.Object.Version, w.Object.Cost)
	if denial == nil {
		a.Admitted(tx, room)
		tx.Expect(tx.NewWrite(w.Resource, room, func() { a.Expired(tx, room) }))
	}
	return denial
}

// Admitted is for a caller that takes room in the ledger by itself, in place of Take. It must also call Expired, before
// it gives the room back, if the write is never stored.
func (a *Admitter) Admitted(tx *engine.Tx, room ledger.Hold) { a.failures.admitted(tx, room) }

// Expired notes that a write has failed. See Admitted.
func (a *Admitter) Expired(tx *engine.Tx, room ledger.Hold) { a.failures.expired(tx, room) }
