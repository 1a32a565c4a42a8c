package admit

import (
	"maps"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

const (
	// failureMemory is how long a failed write and a refused one are remembered. Kubernetes' controllers wait up to 1,000
	// seconds before they try again.
	failureMemory = 20 * time.Minute
	// slowWrite is the age at which a write that has not been stored is taken for a failed one.
	slowWrite = 2 * time.Second
)

// failures keeps a namespace whose writes keep failing from starving the writes of its neighbours under a cluster quota.
// Those cannot wait in the queue, where ledger.Yields would protect them, so what they were refused is remembered instead.
type failures struct {
	// recent has each namespace's admitted writes, oldest first.
	recent map[string][]admittedWrite
	// lastExpiry has the time at which a write of each namespace last expired.
	lastExpiry map[string]time.Time
	// starved has, by limit and namespace, the last write that would have fitted but for writes in flight.
	starved map[limitName]map[string]refusedWrite
}

type admittedWrite struct {
	room ledger.Hold
	at   time.Time
}

type limitName struct {
	quota ledger.QuotaID
	key   ledger.Key
}

type refusedWrite struct {
	request ledger.Amount
	at      time.Time
}

func newFailures() *failures {
	return &failures{recent: map[string][]admittedWrite{}, lastExpiry: map[string]time.Time{}, starved: map[limitName]map[string]refusedWrite{}}
}

func (f *failures) admitted(tx *engine.Tx, room ledger.Hold) {
	namespace := room.ID.Namespace
	f.recent[namespace] = append(f.inFlight(tx, namespace), admittedWrite{room, time.Now()})
	for limit, byNamespace := range f.starved {
		if write, found := byNamespace[namespace]; found && !write.request.Exceeds(room.Cost().Price.Of(limit.key)) {
			delete(byNamespace, namespace)
		}
	}
}

// inFlight returns a namespace's recent writes, beginning with the oldest that still holds room.
func (f *failures) inFlight(tx *engine.Tx, namespace string) []admittedWrite {
	writes := f.recent[namespace]
	for len(writes) > 0 && !tx.Ledger.Holds(writes[0].room) {
		writes = writes[1:]
	}
	return writes
}

func (f *failures) expired(tx *engine.Tx, room ledger.Hold) {
	if tx.Ledger.Holds(room) {
		f.lastExpiry[room.ID.Namespace] = time.Now()
	}
}

// refused notes a write that was refused, if it would have fitted without the writes in flight.
func (f *failures) refused(namespace string, denial *ledger.Reason) {
	reallyShort := func(figure ledger.LimitUsage) bool { return !figure.FitsWithoutWrites() }
	if denial.Kind != ledger.NoRoom || slices.ContainsFunc(denial.Limits, reallyShort) {
		return
	}
	f.forgetOld()
	for _, figure := range denial.Limits {
		limit := limitName{figure.Quota, figure.Key}
		if !limit.quota.IsCluster() {
			continue
		}
		if f.starved[limit] == nil {
			f.starved[limit] = map[string]refusedWrite{}
		}
		f.starved[limit][namespace] = refusedWrite{figure.Ask, time.Now()}
	}
}

func (f *failures) forgetOld() {
	for limit, byNamespace := range f.starved {
		maps.DeleteFunc(byNamespace, func(_ string, write refusedWrite) bool { return time.Since(write.at) > failureMemory })
		if len(byNamespace) == 0 {
			delete(f.starved, limit)
		}
	}
}

func (f *failures) forgetNamespace(_ *engine.Tx, namespace string) {
	delete(f.recent, namespace)
	delete(f.lastExpiry, namespace)
	for _, byNamespace := range f.starved {
		delete(byNamespace, namespace)
	}
}

// lastFailure returns when a write of a namespace last expired. One that has taken far longer than writes do counts as
// failing now.
func (f *failures) lastFailure(tx *engine.Tx, namespace string, now time.Time) time.Time {
	if writes := f.inFlight(tx, namespace); len(writes) > 0 && now.Sub(writes[0].at) > slowWrite {
		return now
	}
	return f.lastExpiry[namespace]
}

// check refuses a write from a failing namespace if it would leave no room for one that a neighbour was refused.
func (f *failures) check(tx *engine.Tx, object ledger.Object) *ledger.Reason {
	now := time.Now()
	failed := f.lastFailure(tx, object.ID.Namespace, now)
	if len(f.starved) == 0 || now.Sub(failed) > failureMemory {
		return nil
	}
	f.forgetOld()
	for _, figure := range tx.Ledger.Asks(object.ID, object.Version, object.Cost) {
		for neighbour, write := range f.starved[limitName{figure.Quota, figure.Key}] {
			theirs := figure
			theirs.Ask = write.request
			crowdsOut := theirs.FitsWithoutWrites() && figure.Ask.Plus(write.request).Exceeds(figure.Free())
			// Of two namespaces that have both failed, the one that did so last gives way.
			if crowdsOut && f.lastFailure(tx, neighbour, now).Before(failed) {
				return &ledger.Reason{Cause: ledger.Cause{Kind: ledger.Failing, Quota: figure.Quota, Key: figure.Key}}
			}
		}
	}
	return nil
}
