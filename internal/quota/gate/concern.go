package gate

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/terms"
)

// announcedFor returns, in a fixed order, the announcements that may change a decision in a namespace.
// A slow watch of other teams' terms must not hold it up.
func (g *Gate) announcedFor(namespace string) (announced []*announcement) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var own map[string][]selector
	shared := func() map[string][]selector {
		if own == nil {
			own = g.mayBeUnder(namespace)
		}
		return own
	}
	concerns := func(id ledger.ID) bool {
		switch id.Resource {
		case quotaResource.Resource:
			return id.Namespace == namespace
		case clusterQuotaResource.Resource:
			return shared()[id.Name] != nil
		case namespaceResource.Resource:
			if id.Name == namespace {
				return true
			}
			// One that joins a cluster quota takes room from the others.
			states := g.announcedStates(id.Name)
			for _, selectors := range shared() {
				if maySelect(selectors, states) {
					return true
				}
			}
			return false
		default:
			return true
		}
	}
	for id, list := range g.announcements {
		if concerns(id) {
			announced = append(announced, list...)
		}
	}
	slices.SortFunc(announced, func(a, b *announcement) int { return cmp.Compare(a.base.UID, b.base.UID) })
	return announced
}

// A selector tells the members of a cluster quota.
type selector func(namespace metav1.Object) bool

// mayBeUnder returns the cluster quotas that select a namespace as either of them is, or is announced
// to be. Each comes with its present and its announced selectors.
func (g *Gate) mayBeUnder(namespace string) map[string][]selector {
	var present metav1.Object
	if known := g.namespaces[namespace]; known != nil {
		present = known
	}
	states, under := append(g.announcedStates(namespace), present), map[string][]selector{}
	for id, list := range g.announcements {
		if id.Resource != clusterQuotaResource.Resource {
			continue
		}
		var selectors []selector
		if known := g.clusterQuotas[id.Name]; known != nil {
			selectors = append(selectors, known.selects)
		}
		for _, a := range list {
			selects := func(metav1.Object) bool { return true }
			if quota, known := a.object.(*aaq.ApplicationAwareClusterResourceQuota); known {
				selects, _ = terms.Members(quota.Spec.Selector)
			}
			selectors = append(selectors, selects)
		}
		if maySelect(selectors, states) {
			under[id.Name] = selectors
		}
	}
	for name, quota := range g.clusterQuotas {
		if under[name] == nil && maySelect([]selector{quota.selects}, states) {
			under[name] = []selector{quota.selects}
		}
	}
	return under
}

func (g *Gate) announcedStates(namespace string) (states []metav1.Object) {
	for _, a := range g.announcements[ledger.ID{Resource: namespaceResource.Resource, Name: namespace}] {
		states = append(states, a.object)
	}
	return states
}

// maySelect takes nil for a state of a namespace that is not known.
func maySelect(selectors []selector, states []metav1.Object) bool {
	return slices.ContainsFunc(states, func(state metav1.Object) bool {
		return state == nil || slices.ContainsFunc(selectors, func(selects selector) bool { return selects(state) })
	})
}
