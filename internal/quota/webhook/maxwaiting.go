package webhook

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/services"
	"github.com/berth-dev/berth/internal/quota/specs"
)

const (
	// DefaultMaxWaiting is the most pods that wait in a namespace, unless a quota says otherwise.
	DefaultMaxWaiting = 25_000
	// waitingMargin is how close to its limit a namespace must be for its creates to be checked. That is more pods than
	// can be created while the API servers take up the rule.
	waitingMargin = 5_000
)

// A waitingLimit is the most pods that may wait in a namespace, and the quota that says so, if one does.
type waitingLimit struct {
	most  int
	quota ledger.QuotaID
}

// maxWaiting bounds the queue of each namespace. The create of a gated pod calls its webhook only where the limit is near.
type maxWaiting struct {
	engine  *engine.Engine
	creates *creates
	kept    *services.KeptRoom

	// limits has the limits that quotas set, by namespace, and near the namespaces that are near theirs.
	limits map[string]waitingLimit
	near   sets.Set[string]
	// otherGates counts the pods that have another gate beside Berth's. They will wait once that is removed, and cannot
	// be refused then.
	otherGates map[string]int
}

// AddMaxWaiting adds the webhook that bounds the queues to a manager.
func AddMaxWaiting(m *manager.Manager, gating *Gating, kept *services.KeptRoom) {
	w := &maxWaiting{
		engine: m.Engine, creates: gating.creates, kept: kept,
		limits: map[string]waitingLimit{}, near: sets.New[string](), otherGates: map[string]int{},
	}
	m.AddWebhook(contract.PathWaiting, w.validate)
	m.Engine.AddHandlers(engine.Handlers{
		PodChanged: func(_ *engine.Tx, p *price.Pod, old *price.Record) {
			w.countOtherGates(old, -1)
			w.countOtherGates(p.Record, 1)
		},
		PodDeleted:  func(_ *engine.Tx, p *price.Pod) { w.countOtherGates(p.Record, -1) },
		PodsUpdated: w.checkNear, NamespaceChanged: w.readLimit, NamespaceDeleted: w.readLimit,
		AddRules: func(_ *engine.Tx, rules *contract.Rules) { rules.NearMaxWaiting = slices.Sorted(maps.Keys(w.near)) },
	})
}

func (w *maxWaiting) countOtherGates(r *price.Record, delta int) {
	if r == nil || !r.OtherGates {
		return
	}
	w.otherGates[r.Namespace] += delta
	if w.otherGates[r.Namespace] == 0 {
		delete(w.otherGates, r.Namespace)
	}
}

func (w *maxWaiting) waitingIn(tx *engine.Tx, namespace string) int {
	return tx.Ledger.Waiting(namespace) + w.otherGates[namespace]
}

func (w *maxWaiting) limitIn(namespace string) waitingLimit {
	if limit, set := w.limits[namespace]; set {
		return limit
	}
	return waitingLimit{most: DefaultMaxWaiting}
}

// readLimit reads the limit of a namespace from the quotas that apply there.
func (w *maxWaiting) readLimit(tx *engine.Tx, namespace string) {
	delete(w.limits, namespace)
	for _, id := range tx.Ledger.QuotasIn(namespace) {
		var quota metav1.Object
		if id.IsCluster() {
			quota = tx.Quotas.ClusterQuota(id.Name).Object
		} else {
			quota = tx.Quotas.Quota(id)
		}
		most, set := specs.MaxWaiting(quota)
		if lowest, found := w.limits[namespace]; set && (!found || most < lowest.most) {
			w.limits[namespace] = waitingLimit{most, id}
		}
	}
	w.checkNear(tx, namespace)
}

// checkNear has the creates of a namespace checked from when it comes near its limit until it is well below.
func (w *maxWaiting) checkNear(tx *engine.Tx, namespace string) {
	left, wasNear := w.limitIn(namespace).most-w.waitingIn(tx, namespace), w.near.Has(namespace)
	switch {
	case !wasNear && left <= waitingMargin:
		w.near.Insert(namespace)
	case wasNear && left > 2*waitingMargin:
		w.near.Delete(namespace)
	default:
		return
	}
	tx.RulesChanged()
}

// validate refuses a new pod that has the gate if too many wait in its namespace already.
func (w *maxWaiting) validate(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := admit.Decode(request.Object.Raw, pod); err != nil {
		return admit.BadRequest(err)
	}
	_ = w.engine.CatchUpOnSpecs(ctx, request.Namespace, gatingPatience) // the limit may just have been raised; else the last one seen stands
	r, response := w.engine.NewDraft(pod).Record, admission.Allowed("")
	w.engine.Update(func(tx *engine.Tx) {
		limit, waiting := w.limitIn(r.Namespace), w.waitingIn(tx, r.Namespace)
		if waiting < limit.most || w.kept.MayReplace(tx, r) || r.IsMigrationTarget() {
			return
		}
		c := w.creates.find(r.CreateKey, isGated)
		if tx.Pods.HasOrdinaryPrice(r) && !r.OtherGates {
			if c != nil && c.hasRoom(tx) || !tx.Ledger.WouldWait(r.Object) {
				return
			}
		} else if waiting == limit.most {
			return // A pod whose price is not known yet may well fit. Taking one more than the limit lets it try.
		}
		w.creates.end(tx, c)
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
