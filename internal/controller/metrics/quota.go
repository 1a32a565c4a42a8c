package metrics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
)

// quotaGauges are the series of one kind of quota.
type quotaGauges struct{ amount, created, enforced, guaranteed, borrowed, blocked gauge }

var (
	namespaceQuota = newQuotaGauges("resourcequota", "namespace quota", "namespace")
	clusterQuota   = newQuotaGauges("clusterresourcequota", "cluster quota")
)

// newQuotaGauges names the first two as AAQ does. The kind is also the label that has a quota's name.
func newQuotaGauges(kind, noun string, scope ...string) quotaGauges {
	identity := slices.Concat([]string{kind}, scope)
	byKey := slices.Concat(identity, []string{"resource", "unit"})
	return quotaGauges{
		amount:   newGauge("kube_application_aware_"+kind, "Limits and use of a "+noun+", from its status.", slices.Concat(identity, []string{"resource", "type", "unit"})...),
		created:  newGauge("kube_application_aware_"+kind+"_creation_timestamp_seconds", "When a "+noun+" was created, in Unix time.", identity...),
		enforced: newGauge("berth_"+kind+"_enforced", "1 if the Enforced condition of a "+noun+" is True.", identity...),

		guaranteed: newGauge("berth_"+kind+"_guaranteed", "The guarantee of a "+noun+", from its status.", byKey...),
		borrowed:   newGauge("berth_"+kind+"_borrowed", "What a "+noun+" uses above its guarantee, from its status.", byKey...),
		blocked:    newGauge("berth_"+kind+"_guarantee_blocked", "1 if the Guaranteed condition of a "+noun+" has the reason Blocked.", identity...),
	}
}

func (l *leader) collectQuotas(out chan<- prometheus.Metric) {
	// Listing all of a cache cannot fail.
	quotas, _ := l.quotas.List(labels.Everything())
	for _, q := range quotas {
		namespaceQuota.collect(out, q.CreationTimestamp, q.Status.ResourceQuotaStatus, q.Status.QuotaOverview, q.Name, q.Namespace)
	}
	clusterQuotas, _ := l.clusterQuotas.List(labels.Everything())
	for _, q := range clusterQuotas {
		clusterQuota.collect(out, q.CreationTimestamp, q.Status.Total, q.Status.QuotaOverview, q.Name)
	}
}

func (g quotaGauges) collect(out chan<- prometheus.Metric, created metav1.Time, status corev1.ResourceQuotaStatus, overview aaq.QuotaOverview, identity ...string) {
	out <- g.created.at(float64(created.Unix()), identity...)
	if enforced := meta.FindStatusCondition(overview.Conditions, aaq.ConditionEnforced); enforced != nil {
		out <- g.enforced.at(oneIf(enforced.Status == metav1.ConditionTrue), identity...)
	}
	for side, list := range map[string]corev1.ResourceList{"hard": status.Hard, "used": status.Used} {
		for key, quantity := range list {
			out <- g.amount.at(valueOf(quantity), slices.Concat(identity, []string{string(key), side, unitOf(key)})...)
		}
	}
	for series, list := range map[gauge]corev1.ResourceList{g.guaranteed: overview.Guaranteed, g.borrowed: overview.Borrowed} {
		for key, quantity := range list {
			out <- series.at(valueOf(quantity), slices.Concat(identity, []string{string(key), unitOf(key)})...)
		}
	}
	if guaranteed := meta.FindStatusCondition(overview.Conditions, aaq.ConditionGuaranteed); guaranteed != nil {
		out <- g.blocked.at(oneIf(guaranteed.Reason == aaq.ReasonBlocked), identity...)
	}
}

// valueOf avoids a quantity's own conversion, which makes 700m into 0.7000000000000001.
func valueOf(quantity resource.Quantity) float64 {
	value, _ := strconv.ParseFloat(charge.Amount(quantity).String(), 64) // every amount parses
	return value
}

// unitOf gives AAQ's labels, which queries select on, even where it calls cores or bytes a count.
func unitOf(key corev1.ResourceName) string {
	switch key {
	case corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU, aaq.ResourceRequestsVmiCPU:
		return "core"
	case corev1.ResourceMemory, corev1.ResourceRequestsMemory, corev1.ResourceLimitsMemory, aaq.ResourceRequestsVmiMemory,
		corev1.ResourceEphemeralStorage, corev1.ResourceRequestsEphemeralStorage, corev1.ResourceLimitsEphemeralStorage,
		corev1.ResourceStorage, corev1.ResourceRequestsStorage:
		return "bytes"
	}
	if strings.HasPrefix(string(key), corev1.ResourceRequestsHugePagesPrefix) {
		return "bytes"
	}
	return "count"
}
