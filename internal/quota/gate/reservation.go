package gate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	// patience is how long an admission request may wait for the watches. The API server waits 10s.
	patience = 5 * time.Second
	// changePatience is shorter, because the change is admitted when it runs out.
	changePatience = 2 * time.Second
)

var podResource = corev1.SchemeGroupVersion.WithResource(charge.Pods)

// A write is a create or an update that cannot wait behind the gate.
type write struct {
	resource schema.GroupVersionResource
	// object has the cost after the write, and the version before it.
	object ledger.Object
	dryRun bool
}

// reserve takes room for a write, or returns the reason why there is none. The caller must catchUp first.
func (g *Gate) reserve(ctx context.Context, w write) (denial *ledger.Reason, err error) {
	id := w.object.ID
	err = g.await(ctx, func() bool {
		if g.namespaces[id.Namespace] == nil || g.stillCounting(w.resource.GroupResource(), id.Namespace) {
			return false
		}
		denial = g.takeInTurn(w)
		return final(denial)
	})
	if err != nil && denial == nil {
		return nil, fmt.Errorf("%s in namespace %s are still being counted; try again: %w", id.Resource, id.Namespace, err)
	}
	return denial, nil
}

// takeInTurn is one attempt of reserve.
func (g *Gate) takeInTurn(w write) *ledger.Reason {
	id, base := w.object.ID, w.object.Version
	// Neither a write that is bound to conflict nor one that a replica asks about again takes more room.
	if g.ledger.Observed(id).Follows(base) || base.Revision == 0 && g.ledger.Reserved(id, base) {
		return g.take(w)
	}
	if denial := g.checkInTurn(w.object, w.dryRun); denial != nil {
		return denial
	}
	return g.take(w)
}

// checkInTurn returns the reason why a write does not fit or must give way, or nil.
func (g *Gate) checkInTurn(object ledger.Object, dryRun bool) *ledger.Reason {
	denial := g.ledger.Check(object.ID, object.Version, object.Cost)
	switch {
	case dryRun:
		return denial
	case denial != nil:
		g.failures.refuse(object.ID.Namespace, denial)
		return denial
	default:
		return g.givesWay(object)
	}
}

// givesWay returns the reason why a write that may fail must not take room now, even if it fits, or nil.
func (g *Gate) givesWay(object ledger.Object) *ledger.Reason {
	return cmp.Or(g.failures.check(object), g.ledger.Yields(object.ID, object.Version, object.Cost))
}

// take reserves room for a write if it fits.
func (g *Gate) take(w write) *ledger.Reason {
	if w.dryRun {
		return g.ledger.Check(w.object.ID, w.object.Version, w.object.Cost)
	}
	reservation, denial := g.ledger.Reserve(w.object.ID, w.object.Version, w.object.Cost)
	if denial == nil {
		g.failures.admit(reservation)
		g.awaitWrite(w.resource, reservation, func() {
			g.failures.lapse(reservation)
			g.ledger.Cancel(reservation)
		})
	}
	return denial
}

// final reports whether to answer with a denial, or its absence, at once. Most doubts last for one call
// to a sidecar, and most writes in flight land within milliseconds.
func final(denial *ledger.Reason) bool {
	return denial == nil || denial.Kind != ledger.Unpriced && denial.Kind != ledger.Yielding
}
