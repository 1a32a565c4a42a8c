package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/snapshot"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// guarantees is what a quota's status says of its own guarantee, and of those inside it.
type guarantees struct {
	snapshot.Guarantees
	id ledger.QuotaID
	// hard and guaranteed are those of the spec. The ledger has each guaranteed key under all of its names.
	hard, guaranteed corev1.ResourceList
	// forTenant is set for a view, which names no quota that may be another team's.
	forTenant bool
}

func clusterGuarantees(q *snapshot.ClusterQuota, forTenant bool) guarantees {
	g := guarantees{q.Guarantees, ledger.QuotaID{Name: q.Object.Name}, q.Object.Spec.Quota.Hard, q.Object.Spec.Guaranteed, forTenant}
	if forTenant {
		g.Blockages = nil
	}
	return g
}

// setAmounts adds the guarantee to a status that has the use of the limits.
func (g guarantees) setAmounts(overview *aaq.QuotaOverview, used corev1.ResourceList) {
	overview.Guaranteed, overview.Borrowed = g.guaranteed.DeepCopy(), corev1.ResourceList{}
	for name, guaranteed := range g.guaranteed {
		key := ledger.Key(name)
		if own, counted := g.Own[key]; counted && !has(used, name) {
			used[name] = charge.Quantity(key, own.Used)
		}
		// Nothing counts a key whose guarantee is zero, unless the quota limits it.
		if has(used, name) {
			overview.Borrowed[name] = charge.Quantity(key, charge.Amount(used[name]).Minus(charge.Amount(guaranteed)))
		}
	}
}

func (g guarantees) setCondition(overview *aaq.QuotaOverview, generation int64) {
	if len(g.Own)+len(g.Inside)+len(g.Blockages) == 0 {
		meta.RemoveStatusCondition(&overview.Conditions, aaq.ConditionGuaranteed)
		return
	}
	condition := g.condition()
	condition.ObservedGeneration = generation
	meta.SetStatusCondition(&overview.Conditions, condition)
}

func has(list corev1.ResourceList, name corev1.ResourceName) bool {
	_, found := list[name]
	return found
}

// toTeams returns the sums of the guarantees inside a cluster quota, for the keys of its spec.
func (g guarantees) toTeams() corev1.ResourceList {
	sums := corev1.ResourceList{}
	for key, sum := range g.Inside {
		if name := corev1.ResourceName(key); has(g.hard, name) || has(g.guaranteed, name) {
			sums[name] = charge.Quantity(key, sum)
		}
	}
	return sums
}

func (g guarantees) condition() metav1.Condition {
	causes := slices.Concat(g.blocked(), g.overcommitted(), g.overlaps(), g.withoutEffect())
	if len(causes) == 0 {
		return metav1.Condition{
			Type: aaq.ConditionGuaranteed, Status: metav1.ConditionTrue, Reason: aaq.ReasonAsExpected, Message: "Berth knows of nothing that would break a guarantee.",
		}
	}
	return metav1.Condition{Type: aaq.ConditionGuaranteed, Status: metav1.ConditionFalse, Reason: causes[0].Reason, Message: strings.Join(specs.Messages(causes), "\n")}
}

func cause(reason, format string, args ...any) specs.Warning {
	return specs.Warning{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (g guarantees) blocked() (causes []specs.Warning) {
	for _, why := range g.Blocked {
		causes = append(causes, cause(aaq.ReasonBlocked, "Work within this guarantee waits, because %s.", explain.Blocked(why)))
	}
	for _, b := range g.Blockages {
		name := explain.QuotaName(b.Guarantee)
		if !b.Guarantee.IsCluster() {
			name += " in namespace " + b.Guarantee.Namespace
		}
		causes = append(causes, cause(aaq.ReasonBlocked, "Work within the guarantee of %s waits, because %s.", name, explain.Blocked(b.Why)))
	}
	return causes
}

// overcommitted gives sums only on the cluster quota itself, or each change to one guarantee would have the status of all
// other teams, and all views, written again.
func (g guarantees) overcommitted() (causes []specs.Warning) {
	for _, flaw := range g.Flaws {
		name, sum := corev1.ResourceName(flaw.Key), charge.Format(flaw.Key, g.Inside[flaw.Key])
		switch {
		case flaw.Kind == ledger.OverHard && (flaw.In != g.id || g.forTenant):
			causes = append(causes, cause(aaq.ReasonOvercommitted, "The guarantees of %s in %s add up to more than its limit, so not all of them can be kept at once.",
				name, explain.QuotaName(flaw.In)))
		case flaw.Kind == ledger.OverHard:
			causes = append(causes, cause(aaq.ReasonOvercommitted, "The guarantees of %s in this quota add up to %s, and its limit is %s. Lower them, or raise the limit.",
				name, sum, new(g.hard[name])))
		case !has(g.guaranteed, name): // another name of the key, or another sort of flaw
		case g.forTenant:
			causes = append(causes, cause(aaq.ReasonOvercommitted, "The guarantees of %s in this quota add up to more than its own.", name))
		default:
			causes = append(causes, cause(aaq.ReasonOvercommitted, "The guarantees of %s in this quota add up to %s, and its own is %s. Lower them, or raise its own.",
				name, sum, new(g.guaranteed[name])))
		}
	}
	return causes
}

func (g guarantees) overlaps() (causes []specs.Warning) {
	for _, flaw := range g.Flaws {
		if flaw.Kind != ledger.Overlap {
			continue
		}
		other := explain.QuotaName(flaw.Other)
		if g.forTenant && flaw.In == g.id {
			other = "another"
		}
		causes = append(causes, cause(aaq.ReasonQuotasOverlap, "Cluster quota %s and %s overlap without nesting, so a guarantee under both may not be kept. "+
			"Have one select all of the other's namespaces, or none.", flaw.In.Name, other))
	}
	return slices.Compact(causes)
}

// withoutEffect finds the guaranteed keys that no cluster quota around this one shares out, under any of their names.
func (g guarantees) withoutEffect() []specs.Warning {
	var byScopes, unlimited []specs.Warning
	for _, name := range slices.Sorted(maps.Keys(g.guaranteed)) {
		aliases := specs.Aliases(name)
		if _, counted := g.Own[ledger.Key(name)]; !counted || slices.ContainsFunc(aliases, func(key ledger.Key) bool { return g.Own[key].Holds }) {
			continue
		}
		if i := slices.IndexFunc(aliases, func(key ledger.Key) bool { return g.Own[key].OtherScopes.Name != "" }); i >= 0 {
			byScopes = append(byScopes, cause(aaq.ReasonScopesDiffer, "The guarantee of %s keeps no room, because %s has other scopes or another nodeSelector. Give both the same, or that one none.",
				name, explain.QuotaName(g.Own[aliases[i]].OtherScopes)))
		} else {
			unlimited = append(unlimited, cause(aaq.ReasonNoClusterQuota, "The guarantee of %s keeps no room, because this quota lies in no wider cluster quota that limits that key.", name))
		}
	}
	return append(byScopes, unlimited...)
}
