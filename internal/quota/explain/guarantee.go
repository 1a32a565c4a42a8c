package explain

import (
	"fmt"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// guarantee says what is being done for a pod that is within its team's guarantee, and nothing for any other.
func guarantee(r *ledger.Reason) string {
	if r.Guarantee.Name == "" {
		return ""
	}
	within := "; it is within the guarantee of " + QuotaName(r.Guarantee)
	switch r.Blocked {
	case "":
		return within + ", and its room is being freed"
	case ledger.ByMinimumRun:
		return within + ", and borrowers will be evicted once they have had their minimum run"
	}
	return within + ", but " + Blocked(r.Blocked)
}

// keptFor names the work that has the room of a pod whose reason is Reclaimed.
func keptFor(r *ledger.Reason) string {
	if r.Guarantee.Name != "" {
		return "other work that is within a guarantee, and was first"
	}
	return "work that is within a guarantee"
}

// Blocked says why a guarantee cannot be restored.
func Blocked(blocked ledger.Blocked) string {
	switch blocked {
	case ledger.ByServices:
		return "the room is held by services that are not preemptible"
	case ledger.ByRefusals:
		return "the borrowers' evictions are being refused, as by a disruption budget"
	case ledger.ByNodes:
		return "no node could take it even if the borrowers were evicted"
	}
	return "too much of the room is held by work that is not preemptible, or is within a guarantee too"
}

func notPreemptible(r *ledger.Reason) string {
	format := func(amount ledger.Amount) string { return charge.Format(r.Key, amount) }
	u := r.Unlent
	if u.NeverFits() {
		return fmt.Sprintf("%s can never fit, as it is not preemptible and asks %s %s, and only %s is not guaranteed to other teams",
			asker(r), format(u.Ask), r.Key, format(u.Most))
	}
	if u.Free.IsZero() {
		return fmt.Sprintf("%s is not preemptible and asks %s %s, and all that is free is guaranteed to other teams", asker(r), format(u.Ask), r.Key)
	}
	return fmt.Sprintf("%s is not preemptible and asks %s %s, and only %s is left that is not guaranteed to other teams",
		asker(r), format(u.Ask), r.Key, format(u.Free))
}
