package report

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/gate"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// A clusterUsage is a cluster quota with its use at one moment.
type clusterUsage struct {
	quota *aaq.ApplicationAwareClusterResourceQuota
	usage ledger.Usage
	// listed has the members that a status shows, and used their parts.
	listed []string
	used   []ledger.Amounts
}

func newClusterUsage(s gate.State, quota *aaq.ApplicationAwareClusterResourceQuota, listed []string) clusterUsage {
	id := ledger.QuotaID{Name: quota.Name}
	t := clusterUsage{quota: quota, usage: s.Usage(id), listed: listed}
	for _, namespace := range listed {
		used, _ := s.UsedIn(id, namespace)
		t.used = append(t.used, used)
	}
	return t
}

// maxObjectBytes keeps a quota, with its limits repeated for each member, under the 1.5 MiB that etcd takes.
const maxObjectBytes = 1280 << 10

// listCap returns how many members a status can list.
func listCap(quota *aaq.ApplicationAwareClusterResourceQuota) int {
	// The spec, the total, their managed fields and kubectl's annotation take less than this many members.
	const perMember, perAmount, others = 128, 32, 4
	size := perMember
	for key := range quota.Spec.Quota.Hard {
		size += 2 * (len(key) + perAmount)
	}
	return min(max(maxObjectBytes/size-others, 0), aaq.MaxListedNamespaces)
}

// firstSeen returns the members to list: those listed already, then others by name, up to the cap.
func firstSeen(quota *aaq.ApplicationAwareClusterResourceQuota, members []string) (listed []string) {
	slices.Sort(members)
	most := listCap(quota)
	for _, entry := range quota.Status.Namespaces {
		if _, member := slices.BinarySearch(members, entry.Namespace); member && len(listed) < most {
			listed = append(listed, entry.Namespace)
		}
	}
	for _, namespace := range members {
		if len(listed) < most && !slices.Contains(listed, namespace) {
			listed = append(listed, namespace)
		}
	}
	return listed
}

func (t clusterUsage) write(status *aaq.ApplicationAwareClusterResourceQuotaStatus, generation int64, conditions ...metav1.Condition) {
	hard := t.quota.Spec.Quota.Hard
	status.Total = quotaStatus(hard, t.usage.Used)
	status.NamespaceCount = new(int32(t.usage.Members))
	status.Namespaces = nil
	for i, namespace := range t.listed {
		status.Namespaces = append(status.Namespaces, aaq.ResourceQuotaStatusByNamespace{Namespace: namespace, Status: quotaStatus(hard, t.used[i])})
	}
	setOverview(&status.QuotaOverview, status.Total, t.usage.Waiting, generation, conditions...)
}

func (r *Reporter) syncClusterQuota(ctx context.Context, name string) error {
	var (
		t      clusterUsage
		around specs.Surroundings
	)
	r.gate.Read(func(s gate.State) {
		if quota := s.ClusterQuota(name); quota != nil {
			members := s.Members(ledger.QuotaID{Name: name})
			t, around = newClusterUsage(s, quota, firstSeen(quota, members)), s.Surroundings(members...)
		}
	})
	if t.quota == nil {
		return nil
	}
	want := t.quota.DeepCopy()
	t.write(&want.Status, want.Generation, enforcedAcross(t.quota, around), specs.Effective(around.Warnings(t.quota.Spec.Quota)))
	setCounted(&want.Status.QuotaOverview, t.usage.Unknown, true)
	if equality.Semantic.DeepEqual(want.Status, t.quota.Status) {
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
