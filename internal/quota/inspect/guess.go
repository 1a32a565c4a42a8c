package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/diagnosis"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A guess is the price of a planned pod, as the last in its queue.
type guess struct {
	object ledger.Object
	// doubt is the one that the controller would have, and unseen what the caller's rights leave open.
	doubt, unseen device.Unknown
}

// priceWithDevices prices a planned pod under some keys. The catalog and the diagnosis may be nil.
func priceWithDevices(ctx context.Context, pod *corev1.Pod, keys []ledger.Key, catalog *device.Catalog, diagnosis *diagnosis.Result) guess {
	g := guess{object: charge.Pod(pod)}
	// No stored pod has this name.
	g.object.ID.Name, g.object.Version, g.object.Created = "(planned)", ledger.Version{UID: "planned"}, math.MaxInt64
	if diagnosis == nil {
		return g
	}
	prices := map[string]ledger.Price{}
	for _, need := range diagnosis.Claims {
		switch {
		case need.Object == nil && need.Problem == "":
			g.unseen.Add(need.Name, device.Unknown{Why: "your rights do not show it"})
		case need.Object == nil:
			g.doubt.Add(need.Name, device.Unknown{Why: need.Problem})
		case need.Object.Status.Allocation == nil: // or else it is paid for
			quote := catalog.Quote(ctx, device.ShapeOf(need.Object.Spec.Devices.Requests))
			if catalog == nil {
				g.unseen.Add(need.Name, quote.Unknown)
			} else if g.doubt.Add(need.Name, quote.Unknown); len(quote.Price) > 0 {
				g.doubt.Add(need.Name, catalog.Undefined(keys))
			}
			prices[cmp.Or(need.Claim, "/"+need.Name)] = quote.Price
			if need.Name == device.ExtendedUse {
				g.object.Cost.Price = g.object.Cost.Price.Minus(quote.Price)
			}
		}
	}
	for _, price := range prices {
		g.object.Cost.Price = g.object.Cost.Price.Plus(price)
	}
	return g
}

func (c *Cluster) judgePlanned(ctx context.Context, pod *corev1.Pod, catalog *device.Catalog, diagnosis *diagnosis.Result) (Pod, error) {
	q, err := c.readQueue(ctx, pod.Namespace)
	if errors.Is(err, errNotInstalled) {
		return newPod(pod, NotWaiting, "Berth is not installed on this cluster"), nil
	} else if err != nil {
		return Pod{}, err
	}
	if !q.quotas.enforced() {
		return newPod(pod, NotWaiting, "no quota is enforced in its namespace"), nil
	}
	g := priceWithDevices(ctx, pod, q.quotas.keys(), catalog, diagnosis)
	judge := func(doubt device.Unknown) Pod {
		g.object.Unknown, g.object.UnknownKeys = doubt.Why, doubt.Keys
		q.waiting[g.object.ID] = g.object
		waiters := replay(q.quotas, q.waiting)
		return queued(pod, waiters[slices.IndexFunc(waiters, func(w ledger.Waiter) bool { return w.Name == g.object.ID.Name })].Reason, corev1.Event{})
	}
	judged := judge(g.doubt)
	switch dated := q.quotas.dated(pod.Namespace); {
	case dated != "" && judged.Reason != ledger.Unjudged:
		judged.Message += " (" + dated + ")"
	case dated != "":
		judged.Reason, judged.Message = Undecided, "it may fit its quotas, but "+dated
	case judged.Reason != ledger.Unjudged:
	case g.unseen.Why != "" && judge(g.unseen).Reason == ledger.Unpriced:
		judged.Reason, judged.Message = Undecided, g.unseen.Why
	default:
		judged.Reason, judged.Message = NotWaiting, "it fits its quotas"
	}
	return judged, nil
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

// dated says that a total may be old, if the caller has it only from a view that tells so.
func (q quotaObjects) dated(namespace string) string {
	for i := range q.views {
		if view := &q.views[i]; view.Namespace == namespace && view.Status.TotalTime != nil {
			return "the total of cluster quota " + view.Name + " is that of " + view.Status.TotalTime.UTC().Format(time.RFC3339)
		}
	}
	return ""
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
		return condition == nil || condition.Reason != aaq.ReasonNamespaceNotGated
	})
}
