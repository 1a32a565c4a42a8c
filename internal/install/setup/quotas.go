package setup

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/terms"
)

// A storedQuota is a namespace quota or a cluster quota, with what its status says.
type storedQuota struct {
	ledger.Quota
	spec corev1.ResourceQuotaSpec
	// selects tells the namespaces in which the quota applies.
	selects    func(namespace metav1.Object) bool
	used       corev1.ResourceList
	conditions []metav1.Condition
}

func (q storedQuota) String() string {
	if q.ID.IsCluster() {
		return "cluster quota " + q.ID.Name
	}
	return "quota " + q.ID.Namespace + "/" + q.ID.Name
}

// quotas returns those of both kinds. There are none of a kind whose CRD is missing.
func (c *Cluster) quotas(ctx context.Context) (quotas []storedQuota, err error) {
	var shared aaq.ApplicationAwareClusterResourceQuotaList
	if err := c.client.List(ctx, &shared); err != nil && !install.Absent(err) {
		return nil, err
	}
	for _, q := range shared.Items {
		selects, _ := terms.Members(q.Spec.Selector) // One that is not valid selects nothing.
		quotas = append(quotas, storedQuota{terms.ClusterQuota(&q, q.Spec), q.Spec.Quota, selects, q.Status.Total.Used, q.Status.Conditions})
	}
	var own aaq.ApplicationAwareResourceQuotaList
	if err := c.client.List(ctx, &own); err != nil && !install.Absent(err) {
		return nil, err
	}
	for _, q := range own.Items {
		selects := func(namespace metav1.Object) bool { return namespace.GetName() == q.Namespace }
		quotas = append(quotas, storedQuota{terms.NamespaceQuota(&q), q.Spec.ResourceQuotaSpec, selects, q.Status.Used, q.Status.Conditions})
	}
	return quotas, nil
}

// maxQuotaFindings keeps the report readable on a cluster with thousands of quotas.
const maxQuotaFindings = 20

// checkQuotas returns a finding for each warning that the leader has put in a quota's conditions.
func (c *Cluster) checkQuotas(ctx context.Context) (findings []Finding) {
	const name = "quotas"
	quotas, err := c.quotas(ctx)
	if err != nil {
		return []Finding{finding(name, "", err)}
	}
	for _, quota := range quotas {
		messages := terms.ReportedWarnings(quota.conditions)
		if enforced := meta.FindStatusCondition(quota.conditions, aaq.ConditionEnforced); enforced != nil && enforced.Status != metav1.ConditionTrue {
			messages = append(messages, enforced.Message)
		}
		for _, message := range messages {
			findings = append(findings, Finding{name, Warned, quota.String() + ": " + message})
		}
	}
	switch more := len(findings) - maxQuotaFindings; {
	case len(findings) == 0:
		return []Finding{{name, Passed, fmt.Sprintf("%d in all, and none has a warning", len(quotas))}}
	case more > 0:
		return append(findings[:maxQuotaFindings], Finding{name, Warned, fmt.Sprintf("there are %d more warnings, which berth quota -A shows", more)})
	default:
		return findings
	}
}
