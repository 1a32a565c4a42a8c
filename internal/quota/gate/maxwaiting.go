package gate

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/terms"
)

const (
	// DefaultMaxWaiting is the most pods that wait in a namespace, unless a quota says otherwise.
	DefaultMaxWaiting = 25_000
	// waitingMargin is how close to its limit a namespace must be for its creates to be checked. That is
	// more pods than can be created while the API servers take up the rule.
	waitingMargin = 5_000
)

// A waitingLimit is the most pods that may wait in a namespace, and the quota that says so, if one does.
type waitingLimit struct {
	most  int
	quota ledger.QuotaID
}

// waitingLimits bounds the queue of each namespace. The create of a gated pod calls a validating webhook for
// that only where the limit is near.
type waitingLimits struct {
	// set has the limits that quotas set, by namespace.
	set map[string]waitingLimit
	// checked has the namespaces that are near their limit.
	checked map[string]struct{}
	// otherGates counts the pods that have another gate beside Berth's. They will wait once that is removed,
	// and cannot be refused then.
	otherGates map[string]int
}

func (w *waitingLimits) countOtherGates(r *record, delta int) {
	if r == nil || !r.otherGates {
		return
	}
	w.otherGates[r.Namespace] += delta
	if w.otherGates[r.Namespace] == 0 {
		delete(w.otherGates, r.Namespace)
	}
}

func (g *Gate) waitingIn(namespace string) int {
	return g.ledger.Waiting(namespace) + g.waitingLimits.otherGates[namespace]
}

func (w *waitingLimits) of(namespace string) waitingLimit {
	if limit, set := w.set[namespace]; set {
		return limit
	}
	return waitingLimit{most: DefaultMaxWaiting}
}

func (w *waitingLimits) namespaces() []string { return slices.Sorted(maps.Keys(w.checked)) }

// followWaitingLimit reads the limit of a namespace from the quotas that apply there.
func (g *Gate) followWaitingLimit(namespace string) {
	limits := g.waitingLimits.set
	delete(limits, namespace)
	for _, id := range g.ledger.QuotasIn(namespace) {
		var quota metav1.Object
		if id.IsCluster() {
			quota = g.clusterQuotas[id.Name].object
		} else {
			quota = g.quotas[id]
		}
		most, set := terms.MaxWaiting(quota)
		if lowest, found := limits[namespace]; set && (!found || most < lowest.most) {
			limits[namespace] = waitingLimit{most, id}
		}
	}
	g.followWaiting(namespace)
}

// followWaiting has the creates of a namespace checked from when it comes near its limit until it is well below.
func (g *Gate) followWaiting(namespace string) {
	w := &g.waitingLimits
	_, checked := w.checked[namespace]
	most, waiting := w.of(namespace).most, g.waitingIn(namespace)
	switch near := most-waiting <= waitingMargin; {
	case near && !checked:
		w.checked[namespace] = struct{}{}
	case checked && most-waiting > 2*waitingMargin:
		delete(w.checked, namespace)
	default:
		return
	}
	g.arming.want()
}

// admitWaiting refuses a new pod that has the gate if too many wait in its namespace already.
func (g *Gate) admitWaiting(ctx context.Context, request admission.Request) admission.Response {
	stored := &corev1.Pod{}
	if err := Decode(request.Object.Raw, stored); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	_ = g.catchUpOnTerms(ctx, request.Namespace, gatingPatience) // the limit may just have been raised; else the last one seen stands
	r, response := newPodRecord(stored), admission.Allowed("")
	g.update(func() {
		limit, waiting := g.waitingLimits.of(r.Namespace), g.waitingIn(r.Namespace)
		if waiting < limit.most || g.services.keeper.MayReplace(r.Namespace, r.object.Cost.Owner) || r.launcher != nil && r.launcher.Migration != "" {
			return
		}
		a := g.arrivals.find(r.origin, wasGated)
		// A pod whose price is not known yet may well fit. Taking one more than the limit lets it try.
		known := g.pricedAsOrdinary(r) && !r.otherGates
		if known && (a != nil && g.hasRoom(a) || !g.ledger.WouldWait(r.object)) || !known && waiting == limit.most {
			return
		}
		g.depart(a)
		response = admission.Denied(tooManyWait(r.Namespace, waiting, limit))
	})
	return response
}

// tooManyWait begins as native quota's refusals do, because programs look for those words.
func tooManyWait(namespace string, waiting int, limit waitingLimit) string {
	source := fmt.Sprintf("by default; the annotation %s on a quota sets another limit", aaq.MaxWaitingAnnotation)
	if limit.quota.Name != "" {
		source = fmt.Sprintf("by the annotation %s on %s", aaq.MaxWaitingAnnotation, explain.QuotaName(limit.quota))
	}
	return fmt.Sprintf("exceeded quota: too many pods wait in namespace %s: %d do, and at most %d may, %s", namespace, waiting, limit.most, source)
}
