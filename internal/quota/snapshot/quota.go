package snapshot

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// A Quota is a namespace's quota with its usage.
type Quota struct {
	Object       *aaq.ApplicationAwareResourceQuota
	Usage        ledger.Usage
	Guarantees   Guarantees
	Surroundings specs.Surroundings
}

// Guarantees is what a quota has to do with guarantees.
type Guarantees struct {
	ledger.GuaranteeState
	// Blockages is set only by Source.ClusterQuota, since it names the quotas of several teams.
	Blockages []ledger.Blockage
}

// Quota returns a namespace's quota, or nil if there is none.
func (s *Source) Quota(id ledger.QuotaID) (q *Quota) {
	s.engine.View(func(tx *engine.Tx) {
		if object := tx.Quotas.Quota(id); object != nil {
			q = &Quota{object, tx.Ledger.Usage(id), Guarantees{GuaranteeState: tx.Ledger.GuaranteeState(id)}, s.warnings.Surroundings(tx, id.Namespace)}
		}
	})
	return q
}

// Usage returns only the usage of a quota of either kind.
func (s *Source) Usage(id ledger.QuotaID) (usage ledger.Usage) {
	s.engine.View(func(tx *engine.Tx) { usage = tx.Ledger.Usage(id) })
	return usage
}

// A ClusterQuota is a cluster quota with its usage.
type ClusterQuota struct {
	Object       *aaq.ApplicationAwareClusterResourceQuota
	Usage        ledger.Usage
	Guarantees   Guarantees
	Surroundings specs.Surroundings
	// Listed has the members that a status shows. Partial is set if the quota has more than a status can list.
	Listed  []Member
	Partial bool
	// GatedNamespaces is that of the settings.
	GatedNamespaces metav1.LabelSelector
}

// A Member is a namespace's part of the usage of a cluster quota.
type Member struct {
	Namespace string
	Used      ledger.Amounts
}

// ClusterQuota returns a cluster quota, or nil if there is none, and all its members in order.
func (s *Source) ClusterQuota(name string) (q *ClusterQuota, members []string) {
	s.engine.View(func(tx *engine.Tx) {
		q, members = newClusterQuota(tx, name), tx.Ledger.Members(ledger.QuotaID{Name: name})
		if q != nil {
			q.Guarantees.Blockages = tx.Ledger.Blockages(ledger.QuotaID{Name: name})
		}
	})
	if q == nil {
		return nil, nil
	}
	// A change between the two holds of the lock has the quota read again.
	slices.Sort(members)
	listed := toList(q.Object, members)
	s.engine.View(func(tx *engine.Tx) {
		q.list(tx, listed)
		q.Surroundings = s.warnings.Surroundings(tx, members...)
	})
	return q, members
}

// AppliedQuota returns a cluster quota as one of its members may see it, or nil if the namespace is not a member. It also
// reports whether the namespace is being deleted.
func (s *Source) AppliedQuota(m ledger.Membership) (q *ClusterQuota, terminating bool) {
	s.engine.View(func(tx *engine.Tx) {
		if _, member := tx.Ledger.UsedIn(m.Quota, m.Namespace); !member {
			return
		}
		q, terminating = newClusterQuota(tx, m.Quota.Name), !active(tx, m.Namespace)
		// A partial list is of little use, and a copy of it in each of thousands of namespaces would fill the API's storage.
		listed := []string{m.Namespace}
		if !q.Partial {
			listed = toList(q.Object, slices.Sorted(slices.Values(tx.Ledger.Members(m.Quota))))
		}
		q.list(tx, listed)
		// A tenant reads the result, so its warnings tell of no other member.
		q.Surroundings = s.warnings.Surroundings(tx, m.Namespace)
	})
	return q, terminating
}

func newClusterQuota(tx *engine.Tx, name string) *ClusterQuota {
	quota := tx.Quotas.ClusterQuota(name)
	if quota == nil {
		return nil
	}
	usage := tx.Ledger.Usage(ledger.QuotaID{Name: name})
	return &ClusterQuota{
		Object: quota.Object, Usage: usage, Partial: usage.Members > mostListed(quota.Object), GatedNamespaces: tx.Settings().GatedNamespaces,
		Guarantees: Guarantees{GuaranteeState: tx.Ledger.GuaranteeState(ledger.QuotaID{Name: name})},
	}
}

func (q *ClusterQuota) list(tx *engine.Tx, namespaces []string) {
	for _, namespace := range namespaces {
		used, _ := tx.Ledger.UsedIn(ledger.QuotaID{Name: q.Object.Name}, namespace)
		q.Listed = append(q.Listed, Member{namespace, used})
	}
}

// maxObjectBytes keeps a quota, with its limits repeated for each member, under the 1.5 MiB that etcd takes.
const maxObjectBytes = 1280 << 10

// mostListed returns how many members a status can list.
func mostListed(quota *aaq.ApplicationAwareClusterResourceQuota) int {
	// The spec, the total, their managed fields and kubectl's annotation take less than this many members.
	const perMember, perAmount, others = 128, 32, 4
	size := perMember
	for key := range quota.Spec.Quota.Hard {
		size += 2 * (len(key) + perAmount)
	}
	room := maxObjectBytes
	for key := range quota.Spec.Guaranteed {
		room -= 2 * (others + 1) * (len(key) + perAmount)
	}
	return min(max(room/size-others, 0), aaq.MaxListedNamespaces)
}

// toList chooses among a quota's sorted members: first those that its status lists already, and then others by name.
func toList(quota *aaq.ApplicationAwareClusterResourceQuota, members []string) (listed []string) {
	most := mostListed(quota)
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
