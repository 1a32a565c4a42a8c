package inspect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A pricedPlan is a plan with what one of its pods would cost.
type pricedPlan struct {
	plan
	// devices may be nil.
	devices *diagnosis.Result
	// unenforced, if set, says why no quota applies. The rest is then not set.
	unenforced      string
	object          ledger.Object
	underGuarantees bool
	// unknown and withheld are those of addClaims.
	unknown, withheld device.Unknown
}

// pricePlan prices the pod's devices here and does not leave them to the leader, since the file may add classes and slices
// of its own, and since the price would tell a caller about devices that its rights do not show.
func (c *Cluster) pricePlan(ctx context.Context, view *deviceView, plan plan) (*pricedPlan, error) {
	devices, err := view.diagnose(ctx, plan.pod)
	if err != nil {
		return nil, err
	}
	priced := &pricedPlan{plan: plan, devices: devices}
	quotas, err := c.listQuotas(ctx, plan.pod.Namespace)
	switch {
	case errors.Is(err, errNotInstalled):
		priced.unenforced = "Berth is not installed on this cluster"
	case err != nil:
		return nil, err
	case !quotas.enforced():
		priced.unenforced = "no quota is enforced in its namespace"
	default:
		priced.object, priced.underGuarantees = charge.Pod(plan.pod), quotas.haveGuarantees()
		priced.unknown, priced.withheld = view.addClaims(ctx, &priced.object.Cost, plan.pod, quotas.keys(), devices, plan.pods > 1 && plan.gangSize == 0)
	}
	return priced, context.Cause(ctx)
}

// addClaims adds a pod's claims to its cost, given the keys that its quotas limit. It returns what the leader could not
// price either, and what only the caller's rights leave open. several is set for one of several pods that are no gang.
func (v *deviceView) addClaims(
	ctx context.Context, cost *ledger.Cost, pod *corev1.Pod, keys []ledger.Key, devices *diagnosis.Result, several bool,
) (unknown, withheld device.Unknown) {
	if devices == nil {
		return unknown, withheld
	}
	catalog, allowed := v.catalog, v.allowedNodes(pod)
	for _, need := range devices.Claims {
		named := func(claim ledger.Claim) bool { return claim.Name == need.Claim }
		switch {
		case need.Object == nil && need.Problem == "":
			withheld.Add(need.Name, device.Unknown{Why: "your rights do not show it"})
		case need.Object == nil:
			unknown.Add(need.Name, device.Unknown{Why: need.Problem})
		case need.Object.Status.Allocation != nil: // it is counted already
		case need.Claim != "" && slices.ContainsFunc(cost.Claims, named): // the pod names it twice
		default:
			quote := catalog.Quote(ctx, device.ShapeOf(need.Object.Spec.Devices.Requests)).ForNodes(allowed)
			cost.Claims = append(cost.Claims, ledger.Claim{Name: need.Claim, Price: quote.Price})
			if catalog == nil {
				withheld.Add(need.Name, quote.Unknown)
				continue
			}
			unknown.Add(need.Name, quote.Unknown)
			if several {
				unknown.Add(need.Name, quote.Unmatched.Unknown(keys))
			}
			if len(quote.Price) > 0 {
				unknown.Add(need.Name, catalog.Undefined(keys))
			}
			if need.Name == device.ExtendedUse {
				cost.Price = cost.Price.Minus(catalog.Covered(device.WantsOf(pod), quote.Price))
			}
		}
	}
	return unknown, withheld
}

// question describes one pod of a plan to the leader, with some part of its price as not known.
func (p *pricedPlan) question(unknown device.Unknown) berth.NewPod {
	cost := p.object.Cost
	question := berth.NewPod{
		Priority: p.object.Priority, PriorityClassName: cost.Scope.PriorityClass, Requests: requestsOf(cost.Price),
		Unpriced: unknown.Why, UnpricedKeys: strings.Fields(string(unknown.Keys)),
		Service: cost.Lifetime.Service, LastsSeconds: cost.Lifetime.Lasts, Preemptible: p.notPreemptible == "",
		NodeSelector: p.pod.Spec.NodeSelector, Tolerations: p.pod.Spec.Tolerations,
	}
	if affinity := p.pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		question.NodeAffinity = affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	if lasts := p.deadline + charge.Grace(p.pod); p.deadline > 0 && (question.LastsSeconds == 0 || lasts < question.LastsSeconds) {
		question.LastsSeconds = lasts
	}
	for scope, matches := range map[corev1.ResourceQuotaScope]bool{
		corev1.ResourceQuotaScopeTerminating: cost.Scope.Terminating, corev1.ResourceQuotaScopeBestEffort: cost.Scope.BestEffort,
		corev1.ResourceQuotaScopeCrossNamespacePodAffinity: cost.Scope.CrossNamespaceAffinity,
	} {
		if matches {
			question.Scopes = append(question.Scopes, scope)
		}
	}
	slices.Sort(question.Scopes)
	for _, key := range cost.Unstated {
		question.Unstated = append(question.Unstated, string(key))
	}
	for _, claim := range cost.Claims {
		question.Claims = append(question.Claims, berth.NewPodClaim{Name: claim.Name, Requests: requestsOf(claim.Price)})
	}
	return question
}

func requestsOf(price ledger.Price) map[string]string {
	requests := map[string]string{}
	for _, part := range price {
		requests[string(part.Key)] = charge.Format(part.Key, part.Amount)
	}
	return requests
}

// keys returns what the quotas of one namespace limit, in order.
func (q quotaObjects) keys() (keys []ledger.Key) {
	for _, quota := range q.own {
		keys = slices.AppendSeq(keys, maps.Keys(charge.Amounts(quota.Spec.Hard)))
	}
	for _, view := range q.views {
		keys = slices.AppendSeq(keys, maps.Keys(charge.Amounts(view.Spec.Quota.Hard)))
	}
	slices.Sort(keys)
	return keys
}

// enforced reports whether there is a quota, and the namespace is gated.
func (q quotaObjects) enforced() bool {
	var conditions [][]metav1.Condition
	for _, quota := range q.own {
		conditions = append(conditions, quota.Status.Conditions)
	}
	for _, view := range q.views {
		conditions = append(conditions, view.Status.Conditions)
	}
	return slices.ContainsFunc(conditions, func(conditions []metav1.Condition) bool {
		condition := meta.FindStatusCondition(conditions, aaq.ConditionEnforced)
		return condition == nil || condition.Reason != aaq.ReasonNamespaceNotGated && condition.Reason != aaq.ReasonUninstalled
	})
}
