package report

import (
	"context"
	"fmt"
	"slices"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// viewsPerSweep is how many views of a large cluster quota one sweep gives its present total.
const viewsPerSweep = 10

// A round goes through the views of a large cluster quota, a few at each sweep.
type round struct {
	// shown has what every view must show at once, and last is the member that was reached.
	shown, last string
}

// sweepAll has the next sweep of a cluster quota look at every view.
func (r *Reporter) sweepAll(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.rounds, name)
	r.sweeps.add(name)
}

// sweep queues the views of a cluster quota that has changed. If it has too many members to list and only
// its use has changed, it queues the next few.
func (r *Reporter) sweep(_ context.Context, name string) error {
	var now round
	q, members := r.snapshots.ClusterQuota(name)
	if q != nil && q.Partial {
		// A namespace that joins or leaves has its own view written, so the number of ungated members is left out.
		warnings := slices.DeleteFunc(q.Surroundings.Warnings(q.Object.Spec.Quota, q.Object.Spec.Guaranteed, q.Object.Spec.NodeSelector), func(w specs.Warning) bool { return w.Reason == aaq.ReasonNamespaceNotGated })
		g := clusterGuarantees(q, true)
		now.shown = fmt.Sprint(q.Object.UID, q.Object.Generation, specs.Annotations(q.Object), q.Usage.Unknown, q.GatedNamespaces, warnings,
			g.Parent, len(g.Inside) > 0, g.condition().Message)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	views := r.sweptViews
	if before := r.rounds[name]; now.shown != "" && now.shown == before.shown {
		next, _ := slices.BinarySearch(members, before.last+" ") // a space sorts before all that a name can hold
		members = slices.Concat(members[next:], members[:next])[:min(viewsPerSweep, len(members))]
		views, now.last = r.ownViews, members[len(members)-1]
	}
	r.rounds[name] = now
	if now.shown == "" {
		delete(r.rounds, name)
	}
	for _, namespace := range members {
		views.add(ledger.Membership{Quota: ledger.QuotaID{Name: name}, Namespace: namespace})
	}
	return nil
}
