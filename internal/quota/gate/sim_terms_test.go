package gate

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

var simNamespaces = []string{"a", "b"}

// teams returns the namespaces of a run.
func (s *simulation) teams() []string {
	if s.sharing != nil {
		return append([]string{simModestTeam}, simNamespaces...)
	}
	return simNamespaces
}

// Each namespace has a quota of this name, and the cluster has one over the namespaces with this label.
const (
	simQuota  = "quota"
	simMember = "member"
)

func (s *simulation) furnish() {
	s.tightened = map[ledger.QuotaID]uint64{}
	s.namespaces.s, s.quotas.s, s.clusterQuotas.s, s.pods.s, s.instances.s, s.migrations.s, s.claims.s, s.slices.s = s, s, s, s, s, s, s, s
	s.installations.s, s.services.s, s.owners.s, s.records = s, s, s, map[string]string{}
	s.commit(0, func() {
		s.installations.put(s.newInstallation())
		shared := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: s.quotaMeta("")}
		shared.Spec.Quota.Hard, shared.Spec.Selector.LabelSelector = s.newLimits(), &metav1.LabelSelector{MatchLabels: map[string]string{simMember: "true"}}
		s.sharing.setUpClusterQuota(shared)
		s.clusterQuotas.put(shared)
		for _, name := range s.teams() {
			namespace := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, UID: s.newUID(), Labels: map[string]string{aaq.GatingLabel: ""}}}
			if s.chance(80) || s.sharing != nil {
				namespace.Labels[simMember] = "true"
			}
			s.namespaces.put(namespace)
			own := &aaq.ApplicationAwareResourceQuota{ObjectMeta: s.quotaMeta(name)}
			own.Spec.Hard = s.newLimits()
			s.sharing.setUpQuota(own)
			s.quotas.put(own)
			s.claims.put(s.newClaim(name, simSharedClaim))
		}
		s.slices.put(smallDevices.DeepCopy())
	})
}

func (s *simulation) quotaMeta(namespace string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: namespace, Name: simQuota, UID: s.newUID()}
	if s.withGangs {
		meta.Annotations = s.gangSettings()
	} else if s.chance(15) {
		meta.Annotations = map[string]string{aaq.OrderAnnotation: aaq.OrderStrict}
	}
	return meta
}

func (s *simulation) newLimits() corev1.ResourceList {
	hard := corev1.ResourceList{}
	limits := simUse{s.between(3, 9), s.between(2, 6), s.between(2, 4), smallMemory * s.between(2, 6)}
	if s.withGangs {
		limits = limits.plus(simUse{2, 2, 2, 3 * smallMemory})
	}
	for i, limit := range limits {
		hard[simKeys[i]] = *resource.NewQuantity(limit, resource.DecimalSI)
	}
	return hard
}

// changeTerms gives a quota other limits, or has a namespace join or leave the cluster quota.
func (s *simulation) changeTerms(namespace string) {
	switch s.random.IntN(3) {
	case 0:
		old, _ := s.quotas.named(namespace, simQuota)
		changed := old.DeepCopy()
		changed.Spec.Hard, changed.Generation = s.newLimits(), old.Generation+1
		simWriteTerms(&s.quotas, simReview{resource: simQuotaResource}, old, changed, ledger.QuotaID{Namespace: namespace, Name: simQuota})
	case 1:
		old := s.clusterQuotas.rows[0]
		changed := old.DeepCopy()
		changed.Spec.Quota.Hard, changed.Generation = s.newLimits(), old.Generation+1
		simWriteTerms(&s.clusterQuotas, simReview{resource: simClusterQuotaResource}, old, changed, ledger.QuotaID{Name: simQuota})
	default:
		old, _ := s.namespaces.named("", namespace)
		changed := *old
		changed.Labels = maps.Clone(old.Labels)
		if old.Labels[simMember] == "" {
			changed.Labels[simMember] = "true"
		} else {
			delete(changed.Labels, simMember)
		}
		simWriteTerms(&s.namespaces, simReview{resource: simNamespaceResource}, old, &changed, ledger.QuotaID{Name: simQuota})
	}
}

func simWriteTerms[T metav1.Object](t *simTable[T], r simReview, old, changed T, tightens ledger.QuotaID) {
	r.path, r.old, r.object = contract.PathSpec, old, changed
	t.s.admit(r, func(uint64) bool {
		if t.now(old).GetResourceVersion() != old.GetResourceVersion() {
			return false
		}
		t.s.commit(0, func() {
			t.s.tightened[tightens] = t.s.revision
			t.put(changed)
		})
		return true
	}, nil)
}
