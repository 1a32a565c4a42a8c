package engine

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// HandOver takes over the last leader's writes in flight, and lists this leader's for the next.
//
// For a plain pod, the new leader holds the exact room. For any other write it does not know the cost, so it pauses the
// quotas that the write could use, until the write is observed or has expired.
type HandOver struct {
	tx *Tx
	// deferred has, by namespace, the room of the releases that were decided during such a pause.
	deferred map[string][]ledger.Hold
}

func newHandOver(tx *Tx) *HandOver {
	return &HandOver{tx: tx, deferred: map[string][]ledger.Hold{}}
}

// Inherit takes what Retire returned to the last leader. Call it before any watch starts.
func (h *HandOver) Inherit(writes []contract.InFlightWrite) {
	tx := h.tx
	for _, w := range writes {
		resource, within := schema.GroupVersionResource(w.Resource), w.Within.Duration
		id, base := ledger.ID{Resource: w.Entry, Namespace: w.Namespace, Name: w.Name}, ledger.Version{UID: w.UID, Revision: w.Revision}
		switch {
		case w.Spec:
			needs := inflight.Needs{Claims: w.Claims}
			for _, counted := range w.Counts {
				needs.Counted = append(needs.Counted, schema.ParseGroupResource(counted))
			}
			tx.Writes.Admit(tx.SpecWrites.newWrite(resource, id, base, inflight.Spec{Needs: needs}), within)
		case w.Binding:
			h.inheritBinding(id, base, time.Now().Add(within))
		case len(w.Price) > 0:
			room := tx.Ledger.Assume(id, base, ledger.Cost{Price: ledger.Price(w.Price), Scope: w.Scope.Scope()})
			tx.Writes.Admit(tx.NewWrite(resource, room, nil), within)
		default:
			tx.Writes.Inherit(&inflight.Write{Resource: resource, ID: id, Base: base}, within)
		}
	}
}

// inheritBinding keeps a binding in flight until its pod has a node or is gone, however else the pod changes.
func (h *HandOver) inheritBinding(id ledger.ID, base ledger.Version, deadline time.Time) {
	h.tx.Writes.Inherit(&inflight.Write{Resource: contract.Pods, ID: id, Base: base, Binding: true, OnEnd: func(state inflight.State) {
		if p := h.tx.Pods.Get(id); state == inflight.Observed && p != nil && p.Object.Version.UID == base.UID && !p.Bound {
			h.inheritBinding(id, p.Object.Version, deadline)
		}
	}}, max(time.Until(deadline), 0))
}

// dropWritesToMissingPods ends the last leader's updates of pods that the first list does not have. Those pods are
// gone, and no watch event will say so.
func (h *HandOver) dropWritesToMissingPods() {
	for _, w := range h.tx.Writes.List() {
		if w.Resource != contract.Pods || w.Base.Revision == 0 {
			continue
		}
		if p := h.tx.Pods.Get(w.ID); p == nil || p.Object.Version.UID != w.Base.UID {
			h.tx.Writes.End(w, inflight.Observed)
		}
	}
}

// Pauses reports whether a write of the last leader may yet take an unknown amount of a quota that applies in a namespace.
func (h *HandOver) Pauses(namespace string) bool {
	if !h.tx.Writes.HasInherited() {
		h.tx.engine.handedOver.Store(len(h.deferred) == 0)
		return false
	}
	for id := range h.tx.Writes.InheritedIDs() {
		if h.tx.Ledger.UnderSameQuota(namespace, id.Namespace) {
			return true
		}
	}
	return false
}

// Defer reports whether a release must not be sent, and keeps its room until Resume if so. That is the case during a
// pause, and also behind another deferred release, whose claim this pod may have found paid for.
func (h *HandOver) Defer(room ledger.Hold) bool {
	namespace := room.ID.Namespace
	if len(h.deferred[namespace]) == 0 && !h.Pauses(namespace) {
		return false
	}
	h.deferred[namespace] = append(h.deferred[namespace], room)
	return true
}

// Resume reports whether a namespace's pause is over, and then has its deferred releases decided again. They go back
// into the queue together, or pods that use one claim would each find it paid for by another.
func (h *HandOver) Resume(namespace string) bool {
	if h.Pauses(namespace) {
		return false
	}
	for _, room := range h.deferred[namespace] {
		h.tx.Ledger.Cancel(room)
	}
	delete(h.deferred, namespace)
	return true
}

// Retire stops releases for good and waits, until the context ends, for the writes in flight. It returns those that may
// still be stored. The caller must have stopped using the answers of the webhooks.
func (e *Engine) Retire(ctx context.Context) (left []contract.InFlightWrite) {
	_ = e.Await(ctx, func(tx *Tx) bool { // it tries at least once, and what is left is the result
		tx.phase = max(tx.phase, Retired)
		left = tx.HandOver.list()
		return len(left) == 0
	})
	return left
}

func (h *HandOver) list() (list []contract.InFlightWrite) {
	for _, w := range h.tx.Writes.List() {
		// Nothing counts a resource that is not watched, except that this leader may not have begun to.
		if h.tx.Writes.Watched(w) || w.State() == inflight.Inherited && !time.Now().After(w.Deadline()) {
			list = append(list, h.describe(w))
		}
	}
	return list
}

func (h *HandOver) describe(w *inflight.Write) contract.InFlightWrite {
	described := contract.InFlightWrite{
		Resource: metav1.GroupVersionResource(w.Resource), Entry: w.ID.Resource, Namespace: w.ID.Namespace, Name: w.ID.Name,
		UID: w.Base.UID, Revision: w.Base.Revision, Binding: w.Binding, Within: metav1.Duration{Duration: max(time.Until(w.Deadline()), 0)},
	}
	if w.State() == inflight.Sending {
		described.Within.Duration = h.tx.engine.WriteTimeout
	}
	if w.Spec != nil {
		described.Spec, described.Claims = true, w.Spec.Needs.Claims
		for _, resource := range w.Spec.Needs.Counted {
			described.Counts = append(described.Counts, resource.String())
		}
	}
	cost, p := w.Cost, h.tx.Pods.Get(w.ID)
	if cost.Scope.Pod && cost.Instance == "" && len(cost.Claims) == 0 && (p == nil || h.tx.Pods.HasOrdinaryPrice(p.Record)) {
		described.Price, described.Scope = charge.List(cost.Price), charge.PodScopeOf(cost.Scope)
	}
	return described
}
