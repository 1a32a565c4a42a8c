package review

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

// pageSize is how many pods, workloads and limits an answer has together, which keeps it to one or two megabytes.
const pageSize = 10_000

// A row is a pod of the answer, before its reason has an index.
type row struct {
	berth.WaitingPod
	// place does not tell teams apart. turn is that of its team, or zero: see ledger.Ledger.TeamOrder.
	place ledger.Place
	turn  int
	// Either reason is set, or the pod has otherGates.
	reason     *ledger.Reason
	otherGates string
	// workload may be nil.
	workload *snapshot.Workload
}

// key orders the pages. Unlike a position, it does not change between two of them.
func (r *row) key() string { return r.Namespace + " " + r.Name } // a space sorts before all that a name can hold

// compare puts rows in the order of release, as the teams' turns stand now.
func (r *row) compare(other *row) int {
	a, b := r.place, other.place
	if r.turn != other.turn && !a.Urgent && !b.Urgent && a.Guaranteed == b.Guaranteed {
		return cmp.Compare(r.turn, other.turn)
	}
	return a.Compare(b)
}

// listQueue answers for one namespace or, if that is empty, for all.
func (r *reviewer) listQueue(namespace string, spec berth.QueueReviewSpec) berth.QueueReviewStatus {
	namespaces := []string{namespace}
	var turns map[string]int
	if namespace == metav1.NamespaceAll {
		namespaces, turns = r.snapshots.Namespaces(), r.snapshots.TeamOrder()
	}
	var rows []*row
	for _, name := range namespaces {
		rows = appendRows(rows, name, r.snapshots.Queue(name))
	}
	for _, row := range rows {
		row.turn = turns[row.Namespace]
	}
	return page(rows, namespace, spec, pageSize)
}

func appendRows(rows []*row, namespace string, queue snapshot.Queue) []*row {
	add := func(name string, created int64, r *row) {
		r.Namespace, r.Name, r.Priority, r.Created = namespace, name, r.place.Priority, metav1.Unix(created, 0)
		r.workload = queue.Workloads[name]
		if machine, runs := queue.Machines[name]; runs {
			r.VirtualMachine, r.Migration = machine.Name, machine.Migration != ""
		}
		rows = append(rows, r)
	}
	for _, waiter := range slices.Concat(queue.BeingReleased, queue.Waiters) {
		add(waiter.Name, waiter.Created, &row{place: waiter.Place, reason: waiter.Reason})
	}
	for _, pod := range queue.WithOtherGates {
		add(pod.Name, pod.Object.Created, &row{place: ledger.Place{Priority: pod.Object.Priority, Created: pod.Object.Created}, otherGates: pod.OtherGates})
	}
	return rows
}

// page numbers the rows in the order of release, and returns those that a question asks for.
func page(rows []*row, namespace string, spec berth.QueueReviewSpec, size int) (status berth.QueueReviewStatus) {
	slices.SortFunc(rows, (*row).compare)
	var position int32
	for _, r := range rows {
		if r.reason != nil {
			position++
			r.Position = position
		}
	}
	rows = slices.DeleteFunc(rows, func(r *row) bool { return spec.PodName != "" && r.Name != spec.PodName || r.key() <= spec.Continue })
	slices.SortFunc(rows, func(a, b *row) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name)) })

	// The pods of one cost share their reason.
	type reasonID struct {
		reason     *ledger.Reason
		otherGates string
	}
	indexes, workloads := map[reasonID]int32{}, map[*snapshot.Workload]*int32{}
	for i, r := range rows {
		if size <= 0 {
			status.Continue = rows[i-1].key()
			break
		}
		size--
		id := reasonID{r.reason, r.otherGates}
		index, known := indexes[id]
		if !known {
			index = int32(len(status.Reasons))
			indexes[id] = index
			status.Reasons = append(status.Reasons, r.waitReason(namespace))
			size -= len(status.Reasons[index].Limits)
		}
		if r.workload != nil && workloads[r.workload] == nil {
			workloads[r.workload] = new(int32(len(status.Workloads)))
			status.Workloads = append(status.Workloads, workloadOf(r.workload))
			size--
		}
		r.ReasonIndex, r.WorkloadIndex = index, workloads[r.workload]
		status.Pods = append(status.Pods, r.WaitingPod)
	}
	return status
}

func (r *row) waitReason(visibleNamespace string) berth.WaitReason {
	if r.reason == nil {
		return berth.WaitReason{Reason: string(explain.OtherGates), Message: explain.HeldByOtherGates(r.otherGates)}
	}
	return waitReason(r.reason, visibleNamespace)
}

// waitReason puts a reason into words for a caller who may see the pods of one namespace or, if that is empty, of all.
func waitReason(reason *ledger.Reason, visibleNamespace string) berth.WaitReason {
	out := berth.WaitReason{Reason: string(reason.Kind), Message: explain.Brief(reason), GangPods: int32(reason.Pods)}
	switch {
	case reason.Kind == ledger.NoRoom:
		out.Message += explain.UnseenUse(reason)
	case reason.Kind == ledger.Behind && visibleNamespace != metav1.NamespaceAll && reason.Ahead.Namespace != visibleNamespace:
		out.Message = "behind a pod of another namespace in the strict order of " + explain.QuotaName(reason.Quota)
	}
	if reason.Guarantee.Name != "" {
		out.Guarantee, out.Blocked = new(referenceTo(reason.Guarantee)), string(reason.Blocked)
	}
	for _, limit := range reason.Limits {
		out.Limits = append(out.Limits, berth.RequestedLimit{
			Quota: limit.Quota.Name, Cluster: limit.Quota.IsCluster(), Resource: string(limit.Key),
			Requested: charge.Quantity(limit.Key, limit.Ask), Used: charge.Quantity(limit.Key, limit.Used), Hard: charge.Quantity(limit.Key, limit.Hard),
		})
	}
	return out
}

func referenceTo(id ledger.QuotaID) berth.QuotaReference {
	return berth.QuotaReference{Name: id.Name, Cluster: id.IsCluster()}
}
