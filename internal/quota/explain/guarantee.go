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

// Blocked says why a guarantee cannot be restored.
func Blocked(blocked ledger.Blocked) string {
	switch blocked {
	case ledger.ByServices:
		return "the room is held by services that cannot be evicted"
	case ledger.ByRefusals:
		return "the borrowers' evictions are being refused, as by a disruption budget"
	case ledger.ByNodes:
		return "no node could take it even if the borrowers were evicted"
	}
	return "too much of the room is held by work that cannot be evicted, or that is within a guarantee too"
}

func notPreemptible(r *ledger.Reason) string {
	format := func(amount ledger.Amount) string { return charge.Format(r.Key, amount) }
	u := r.Unlent
	if u.Ask.Exceeds(u.Most) {
		return fmt.Sprintf("%s can never fit, as it is not preemptible and asks %s %s, and only %s is not guaranteed to other teams",
			asker(r), format(u.Ask), r.Key, format(u.Most))
	}
	return fmt.Sprintf("%s is not preemptible and asks %s %s, and only %s is left that is not guaranteed to other teams",
		asker(r), format(u.Ask), r.Key, format(u.Free))
}
