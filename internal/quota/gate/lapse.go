package gate

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const lapseWorkers = 8

// An expectation is a write that the gate waits to see on a watch. Its functions run under the lock.
type expectation struct {
	resource schema.GroupVersionResource
	id       ledger.ID
	base     ledger.Version
	// cost is set for the write of a reservation.
	cost ledger.Cost
	// pending reports whether the write is still unseen, and lapse gives up on it.
	pending func() bool
	lapse   func()
	// announced is set for a write of terms, which takes no room.
	announced *announcement
	due       time.Time
}

// expect checks on a write once it can no longer land.
func (g *Gate) expect(e *expectation, within time.Duration) {
	e.due = time.Now().Add(within)
	g.expected.Store(e, nil)
	g.lapsing.AddAfter(e, within)
}

// awaitWrite calls lapse, under the lock, if the write of a reservation never lands.
func (g *Gate) awaitWrite(resource schema.GroupVersionResource, r ledger.Reservation, lapse func()) {
	g.expect(g.writeOf(resource, r, lapse), g.options.Lapse)
}

func (g *Gate) writeOf(resource schema.GroupVersionResource, r ledger.Reservation, lapse func()) *expectation {
	return &expectation{resource: resource, id: r.ID, base: r.Base, cost: r.Cost(), lapse: lapse, pending: func() bool {
		if resource != podResource && g.counters[resource.GroupResource()] == nil {
			g.ledger.Cancel(r) // no watch is left to show it
		}
		return g.ledger.Outstanding(r)
	}}
}

// checkLapse gives up on a write that can no longer land and has not. It asks the API server, because
// silence on the watch may only mean that the watch is behind.
func (g *Gate) checkLapse(ctx context.Context, e *expectation) {
	var pending bool
	if g.update(func() { pending = e.pending() }); !pending {
		g.expected.Delete(e)
		return
	}
	switch stored, err := g.store.version(ctx, e.resource, e.id.Namespace, e.id.Name); {
	case err != nil:
		klog.ErrorS(err, "Cannot tell whether a write landed, and will ask again", "resource", e.id.Resource, "object", klog.KRef(e.id.Namespace, e.id.Name))
		g.lapsing.AddAfter(e, patience)
	case stored.Follows(e.base):
		g.lapsing.AddAfter(e, patience)
	default:
		g.update(e.lapse)
		g.expected.Delete(e)
	}
}
