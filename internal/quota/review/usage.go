package review

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

// workloadOf returns a workload as an answer has it.
func workloadOf(w *snapshot.Workload) berth.Workload {
	workload := ownedBy(w.Owner.Kind, w.Owner.Name)
	if w.Gang != "" {
		workload.Gang = gangID(w.Gang)
	}
	// A gang that is named after its controller has no name of its own.
	if !strings.Contains(w.GangName, "/") {
		workload.GangName = bounded(w.GangName)
	}
	return workload
}

func ownedBy(kind, name string) berth.Workload {
	return berth.Workload{Kind: bounded(kind), Name: bounded(name)}
}

// bounded cuts what is longer than the name of any object. An owner reference may hold text of any length.
func bounded(name string) string { return fmt.Sprintf("%.253s", name) }

// gangID hides the ledger's name for a gang, so that nobody comes to depend on its form.
func gangID(name string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))) }

// usages sums, by workload, what is held or asked of some limits.
type usages struct {
	hard ledger.Amounts
	// visible is the one namespace whose names the caller may see or, if it is empty, all are.
	visible string
	byKey   map[usageKey]*usage
	hidden  usage
}

// A usageKey has either a gang, or a kind and a name.
type usageKey struct{ namespace, gang, kind, name string }

type usage struct {
	berth.WorkloadUsage
	amounts, kept ledger.Amounts
	// ends is the latest deadline of its pods, and endless is set if one of them has none.
	ends    int64
	endless bool
	// share is the largest that it has of a limit.
	share float64
}

func newUsages(hard ledger.Amounts, visible string) *usages {
	return &usages{hard: hard, visible: visible, byKey: map[usageKey]*usage{}}
}

// find returns the usage under a key. A new one gets its workload from the function.
func (u *usages) find(key usageKey, describe func() berth.Workload) *usage {
	if u.visible != metav1.NamespaceAll && key.namespace != u.visible {
		return &u.hidden
	}
	if u.byKey[key] == nil {
		u.byKey[key] = &usage{WorkloadUsage: berth.WorkloadUsage{Namespace: key.namespace, Workload: describe()}}
	}
	return u.byKey[key]
}

func (u *usages) named(namespace, kind, name string) *usage {
	return u.find(usageKey{namespace: namespace, kind: kind, name: name}, func() berth.Workload { return ownedBy(kind, name) })
}

// of returns the usage to which an object adds. Its workload may be nil.
func (u *usages) of(id ledger.ID, w *snapshot.Workload) *usage {
	switch {
	case id.Resource != charge.Pods:
		return u.named(id.Namespace, id.Resource, "") // the caller's right to list pods does not show their names
	case w == nil || w.Gang == "" && w.Owner.Name == "":
		return u.named(id.Namespace, "Pod", id.Name)
	case w.Gang == "":
		return u.named(id.Namespace, w.Owner.Kind, w.Owner.Name)
	}
	gang := u.find(usageKey{namespace: id.Namespace, gang: w.Gang}, func() berth.Workload { return workloadOf(w) })
	if gang.Kind != w.Owner.Kind || gang.Name != w.Owner.Name {
		gang.Kind, gang.Name = "", "" // its members have different owners
	}
	return gang
}

func (u *usages) limits(price ledger.Price) bool {
	return slices.ContainsFunc(price, func(c ledger.Charge) bool {
		_, limited := u.hard[c.Key]
		return limited
	})
}

// plus adds the limited part of a price to a sum, which may be nil.
func (u *usages) plus(sum ledger.Amounts, price ledger.Price) ledger.Amounts {
	if sum == nil {
		sum = ledger.Amounts{}
	}
	for _, c := range price {
		if _, limited := u.hard[c.Key]; limited {
			sum.Add(c.Key, c.Amount)
		}
	}
	return sum
}

func (u *usages) addHolders(holders *snapshot.Holders) {
	for _, h := range holders.Objects {
		// A pod counts also if another has paid for the claim that they share.
		if u.limits(h.Price) || h.Pod != nil && u.limits(h.Cost.Total()) {
			u.addHolder(h)
		}
	}
	for _, room := range holders.Kept {
		if u.limits(room.Price) {
			sum := u.keeper(room)
			sum.kept = u.plus(sum.kept, room.Price)
		}
	}
}

func (u *usages) addHolder(h snapshot.Holder) {
	sum, lifetime := u.of(h.ID, h.Workload), h.Cost.Lifetime
	sum.amounts = u.plus(sum.amounts, h.Price)
	sum.Service, sum.ends, sum.endless = sum.Service || lifetime.Service, max(sum.ends, lifetime.Ends), sum.endless || lifetime.Ends == 0
	if h.ID.Resource == charge.Pods {
		sum.Pods++
	}
	if b := borrowingOrNil(h.Borrowing); b != nil && (sum.Borrowing == nil || b.EvictableFrom.Before(&sum.Borrowing.EvictableFrom)) {
		sum.Borrowing = b
	}
	switch {
	case h.Pod == nil:
	case h.Pod.Finished:
		sum.Finished++
	case h.Pod.Unschedulable:
		sum.Unschedulable++
	case h.Pod.BackingOff:
		sum.BackingOff++
	}
}

// keeper returns the usage of the gang or the service for which room is kept.
func (u *usages) keeper(room ledger.KeptRoom) *usage {
	if room.Gang != "" {
		return u.find(usageKey{namespace: room.Namespace, gang: room.Gang}, func() berth.Workload { return berth.Workload{Gang: gangID(room.Gang)} })
	}
	service, _ := replica.ServiceOf(room.Owner)
	groupKind, name, _ := strings.Cut(service, "/")
	kind, _, _ := strings.Cut(groupKind, ".")
	return u.named(room.Namespace, kind, name)
}

func (u *usages) addRivals(key ledger.Key, rivals []snapshot.Rival) {
	for _, rival := range rivals {
		sum := u.of(rival.ID, rival.Workload)
		sum.amounts, sum.Pods = u.plus(sum.amounts, ledger.Price{{Key: key, Amount: rival.Ask}}), sum.Pods+int32(rival.Pods)
	}
}

// largest lists at most so many workloads, and sums the rest.
func (u *usages) largest(most int) (list berth.WorkloadUsages) {
	all := slices.Collect(maps.Values(u.byKey))
	for _, sum := range all {
		for _, amounts := range []ledger.Amounts{sum.amounts, sum.kept} {
			for key := range amounts {
				sum.share = max(sum.share, sum.amounts[key].Plus(sum.kept[key]).ShareOf(u.hard[key]))
			}
		}
	}
	slices.SortFunc(all, func(a, b *usage) int {
		return cmp.Or(cmp.Compare(b.share, a.share), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.GangName, b.GangName), cmp.Compare(a.Gang, b.Gang))
	})
	most = min(most, len(all))
	for _, sum := range all[:most] {
		item := sum.WorkloadUsage
		item.Usage = *sum.total()
		if !sum.endless {
			item.Deadline = timeOrNil(sum.ends)
		}
		list.Largest = append(list.Largest, item)
	}
	if most < len(all) {
		var rest usage
		for _, sum := range all[most:] {
			rest.amounts, rest.kept = u.plus(rest.amounts, ledger.NewPrice(sum.amounts)), u.plus(rest.kept, ledger.NewPrice(sum.kept))
			rest.Pods, rest.Finished = rest.Pods+sum.Pods, rest.Finished+sum.Finished
			rest.Unschedulable, rest.BackingOff = rest.Unschedulable+sum.Unschedulable, rest.BackingOff+sum.BackingOff
		}
		list.Smaller = rest.total()
	}
	if u.hidden.amounts != nil || u.hidden.kept != nil {
		list.OtherNamespaces = u.hidden.total()
	}
	return list
}

func (sum *usage) total() *berth.Usage {
	total := sum.Usage
	total.Amounts, total.Kept = quantities(sum.amounts), quantities(sum.kept)
	return &total
}

func quantities(amounts ledger.Amounts) map[string]resource.Quantity {
	list := make(map[string]resource.Quantity, len(amounts))
	for key, amount := range amounts {
		list[string(key)] = charge.Quantity(key, amount)
	}
	return list
}

// timeOrNil converts one of the ledger's times, of which zero is none.
func timeOrNil(seconds int64) *metav1.Time {
	if seconds == 0 {
		return nil
	}
	return new(metav1.Unix(seconds, 0))
}
