package check

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/install/lookup"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// maxQuotaFindings keeps the report readable on a cluster with thousands of quotas.
const maxQuotaFindings = 20

// checkQuotas returns a finding for each warning that the leader has put in a quota's conditions.
func (c checker) checkQuotas(ctx context.Context) (findings []Finding) {
	const name = "quotas"
	quotas, err := lookup.Quotas(ctx, c.Client)
	if err != nil {
		return []Finding{finding(name, "", err)}
	}
	for _, quota := range quotas {
		messages := specs.ReportedWarnings(quota.Conditions)
		enforced := meta.FindStatusCondition(quota.Conditions, aaq.ConditionEnforced)
		if enforced != nil && enforced.Status != metav1.ConditionTrue {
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
		rest := Finding{name, Warned, fmt.Sprintf("there are %d more warnings, which berth quota -A shows", more)}
		return append(findings[:maxQuotaFindings], rest)
	default:
		return findings
	}
}
