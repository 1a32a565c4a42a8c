package webhook

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/admit"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price/launcher"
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

// MaxWaiting bounds the queue of each namespace. The create of a gated pod calls its webhook only where the limit is near.
type MaxWaiting struct {
	engine    *engine.Engine
	creates   *creates
	kept      *services.KeptRoom
	gangs     *gang.Tracker
	launchers *launcher.Source

	// limits has the limits that quotas set, by namespace, and near the namespaces that are near theirs.
	limits map[string]waitingLimit
	near   sets.Set[string]
}

// NewMaxWaiting adds the webhook that bounds the queues to a manager.
func NewMaxWaiting(m *manager.Manager, gating *Gating, kept *services.KeptRoom, gangs *gang.Tracker, launchers *launcher.Source) *MaxWaiting {
	w := &MaxWaiting{
		engine: m.Engine, creates: gating.creates, kept: kept, gangs: gangs, launchers: launchers,
		limits: map[string]waitingLimit{}, near: sets.New[string](),
	}
	m.AddWebhook(contract.PathWaiting, w.validate)
	m.Engine.AddHandlers(engine.Handlers{
		PodsUpdated: w.checkNear, NamespaceChanged: w.readLimit, NamespaceDeleted: w.readLimit,
		AddRules: func(_ *engine.Tx, rules *contract.Rules) { rules.NearMaxWaiting = slices.Sorted(maps.Keys(w.near)) },
	})
	return w
}

// waitingIn counts the pods with other gates too. They will wait once those are removed, and cannot be refused then.
func (w *MaxWaiting) waitingIn(tx *engine.Tx, namespace string) int {
	return tx.Ledger.Waiting(namespace) + len(tx.Pods.WithOtherGates(namespace))
}

func (w *MaxWaiting) limitIn(namespace string) waitingLimit {
	if limit, set := w.limits[namespace]; set {
		return limit
	}
	return waitingLimit{most: DefaultMaxWaiting}
}

// readLimit reads the limit of a namespace from the quotas that apply there.
func (w *MaxWaiting) readLimit(tx *engine.Tx, namespace string) {
	delete(w.limits, namespace)
	for id, quota := range tx.Quotas.In(namespace) {
		most, set := specs.MaxWaiting(quota)
		if lowest, found := w.limits[namespace]; set && (!found || most < lowest.most) {
			w.limits[namespace] = waitingLimit{most, id}
		}
	}
	w.checkNear(tx, namespace)
}

// checkNear has the creates of a namespace checked from when it comes near its limit until it is well below.
func (w *MaxWaiting) checkNear(tx *engine.Tx, namespace string) {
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
func (w *MaxWaiting) validate(ctx context.Context, request admission.Request) admission.Response {
	pod := &corev1.Pod{}
	if err := admit.Decode(request.Object.Raw, pod); err != nil {
		return admit.BadRequest(err)
	}
	_ = w.engine.CatchUpOnSpecs(ctx, request.Namespace, gatingPatience) // the limit may just have been raised; else the last one seen stands
	r, response := w.engine.NewDraft(pod).Record, admission.Allowed("")
	w.engine.Update(func(tx *engine.Tx) {
		limit, waiting := w.limitIn(r.Namespace), w.waitingIn(tx, r.Namespace)
		if waiting < limit.most || w.kept.MayReplace(tx, r) || w.launchers.IsFree(tx, r) {
			return
		}
		if waiting-limit.most < framework.MaxSize && w.gangs.Completes(tx, r) {
			return
		}
		c := w.creates.find(r.CreateKey, isGated)
		if tx.Pods.HasOrdinaryPrice(r) && r.OtherGates == "" {
			if c != nil && c.hasRoom(tx) || tx.Ledger.Preview(r.Object).Kind == ledger.Unjudged {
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

// Refusal returns the message with which one more pod that has to wait in a namespace would be refused, or nothing.
func (w *MaxWaiting) Refusal(tx *engine.Tx, namespace string) string {
	if limit, waiting := w.limitIn(namespace), w.waitingIn(tx, namespace); waiting >= limit.most {
		return tooManyWait(namespace, waiting, limit)
	}
	return ""
}

// tooManyWait begins as native quota's refusals do, because programs look for those words.
func tooManyWait(namespace string, waiting int, limit waitingLimit) string {
	source := fmt.Sprintf("by default; the annotation %s on a quota sets another limit", aaq.MaxWaitingAnnotation)
	if limit.quota.Name != "" {
		source = fmt.Sprintf("by the annotation %s on %s", aaq.MaxWaitingAnnotation, explain.QuotaName(limit.quota))
	}
	return fmt.Sprintf("exceeded quota: too many pods wait in namespace %s: %d do, and at most %d may, %s", namespace, waiting, limit.most, source)
}
