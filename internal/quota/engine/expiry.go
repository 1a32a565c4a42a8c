package engine

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/inflight"
)

const expiryWorkers = 8

// checkExpiry ends a write whose deadline has passed, unless it was stored. It asks the API server, because silence on
// the watch may only mean that the watch is behind.
func (e *Engine) checkExpiry(ctx context.Context, w *inflight.Write) {
	var inFlight bool
	e.Update(func(tx *Tx) {
		if !tx.Writes.Watched(w) {
			tx.Writes.End(w, inflight.Cancelled)
		}
		inFlight = w.InFlight()
	})
	if !inFlight {
		return
	}
	stored, err := e.API.Version(ctx, w.Resource, w.ID.Namespace, w.ID.Name)
	switch {
	case err != nil:
		klog.ErrorS(err, "Cannot tell whether a write landed, and will ask again", "resource", w.ID.Resource, "object", klog.KRef(w.ID.Namespace, w.ID.Name))
		e.Expiries.AddAfter(w, Patience)
	case stored.Follows(w.Base):
		e.Expiries.AddAfter(w, Patience)
	default:
		e.Update(func(tx *Tx) { tx.Writes.End(w, inflight.Expired) })
	}
}
