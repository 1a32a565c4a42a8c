package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// judgePlanned asks the leader whether a pod that does not exist would wait. The catalog and the diagnosis may be nil.
//
// The pod's devices are priced here and not by the leader, since the file may add classes and slices of its own, and
// since the price would tell a caller about devices that its rights do not show.
func (c *Cluster) judgePlanned(ctx context.Context, pod *corev1.Pod, catalog *device.Catalog, devices *diagnosis.Result) (Pod, error) {
	quotas, err := c.listQuotas(ctx, pod.Namespace)
	if errors.Is(err, errNotInstalled) {
		return newPod(pod, NotWaiting, "Berth is not installed on this cluster"), nil
	} else if err != nil {
		return Pod{}, err
	}
	if !quotas.enforced() {
		return newPod(pod, NotWaiting, "no quota is enforced in its namespace"), nil
	}

	object := charge.Pod(pod)
	unknown, withheld := addClaims(ctx, &object.Cost, pod, quotas.keys(), catalog, devices)
	verdict, err := c.askAboutNewPod(ctx, pod, object, unknown)
	if err == nil && verdict.Reason == ledger.Unjudged && withheld.Why != "" {
		// It fits as far as its price is known. Whether the rest matters depends on the keys of its quotas.
		var worst Pod
		if worst, err = c.askAboutNewPod(ctx, pod, object, withheld); worst.Reason == ledger.Unpriced {
			verdict.Reason, verdict.Message = Undecided, withheld.Why
		}
	}
	switch {
	case ctx.Err() != nil || apierrors.IsBadRequest(err):
		return Pod{}, cmp.Or(context.Cause(ctx), err)
	case err != nil:
		return newPod(pod, Undecided, whyNoAnswer(err)), nil
	case verdict.Reason == ledger.Unjudged:
		verdict.Reason, verdict.Message = NotWaiting, "it fits its quotas"
	}
	return verdict, nil
}

// addClaims adds a pod's claims to its cost, given the keys that its quotas limit. It returns what the leader could not
// price either, and what only the caller's rights leave open.
func addClaims(
	ctx context.Context, cost *ledger.Cost, pod *corev1.Pod, keys []ledger.Key, catalog *device.Catalog, devices *diagnosis.Result,
) (unknown, withheld device.Unknown) {
	if devices == nil {
		return unknown, withheld
	}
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
			quote := catalog.Quote(ctx, device.ShapeOf(need.Object.Spec.Devices.Requests))
			cost.Claims = append(cost.Claims, ledger.Claim{Name: need.Claim, Price: quote.Price})
			if catalog == nil {
				withheld.Add(need.Name, quote.Unknown)
				continue
			}
			unknown.Add(need.Name, quote.Unknown)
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

// askAboutNewPod returns the reason Unjudged for a pod that nothing would hold back.
func (c *Cluster) askAboutNewPod(ctx context.Context, pod *corev1.Pod, object ledger.Object, unknown device.Unknown) (Pod, error) {
	cost := object.Cost
	question := &berth.NewPod{
		Priority: object.Priority, PriorityClassName: cost.Scope.PriorityClass, Requests: requestsOf(cost.Price),
		Unpriced: unknown.Why, UnpricedKeys: strings.Fields(string(unknown.Keys)),
	}
	for scope, matches := range map[corev1.ResourceQuotaScope]bool{
		corev1.ResourceQuotaScopeTerminating: cost.Scope.Terminating, corev1.ResourceQuotaScopeBestEffort: cost.Scope.BestEffort,
		corev1.ResourceQuotaScopeCrossNamespacePodAffinity: cost.Scope.CrossNamespaceAffinity,
	} {
		if matches {
			question.Scopes = append(question.Scopes, scope)
		}
	}
	for _, key := range cost.Unstated {
		question.Unstated = append(question.Unstated, string(key))
	}
	for _, claim := range cost.Claims {
		question.Claims = append(question.Claims, berth.NewPodClaim{Name: claim.Name, Requests: requestsOf(claim.Price)})
	}

	verdict := newPod(pod, Undecided, "")
	status, err := c.review(ctx, pod.Namespace, berth.QueueReviewSpec{NewPod: question})
	if err == nil && len(status.Reasons) > 0 {
		verdict.setReason(status.Reasons[0])
	}
	return verdict, err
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
