package ledger_test

import (
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// guaranteeReports has what was last read of each quota, as a status would.
type guaranteeReports map[ledger.QuotaID]string

// check compares what the ledger keeps for reports with the queue and the quotas, and fails if it has changed unannounced.
func (reports guaranteeReports) check(t *rapid.T, w *sharedWorld) {
	changes := w.TakeChanges()
	for membership := range changes.Usage {
		delete(reports, membership.Quota)
	}
	for id := range changes.Guarantees {
		delete(reports, id)
	}
	var blockages []ledger.Blockage
	for _, name := range teams {
		for _, waiter := range w.Waiters(name) {
			if r := waiter.Reason; r.Blocked != "" && r.Blocked != ledger.ByMinimumRun {
				blockages = append(blockages, ledger.Blockage{Guarantee: r.Guarantee, Why: r.Blocked})
			}
		}
	}
	for _, id := range sharedQuotas {
		quota, exists := w.quotas[id]
		if !exists || len(w.members(id)) == 0 {
			delete(reports, id)
			continue
		}
		state, kept := w.GuaranteeState(id), w.Blockages(id)
		now := fmt.Sprint(state, kept)
		if before, read := reports[id]; read && before != now {
			t.Fatalf("%v went from %s to %s, and no change says so", id, before, now)
		}
		reports[id] = now

		for _, why := range state.Blocked {
			kept = append(kept, ledger.Blockage{Guarantee: id, Why: why})
		}
		for _, b := range slices.Concat(blockages, kept) {
			if want := slices.Contains(blockages, b) && (b.Guarantee == id || w.inside(b.Guarantee, id)); slices.Contains(kept, b) != want {
				t.Fatalf("%v has the blockages %v, and the queue has %v", id, kept, blockages)
			}
		}
		for key, hard := range quota.Hard {
			if over := slices.Contains(state.Flaws, ledger.Flaw{Kind: ledger.OverHard, In: id, Key: key}); over != state.Inside[key].Exceeds(hard) {
				t.Fatalf("%v has %v of %v guaranteed inside it, and the flaws %v", id, state.Inside[key], hard, state.Flaws)
			}
		}
	}
}
