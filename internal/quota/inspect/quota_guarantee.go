package inspect

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// A Guarantee splits the use of one key into what is within a quota's guarantee and what is above it.
type Guarantee struct {
	Resource   string            `json:"resource"`
	Guaranteed resource.Quantity `json:"guaranteed"`
	Used       resource.Quantity `json:"used"`
	Own        resource.Quantity `json:"own"`
	Borrowed   resource.Quantity `json:"borrowed"`
}

func newGuarantee(name string, guaranteed, used resource.Quantity) Guarantee {
	key, floor, all := ledger.Key(name), charge.Amount(guaranteed), charge.Amount(used)
	return Guarantee{name, charge.Quantity(key, floor), charge.Quantity(key, all), charge.Quantity(key, all.AtMost(floor)), charge.Quantity(key, all.Minus(floor))}
}

func guaranteesOf(guaranteed, used corev1.ResourceList) (guarantees []Guarantee) {
	for _, name := range slices.Sorted(maps.Keys(guaranteed)) {
		guarantees = append(guarantees, newGuarantee(string(name), guaranteed[name], used[name]))
	}
	return guarantees
}

// narrowestViews returns, for each namespace, the name of its cluster quota with the fewest members.
func narrowestViews(views []aaq.ApplicationAwareAppliedClusterResourceQuota) map[string]string {
	views = slices.Clone(views)
	slices.SortStableFunc(views, func(a, b aaq.ApplicationAwareAppliedClusterResourceQuota) int {
		return cmp.Compare(ptr.Deref(a.Status.NamespaceCount, 0), ptr.Deref(b.Status.NamespaceCount, 0))
	})
	names := map[string]string{}
	for _, view := range views {
		names[view.Namespace] = cmp.Or(names[view.Namespace], view.Name)
	}
	return names
}

// addZeroGuarantees covers the teams that have no guarantee of a key beside others that have: all that they use is borrowed.
func addZeroGuarantees(quotas []Quota) {
	type team struct{ namespace, clusterQuota string }
	teamOf := func(q Quota) team {
		if q.Cluster {
			return team{clusterQuota: q.Name}
		}
		return team{namespace: q.Namespace}
	}
	inside, own := map[string]corev1.ResourceList{}, map[team][]string{}
	for _, q := range quotas {
		if q.Cluster {
			inside[q.Name] = q.GuaranteedToTeams
		}
		for _, g := range q.Guarantees {
			own[teamOf(q)] = append(own[teamOf(q)], g.Resource)
		}
	}
	for i, q := range quotas {
		if len(inside[q.Parent]) == 0 {
			continue
		}
		for _, limit := range q.Resources {
			var shared, guaranteed bool
			for _, alias := range specs.Aliases(corev1.ResourceName(limit.Resource)) {
				_, inParent := inside[q.Parent][corev1.ResourceName(alias)]
				_, toItsTeams := q.GuaranteedToTeams[corev1.ResourceName(alias)]
				shared, guaranteed = shared || inParent, guaranteed || toItsTeams || slices.Contains(own[teamOf(q)], string(alias))
			}
			if shared && !guaranteed {
				quotas[i].Guarantees = append(quotas[i].Guarantees, newGuarantee(limit.Resource, resource.Quantity{}, limit.Used))
			}
		}
	}
}
