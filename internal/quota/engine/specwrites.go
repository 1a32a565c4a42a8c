package engine

import (
	"cmp"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// SpecWrites follows the writes in flight to quotas, namespaces and the AAQ object.
//
// Each kind has its own watch, so a pod can be seen before the quota that was created just ahead of it. While such a
// write is in flight, nothing that it could affect is let through before the API server has said whether it is stored.
type SpecWrites struct {
	tx *Tx
	// observed has the version that the watch last showed of each of those objects.
	observed map[ledger.ID]ledger.Version
}

func newSpecWrites(tx *Tx) *SpecWrites {
	return &SpecWrites{tx: tx, observed: map[ledger.ID]ledger.Version{}}
}

func specID(resource schema.GroupVersionResource, object metav1.Object) ledger.ID {
	return ledger.ID{Resource: resource.Resource, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Expect notes a write that has just been admitted. The object carries the version that it replaces.
func (s *SpecWrites) Expect(resource schema.GroupVersionResource, object metav1.Object, needs inflight.Needs) {
	id, base := specID(resource, object), charge.Version(object)
	if !s.observed[id].Follows(base) {
		s.tx.Expect(s.newWrite(resource, id, base, inflight.Spec{Object: object, Needs: needs}))
	}
}

func (s *SpecWrites) newWrite(resource schema.GroupVersionResource, id ledger.ID, base ledger.Version, spec inflight.Spec) *inflight.Write {
	return &inflight.Write{Resource: resource, ID: id, Base: base, Spec: &spec, OnEnd: func(inflight.State) {
		if spec.Needs.Any() {
			s.tx.RulesChanged()
		}
	}}
}

func (s *SpecWrites) observe(resource schema.GroupVersionResource, object metav1.Object) {
	id := specID(resource, object)
	s.observed[id] = charge.Version(object)
	s.tx.Writes.Observe(id, s.observed[id])
}

func (s *SpecWrites) observeDeletion(resource schema.GroupVersionResource, object metav1.Object) {
	id := specID(resource, object)
	delete(s.observed, id)
	s.tx.Writes.ObserveDeletion(id, string(object.GetUID()))
}

// Affecting returns, in a fixed order, the writes that may change a decision in a namespace. It leaves out the others,
// so that a slow watch of other teams' quotas does not hold the namespace up.
func (s *SpecWrites) Affecting(namespace string) (affecting []*inflight.Write) {
	clusterQuotas := sync.OnceValue(func() map[string][]Selector { return s.possibleClusterQuotas(namespace) })
	affects := func(id ledger.ID) bool {
		switch id.Resource {
		case contract.Quotas.Resource:
			return id.Namespace == namespace
		case contract.ClusterQuotas.Resource:
			return clusterQuotas()[id.Name] != nil
		case contract.Namespaces.Resource:
			if id.Name == namespace {
				return true
			}
			// A namespace that joins a cluster quota takes room from the other members.
			versions := s.comingVersions(id.Name)
			for _, selectors := range clusterQuotas() {
				if maySelect(selectors, versions) {
					return true
				}
			}
			return false
		default:
			return true
		}
	}
	for id, writes := range s.tx.Writes.Specs() {
		if affects(id) {
			affecting = append(affecting, writes...)
		}
	}
	slices.SortFunc(affecting, func(a, b *inflight.Write) int { return cmp.Compare(a.Base.UID, b.Base.UID) })
	return affecting
}

// possibleClusterQuotas returns the cluster quotas that select a namespace now, or would if some writes in flight were
// stored. Each comes with its present selector and those of its writes.
func (s *SpecWrites) possibleClusterQuotas(namespace string) map[string][]Selector {
	var present metav1.Object
	if known := s.tx.Quotas.Namespace(namespace); known != nil {
		present = known
	}
	versions, possible := append(s.comingVersions(namespace), present), map[string][]Selector{}
	for id, writes := range s.tx.Writes.Specs() {
		if id.Resource != contract.ClusterQuotas.Resource {
			continue
		}
		var selectors []Selector
		if known := s.tx.Quotas.ClusterQuota(id.Name); known != nil {
			selectors = append(selectors, known.Selects)
		}
		for _, w := range writes {
			selects := func(metav1.Object) bool { return true }
			if quota, known := w.Spec.Object.(*aaq.ApplicationAwareClusterResourceQuota); known {
				selects, _ = specs.Members(quota.Spec.Selector) // Admission has validated it.
			}
			selectors = append(selectors, selects)
		}
		if maySelect(selectors, versions) {
			possible[id.Name] = selectors
		}
	}
	for name, quota := range s.tx.Quotas.ClusterQuotas() {
		if possible[name] == nil && maySelect([]Selector{quota.Selects}, versions) {
			possible[name] = []Selector{quota.Selects}
		}
	}
	return possible
}

// comingVersions returns what each write in flight would make of a namespace, with nil where that is not known.
func (s *SpecWrites) comingVersions(namespace string) (versions []metav1.Object) {
	for _, w := range s.tx.Writes.Of(ledger.ID{Resource: contract.Namespaces.Resource, Name: namespace}) {
		versions = append(versions, w.Spec.Object)
	}
	return versions
}

// maySelect reports whether any selector matches any version of a namespace. A nil version matches all.
func maySelect(selectors []Selector, versions []metav1.Object) bool {
	return slices.ContainsFunc(versions, func(version metav1.Object) bool {
		return version == nil || slices.ContainsFunc(selectors, func(selects Selector) bool { return selects(version) })
	})
}

// LatestNamespaces returns the selected namespaces as they will be once the writes in flight are stored. A namespace is
// often created or labelled just ahead of its quota, before the watch shows that.
func (s *SpecWrites) LatestNamespaces(selects Selector) map[string]metav1.Object {
	selected := map[string]metav1.Object{}
	for namespace := range s.tx.Quotas.Namespaces() {
		if selects(namespace) {
			selected[namespace.Name] = namespace
		}
	}
	for id, writes := range s.tx.Writes.Specs() {
		latest := writes[len(writes)-1].Spec.Object
		switch {
		case id.Resource != contract.Namespaces.Resource || latest == nil:
		case selects(latest):
			selected[id.Name] = latest
		default:
			delete(selected, id.Name)
		}
	}
	return selected
}
