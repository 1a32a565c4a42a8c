package report

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/snapshot"
	"github.com/berth-dev/berth/internal/quota/specs"
)

func writeClusterStatus(q *snapshot.ClusterQuota, status *aaq.ApplicationAwareClusterResourceQuotaStatus, generation int64, enforced metav1.Condition, forTenant bool) {
	hard := q.Object.Spec.Quota.Hard
	status.Total = quotaStatus(hard, q.Usage.Used)
	status.NamespaceCount = new(int32(q.Usage.Members))
	status.Namespaces = nil
	for _, member := range q.Listed {
		status.Namespaces = append(status.Namespaces, aaq.ResourceQuotaStatusByNamespace{Namespace: member.Namespace, Status: quotaStatus(hard, member.Used)})
	}
	g := clusterGuarantees(q, forTenant)
	g.setAmounts(&status.QuotaOverview, status.Total.Used)
	status.Parent, status.GuaranteedToTeams = g.Parent.Name, g.toTeams()
	effective := specs.Effective(q.Surroundings.Warnings(q.Object.Spec.Quota, q.Object.Spec.Guaranteed, q.Object.Spec.NodeSelector))
	setOverview(&status.QuotaOverview, status.Total, q.Usage.Waiting, generation, enforced, effective)
	g.setCondition(&status.QuotaOverview, generation)
}

func (r *Reporter) syncClusterQuota(ctx context.Context, name string) error {
	q, _ := r.snapshots.ClusterQuota(name)
	if q == nil {
		return nil
	}
	want := q.Object.DeepCopy()
	writeClusterStatus(q, &want.Status, want.Generation, enforcedAcross(q.Object, q.Surroundings), false)
	setCounted(&want.Status.QuotaOverview, q.Usage.Unknown, true)
	if equality.Semantic.DeepEqual(want.Status, q.Object.Status) {
		return nil
	}
	_, err := r.aaq.ApplicationAwareClusterResourceQuotas().UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return err
}

func enforcedAcross(quota *aaq.ApplicationAwareClusterResourceQuota, around specs.Surroundings) metav1.Condition {
	if _, err := specs.Members(quota.Spec.Selector); err != nil {
		return notEnforced(aaq.ReasonInvalidSelector, "This quota is not enforced, because spec.selector.labels is not valid: %v", err)
	}
	return enforcedIn(around)
}
