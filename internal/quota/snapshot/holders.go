package snapshot

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// Holders is who holds the room of one quota.
type Holders struct {
	// Hard also has the keys that the quota only guarantees, with those amounts.
	Hard    ledger.Amounts
	Objects []Holder
	Kept    []ledger.KeptRoom
}

// A Holder is a pod, or another object, that holds room.
type Holder struct {
	ledger.Holder
	// Price is its part of the use. What it shares with other holders is in the price of only one of them.
	Price ledger.Price
	// Pod is nil unless it is a stored pod, and Workload unless that belongs to one.
	Pod      *price.Record
	Workload *Workload
	// Borrowing has no quota unless it may be evicted.
	Borrowing ledger.Borrowing
}

// A Rival is a pod or a gang that waits before another.
type Rival struct {
	ledger.Rival
	Workload *Workload
}

// An Outlook is how one pod stands in the queue.
type Outlook struct {
	*ledger.Outlook
	// Workload may be nil.
	Workload *Workload
}

// Outlook returns that of a pod that waits for room or for its turn, or else nil.
func (s *Source) Outlook(namespace, name string) (outlook *Outlook) {
	id := ledger.ID{Resource: charge.Pods, Namespace: namespace, Name: name}
	s.engine.View(func(tx *engine.Tx) {
		if found := tx.Ledger.Outlook(id); found != nil {
			outlook = &Outlook{found, s.workloads(tx).of(tx.Pods.Get(id), found.Gang)}
		}
	})
	return outlook
}

// Applies reports whether a quota applies in a namespace.
func (s *Source) Applies(id ledger.QuotaID, namespace string) (applies bool) {
	s.engine.View(func(tx *engine.Tx) { applies = slices.Contains(tx.Ledger.QuotasIn(namespace), id) })
	return applies
}

// Holders returns who holds the room of a quota, or nil if there is no such quota. It visits every object under the quota.
func (s *Source) Holders(id ledger.QuotaID) *Holders {
	var (
		holders Holders
		exists  bool
	)
	s.engine.View(func(tx *engine.Tx) {
		holders.Hard, exists = tx.Ledger.Hard(id)
		if guaranteed := guaranteeOf(tx, id); len(guaranteed) > 0 {
			all := charge.Amounts(guaranteed)
			maps.Copy(all, holders.Hard)
			holders.Hard = all
		}
	})
	if !exists {
		return nil
	}
	s.eachMember(id, func(w workloads, namespace string) int {
		objects, kept := w.tx.Ledger.Holders(id, namespace)
		holders.Objects, holders.Kept = slices.Grow(holders.Objects, len(objects)), append(holders.Kept, kept...)
		borrowers := w.tx.Ledger.Borrowers(namespace)
		for _, object := range objects {
			holder := Holder{Holder: object, Borrowing: borrowers[object.ID]}
			if p := w.tx.Pods.Get(object.ID); p != nil && object.ID.Resource == charge.Pods {
				holder.Pod, holder.Workload = p.Record, w.of(p, object.Gang)
			}
			holders.Objects = append(holders.Objects, holder)
		}
		return len(objects)
	})
	setPrices(holders.Objects)
	return &holders
}

func guaranteeOf(tx *engine.Tx, id ledger.QuotaID) corev1.ResourceList {
	if quota := tx.Quotas.Quota(id); quota != nil {
		return quota.Spec.Guaranteed
	}
	if quota := tx.Quotas.ClusterQuota(id.Name); quota != nil && id.IsCluster() {
		return quota.Object.Spec.Guaranteed
	}
	return nil
}

// Ahead returns the workloads that wait for a limit before a place, in all of its quota's namespaces.
func (s *Source) Ahead(id ledger.QuotaID, key ledger.Key, place ledger.Place) (ahead []Rival) {
	s.eachMember(id, func(w workloads, namespace string) int {
		rivals := w.tx.Ledger.Ahead(id, key, namespace, place)
		for _, rival := range rivals {
			ahead = append(ahead, Rival{rival, w.of(w.tx.Pods.Get(rival.ID), rival.Gang)})
		}
		return len(rivals)
	})
	return ahead
}

// copiesPerHold is after how many copies the lock is given up, so that a quota of many namespaces holds up no release.
const copiesPerHold = 2000

// eachMember runs a function under the lock for each namespace of a quota. The function returns how much it has copied.
func (s *Source) eachMember(id ledger.QuotaID, copyOut func(w workloads, namespace string) int) {
	var left []string
	s.engine.View(func(tx *engine.Tx) { left = tx.Ledger.Members(id) })
	for len(left) > 0 {
		s.engine.View(func(tx *engine.Tx) {
			w := s.workloads(tx)
			for copied := 0; copied < copiesPerHold && len(left) > 0; left = left[1:] {
				copied += 1 + copyOut(w, left[0])
			}
		})
	}
}

// setPrices charges a shared claim, or a machine that has two pods, to the first holder by name. Pods come before other
// objects, so that a ResourceClaim is a holder of its own only while no pod uses it.
func setPrices(holders []Holder) {
	rank := func(h Holder) string {
		if h.ID.Resource == charge.Pods {
			return ""
		}
		return h.ID.Resource
	}
	slices.SortFunc(holders, func(a, b Holder) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.ID.Name, b.ID.Name)) })

	type shared struct{ namespace, instance, claim string }
	charged := map[shared]ledger.Price{}
	unpaid := func(what shared, whole ledger.Price) ledger.Price {
		before := charged[what]
		charged[what] = before.Max(whole)
		return whole.Minus(before)
	}
	for i := range holders {
		h := &holders[i]
		h.Price = h.Cost.Price
		if h.Cost.Instance != "" {
			h.Price = unpaid(shared{namespace: h.ID.Namespace, instance: h.Cost.Instance}, h.Price)
		}
		for _, claim := range h.Cost.Claims {
			h.Price = h.Price.Plus(unpaid(shared{namespace: h.ID.Namespace, claim: claim.Name}, claim.Price))
		}
	}
}
