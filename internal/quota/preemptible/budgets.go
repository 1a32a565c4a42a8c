package preemptible

import (
	"cmp"
	"math"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A Budget is what is kept of a PodDisruptionBudget.
type Budget struct {
	name     string
	selector labels.Selector
	// allowed is how many of its pods may be evicted now, and allowedWhenReady how many may once all of them are ready.
	allowed, allowedWhenReady int
	// minAvailable is math.MaxInt unless the budget states it as a number.
	minAvailable int
}

// allowsAny reports whether the budget lets a pod go once all are ready. Its status lags behind the pods of a new Job, so the
// Job's parallelism counts too.
func (b *Budget) allowsAny(parallelism int) bool {
	return b.allowedWhenReady > 0 || parallelism > b.minAvailable
}

// ReadBudget needs no lock.
func ReadBudget(budget *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the API server takes it
	}
	kept, status := &Budget{name: budget.Name, selector: selector, minAvailable: math.MaxInt}, budget.Status
	if least := budget.Spec.MinAvailable; least != nil && least.Type == intstr.Int {
		kept.minAvailable = least.IntValue()
	}
	// The controller fails on a budget that needs the scale of a Job's pods, as maxUnavailable does, and then allows none.
	condition := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	if status.ObservedGeneration >= budget.Generation && (condition == nil || condition.Reason != policyv1.SyncFailedReason) {
		kept.allowed, kept.allowedWhenReady = int(status.DisruptionsAllowed), int(status.ExpectedPods-status.DesiredHealthy)
	}
	return kept
}

// Budgets follows the PodDisruptionBudgets.
type Budgets struct {
	// byNamespace has them in the order of their names.
	byNamespace map[string][]*Budget
	// changed is called when it may have changed whether a pod of a namespace is preemptible.
	changed func(tx *engine.Tx, namespace string)
}

// Set takes in a new version of a budget.
func (b *Budgets) Set(tx *engine.Tx, name types.NamespacedName, budget *Budget) {
	budgets := b.byNamespace[name.Namespace]
	i, found := slices.BinarySearchFunc(budgets, name.Name, func(b *Budget, name string) int { return cmp.Compare(b.name, name) })
	if !found {
		b.byNamespace[name.Namespace] = slices.Insert(budgets, i, new(*budget))
		b.changed(tx, name.Namespace)
		return
	}
	old := *budgets[i]
	*budgets[i] = *budget
	if old.allowedWhenReady != budget.allowedWhenReady || old.minAvailable != budget.minAvailable ||
		old.selector.String() != budget.selector.String() || old.selector.Empty() != budget.selector.Empty() {
		b.changed(tx, name.Namespace)
	}
}

// Delete takes in the deletion of a budget.
func (b *Budgets) Delete(tx *engine.Tx, name types.NamespacedName, _ *Budget) {
	b.byNamespace[name.Namespace] = slices.DeleteFunc(b.byNamespace[name.Namespace], func(b *Budget) bool { return b.name == name.Name })
	if len(b.byNamespace[name.Namespace]) == 0 {
		delete(b.byNamespace, name.Namespace)
	}
	b.changed(tx, name.Namespace)
}

// over returns the budgets that select a pod, if its labels are known.
func (b *Budgets) over(r *price.Record) (budgets []*Budget) {
	if set := statedBy(r).labels; set != nil {
		for _, budget := range b.byNamespace[r.Namespace] {
			if budget.selector.Matches(set) {
				budgets = append(budgets, budget)
			}
		}
	}
	return budgets
}

// Excess returns those of some running pods that their budgets would not let go after the earlier ones.
func (b *Budgets) Excess(_ *engine.Tx, pods []*price.Pod) (excess []*price.Pod) {
	taken := map[*Budget]int{}
	for _, p := range pods {
		for _, budget := range b.over(p.Record) {
			if !p.Bound {
				break // no budget protects a pod that is pending
			}
			if taken[budget]++; taken[budget] > budget.allowed {
				excess = append(excess, p)
				break
			}
		}
	}
	return excess
}
