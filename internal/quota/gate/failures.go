package gate

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// failureMemory is how long a failed write and a refused one are remembered. Kubernetes' controllers wait up
// to 1,000 seconds before they try again.
const failureMemory = 20 * time.Minute

// slowWrite is the age at which a write that has not landed is taken for a failed one.
const slowWrite = 2 * time.Second

// failures keeps a namespace whose writes keep failing from starving the writes of its neighbours. Those cannot
// wait in the queue, where ledger.Yields would protect them, so what they were refused is remembered instead.
type failures struct {
	ledger *ledger.Ledger
	// admitted has each namespace's recent writes, oldest first.
	admitted map[string][]admittedWrite
	// failed has the time at which each namespace last had a write lapse.
	failed map[string]time.Time
	// refused has, by limit and namespace, the last write that only writes in flight left no room for.
	refused map[limitName]map[string]refusedWrite
}

type admittedWrite struct {
	reservation ledger.Reservation
	at          time.Time
}

type limitName struct {
	quota ledger.QuotaID
	key   ledger.Key
}

type refusedWrite struct {
	ask ledger.Amount
	at  time.Time
}

func newFailures(l *ledger.Ledger) failures {
	return failures{ledger: l, admitted: map[string][]admittedWrite{}, failed: map[string]time.Time{}, refused: map[limitName]map[string]refusedWrite{}}
}

// admit notes a write that has got its room.
func (f *failures) admit(r ledger.Reservation) {
	namespace := r.ID.Namespace
	f.admitted[namespace] = append(f.inFlight(namespace), admittedWrite{r, time.Now()})
	for limit, byNamespace := range f.refused {
		if write, found := byNamespace[namespace]; found && !write.ask.Exceeds(r.Cost().Price.Of(limit.key)) {
			delete(byNamespace, namespace)
		}
	}
}

// inFlight returns a namespace's recent writes, beginning with the oldest that still holds room.
func (f *failures) inFlight(namespace string) []admittedWrite {
	writes := f.admitted[namespace]
	for len(writes) > 0 && !f.ledger.Outstanding(writes[0].reservation) {
		writes = writes[1:]
	}
	return writes
}

// lapse notes a write that is about to be given up.
func (f *failures) lapse(r ledger.Reservation) {
	if f.ledger.Outstanding(r) {
		f.failed[r.ID.Namespace] = time.Now()
	}
}

// refuse notes a write that was refused, if it would have fitted without the writes in flight.
func (f *failures) refuse(namespace string, denial *ledger.Reason) {
	reallyShort := func(figure ledger.Figure) bool { return !figure.FitsWithoutWrites() }
	if denial.Kind != ledger.NoRoom || slices.ContainsFunc(denial.Figures, reallyShort) {
		return
	}
	f.forgetOld()
	for _, figure := range denial.Figures {
		limit := limitName{figure.Quota, figure.Key}
		if !limit.quota.IsCluster() {
			continue
		}
		if f.refused[limit] == nil {
			f.refused[limit] = map[string]refusedWrite{}
		}
		f.refused[limit][namespace] = refusedWrite{figure.Ask, time.Now()}
	}
}

func (f *failures) forgetOld() {
	for limit, byNamespace := range f.refused {
		maps.DeleteFunc(byNamespace, func(_ string, write refusedWrite) bool { return time.Since(write.at) > failureMemory })
		if len(byNamespace) == 0 {
			delete(f.refused, limit)
		}
	}
}

func (f *failures) forgetNamespace(namespace string) {
	delete(f.admitted, namespace)
	delete(f.failed, namespace)
	for _, byNamespace := range f.refused {
		delete(byNamespace, namespace)
	}
}

// lastFailure returns when a write of a namespace last lapsed. One that has taken far longer than writes do
// counts as failing now.
func (f *failures) lastFailure(namespace string, now time.Time) time.Time {
	if writes := f.inFlight(namespace); len(writes) > 0 && now.Sub(writes[0].at) > slowWrite {
		return now
	}
	return f.failed[namespace]
}

// check refuses a write from a failing namespace if it would leave no room for one that a neighbour was refused.
func (f *failures) check(object ledger.Object) *ledger.Reason {
	now := time.Now()
	failed := f.lastFailure(object.ID.Namespace, now)
	if len(f.refused) == 0 || now.Sub(failed) > failureMemory {
		return nil
	}
	f.forgetOld()
	for _, figure := range f.ledger.Asks(object.ID, object.Version, object.Cost) {
		for neighbour, write := range f.refused[limitName{figure.Quota, figure.Key}] {
			theirs := figure
			theirs.Ask = write.ask
			// Of two namespaces that have both failed, the one that did so last gives way.
			if theirs.FitsWithoutWrites() && figure.Ask.Plus(write.ask).Exceeds(figure.Free()) && f.lastFailure(neighbour, now).Before(failed) {
				return &ledger.Reason{Cause: ledger.Cause{Kind: ledger.Failing, Quota: figure.Quota, Key: figure.Key}}
			}
		}
	}
	return nil
}
