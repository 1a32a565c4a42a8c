package report

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/gate"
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
	var (
		id      = ledger.QuotaID{Name: name}
		members []string
		now     round
		spec    corev1.ResourceQuotaSpec
		around  specs.Surroundings
	)
	r.gate.Read(func(s gate.State) {
		members = s.Members(id)
		if len(members) > 0 && len(members) > listCap(s.ClusterQuota(name)) {
			quota := s.ClusterQuota(name)
			now.shown = fmt.Sprint(quota.UID, quota.Generation, specs.Annotations(quota), s.Usage(id).Unknown, s.Settings().GatedNamespaces)
			spec, around = quota.Spec.Quota, s.Surroundings(members...)
		}
	})
	if now.shown != "" {
		// A namespace that joins or leaves has its own view written, so the number of ungated members is left out.
		now.shown += fmt.Sprint(slices.DeleteFunc(around.Warnings(spec), func(w specs.Warning) bool { return w.Reason == aaq.ReasonNamespaceNotGated }))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	views := r.sweptViews
	if before := r.rounds[name]; now.shown != "" && now.shown == before.shown {
		slices.Sort(members)
		next, _ := slices.BinarySearch(members, before.last+" ") // a space sorts before all that a name can hold
		members = slices.Concat(members[next:], members[:next])[:min(viewsPerSweep, len(members))]
		views, now.last = r.ownViews, members[len(members)-1]
	}
	r.rounds[name] = now
	if now.shown == "" {
		delete(r.rounds, name)
	}
	for _, namespace := range members {
		views.add(ledger.Membership{Quota: id, Namespace: namespace})
	}
	return nil
}
