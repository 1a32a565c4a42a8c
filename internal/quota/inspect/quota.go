package inspect

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// A Quota is a namespace quota or a cluster quota with its use.
type Quota struct {
	Name string `json:"name"`
	// Namespace is empty for a cluster quota.
	Namespace string `json:"namespace,omitempty"`
	Cluster   bool   `json:"cluster"`
	Order     string `json:"order"`
	// Nodes is the label of its nodeSelector, as key=value.
	Nodes    string `json:"nodes,omitempty"`
	Enforced bool   `json:"enforced"`
	// Message says why the quota is not enforced.
	Message string `json:"message,omitempty"`
	// Warnings says why the quota is likely to miss its aim though it is enforced, or why a guarantee cannot be kept.
	Warnings []string `json:"warnings,omitempty"`
	// Doubt says why the use may be higher than shown.
	Doubt string `json:"doubt,omitempty"`
	// AsOf is when the figures were copied, if they may have changed since.
	AsOf      *metav1.Time `json:"asOf,omitempty"`
	Waiting   int32        `json:"waiting"`
	Resources []Usage      `json:"resources"`
	// Parent is the narrowest cluster quota that it lies in.
	Parent string `json:"parent,omitempty"`
	// Guarantees has each key of its guarantee. Where only other teams have one, it has that key with a guarantee of zero.
	Guarantees []Guarantee `json:"guarantees,omitempty"`
	// GuaranteedToTeams sums the guarantees inside a cluster quota.
	GuaranteedToTeams corev1.ResourceList `json:"guaranteedToTeams,omitempty"`
	// Holders is set only if it was asked for.
	Holders *berth.WorkloadUsages `json:"holders,omitempty"`
}

// Usage is the state of one limit.
type Usage struct {
	Resource string            `json:"resource"`
	Used     resource.Quantity `json:"used"`
	Hard     resource.Quantity `json:"hard"`
	Free     resource.Quantity `json:"free"`
	// UsedHere is the part of a cluster quota that the namespace asked about uses.
	UsedHere *resource.Quantity `json:"usedHere,omitempty"`
}

// Quotas returns the quotas that apply in a namespace.
func (c *Cluster) Quotas(ctx context.Context, namespace string) (List[Quota], error) {
	list := List[Quota]{Items: []Quota{}}
	objects, err := c.listQuotas(ctx, namespace)
	if err != nil {
		return list, err
	}
	parents := narrowestViews(objects.views)
	for _, q := range objects.own {
		quota := newQuota(specs.NamespaceQuota(&q), q.Spec.Hard, q.Status.Used, q.Status.QuotaOverview)
		quota.Parent, quota.Guarantees = parents[q.Namespace], guaranteesOf(q.Spec.Guaranteed, q.Status.Used)
		list.Items = append(list.Items, quota)
	}
	cluster := map[string]Quota{}
	for _, view := range objects.views {
		quota := newClusterQuota(&view, view.Spec, view.Status)
		if i := slices.IndexFunc(view.Status.Namespaces, func(n aaq.ResourceQuotaStatusByNamespace) bool { return n.Namespace == namespace }); i >= 0 {
			for j, usage := range quota.Resources {
				quota.Resources[j].UsedHere = new(view.Status.Namespaces[i].Status.Used[corev1.ResourceName(usage.Resource)])
			}
		}
		quota.AsOf = view.Status.TotalTime
		cluster[view.Name] = quota
	}
	if namespace == metav1.NamespaceAll {
		for _, q := range objects.cluster {
			cluster[q.Name] = newClusterQuota(&q, q.Spec, q.Status)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cluster)) {
		list.Items = append(list.Items, cluster[name])
	}
	addZeroGuarantees(list.Items)
	return list, nil
}

func newClusterQuota(object metav1.Object, spec aaq.ApplicationAwareClusterResourceQuotaSpec, status aaq.ApplicationAwareClusterResourceQuotaStatus) Quota {
	quota := newQuota(specs.ClusterQuota(object, spec), spec.Quota.Hard, status.Total.Used, status.QuotaOverview)
	quota.Parent, quota.Guarantees, quota.GuaranteedToTeams = status.Parent, guaranteesOf(spec.Guaranteed, status.Total.Used), status.GuaranteedToTeams
	return quota
}

func newQuota(q ledger.Quota, hard, used corev1.ResourceList, overview aaq.QuotaOverview) Quota {
	quota := Quota{
		Name: q.ID.Name, Namespace: q.ID.Namespace, Cluster: q.ID.IsCluster(), Order: specs.OrderNames[q.Order], Nodes: string(q.Nodes),
		Message: "Berth has not reported on this quota yet.", Waiting: ptr.Deref(overview.Waiting, 0), Resources: []Usage{},
		Warnings: specs.ReportedWarnings(overview.Conditions),
	}
	if condition := meta.FindStatusCondition(overview.Conditions, aaq.ConditionEnforced); condition != nil {
		quota.Enforced, quota.Message = condition.Status == metav1.ConditionTrue, condition.Message
		if quota.Enforced {
			quota.Message = ""
		}
	}
	if condition := meta.FindStatusCondition(overview.Conditions, aaq.ConditionCounted); condition != nil {
		quota.Doubt = condition.Message
	}
	for _, name := range slices.Sorted(maps.Keys(hard)) {
		quota.Resources = append(quota.Resources, newUsage(ledger.Key(name), charge.Amount(used[name]), charge.Amount(hard[name])))
	}
	return quota
}

func newUsage(key ledger.Key, used, hard ledger.Amount) Usage {
	return Usage{Resource: string(key), Used: charge.Quantity(key, used), Hard: charge.Quantity(key, hard), Free: charge.Quantity(key, hard.Minus(used))}
}
