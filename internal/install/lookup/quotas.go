package lookup

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// A Quota is a namespace quota or a cluster quota, with what its status says.
type Quota struct {
	ledger.Quota
	Spec corev1.ResourceQuotaSpec
	// Selects reports whether the quota applies in a namespace.
	Selects    func(namespace metav1.Object) bool
	Used       corev1.ResourceList
	Conditions []metav1.Condition
}

func (q Quota) String() string {
	if q.ID.IsCluster() {
		return "cluster quota " + q.ID.Name
	}
	return "quota " + q.ID.Namespace + "/" + q.ID.Name
}

// Quotas returns the cluster quotas and the namespace quotas. There are none of a kind whose CRD is missing.
func Quotas(ctx context.Context, c client.Client) (quotas []Quota, err error) {
	var clusterQuotas aaq.ApplicationAwareClusterResourceQuotaList
	if err := c.List(ctx, &clusterQuotas); err != nil && !install.Absent(err) {
		return nil, err
	}
	for _, q := range clusterQuotas.Items {
		selects, _ := specs.Members(q.Spec.Selector) // One that is not valid selects nothing.
		quotas = append(quotas, Quota{specs.ClusterQuota(&q, q.Spec), q.Spec.Quota, selects, q.Status.Total.Used, q.Status.Conditions})
	}
	var namespaceQuotas aaq.ApplicationAwareResourceQuotaList
	if err := c.List(ctx, &namespaceQuotas); err != nil && !install.Absent(err) {
		return nil, err
	}
	for _, q := range namespaceQuotas.Items {
		selects := func(namespace metav1.Object) bool { return namespace.GetName() == q.Namespace }
		quotas = append(quotas, Quota{specs.NamespaceQuota(&q), q.Spec.ResourceQuotaSpec, selects, q.Status.Used, q.Status.Conditions})
	}
	return quotas, nil
}
