// Package ledger knows who holds room in each quota and who is next.
//
// It is a pure state machine with no client or goroutine, and it is not safe for concurrent use. The
// caller reports facts (SetTime, SetQuota, SetNamespace, SetGang, Observe, Forget), then calls Decide and
// carries out the releases that it returns. It does so again at NextTimer. The ledger promises:
//
//  1. A release takes room in every matching quota in one step. It keeps that room until a later
//     version of the pod is observed, or until the caller gives it back with Cancel or Refuse.
//  2. Urgent pods go first, and then work that is within its team's guarantee. Under a fair cluster quota, the team that
//     has used least of late is next. Within a team, higher priority goes first, then the older workload. The Order of a
//     quota says whether smaller ones pass a workload that does not fit there.
//  3. A pod is never held by a key that it adds nothing to. It is evicted only to restore a guarantee, and only
//     if it is preemptible and borrowing.
//  4. The cost of an event does not grow with the pods that run, nor with those that still cannot
//     fit: pods of one cost are judged as one, and are looked at again only when the limit that
//     stopped them has room for them.
//  5. Room that is kept for an owner goes to that owner's pods alone, and never past a limit.
//  6. The members that a gang needs are released in one step, or none of them is.
//  7. A pod that a quota on nodes holds back is released for other nodes, if they have free room for it.
package ledger

import (
	"maps"
	"slices"
)

// Ledger is the state machine. Make one with New.
type Ledger struct {
	quotas     map[QuotaID]*quotaState
	namespaces map[string]*namespace
	// clusterQuotas has those of the quotas by name.
	clusterQuotas map[string]*quotaState
	// guaranteed counts the quotas that have a guarantee.
	guaranteed int
	serial     uint64
	// repriced is the serial at the last call of OutdateReleases.
	repriced uint64
	// withWrites has the limits in which writes that may fail hold room.
	withWrites map[*limit]struct{}

	turns     turns
	histories map[historyKey]*history
	// useChanges is the result of UseChanges.
	useChanges uint64
	reclaim    reclaim
	nodeRoom   nodeRoom

	clock clock
	// started is set from the first Decide on.
	started bool

	// Work for the next Decide.
	staleGangs []*gang
	// crowded has the limits that may be too small for a sweep.
	crowded map[*limit]struct{}
	// promoting has the classes that may have come within a guarantee, and judging those that may fit.
	promoting, judging agenda
	guaranteesFreed    map[*lending]struct{}
	// relend has the quotas with a guarantee that may lie in other quotas than before.
	relend map[*quotaState]struct{}
	// nestingChanged is set when a cluster quota has got or lost a namespace, and regroup has the namespaces whose quotas have changed.
	nestingChanged bool
	regroup        map[*namespace]struct{}
	changedUse     []*namespace

	changes Changes
}

// New returns an empty ledger.
func New() *Ledger {
	return &Ledger{
		quotas:          map[QuotaID]*quotaState{},
		namespaces:      map[string]*namespace{},
		withWrites:      map[*limit]struct{}{},
		crowded:         map[*limit]struct{}{},
		guaranteesFreed: map[*lending]struct{}{},
		relend:          map[*quotaState]struct{}{},
		reclaim:         newReclaim(),
		nodeRoom:        nodeRoom{waiting: map[*class]struct{}{}},
		regroup:         map[*namespace]struct{}{},
		histories:       map[historyKey]*history{},
		clusterQuotas:   map[string]*quotaState{},
		changes:         newChanges(),
	}
}

// A namespace exists in the ledger while it is known or while anything refers to it.
type namespace struct {
	name string
	// known is false before SetNamespace. Until then its cluster quotas are unknown too, so
	// nothing in it is released.
	known, gated bool
	// terminating is set while the namespace is being deleted. Its pods are counted, and none is released.
	terminating   bool
	clusterQuotas []string
	quotas        []*quotaState // sorted by compareQuotas
	// counted has those and their parts: see quotaState.withParts.
	counted []*quotaState
	// relinked is the ledger's serial at the last change of the above.
	relinked uint64
	// team is nil unless the namespace takes turns with others. contributions has its part in the use of that team and
	// its ancestors, which is out of date while useChanged is set.
	team          *team
	contributions []contribution
	useChanged    bool

	entries map[ID]*entry
	waiting map[*entry]struct{}
	// heldBack counts those of them that are stored and are not being released.
	heldBack int
	classes  map[classKey]*class
	unpriced map[*entry]struct{}
	// Every entry is in one of these three. held sums the plain ones, so that a quota can count the
	// namespace without a visit to every object.
	held      map[Scope]Amounts
	withHolds map[*entry]struct{}
	instances map[string]instance
	claims    map[string]*claimState
	owners    map[string]*owner
	// tried has what SetInFlight was told.
	tried map[ID]Price

	gangs map[string]*gang
	// sharedPlaces has, by controller, the place that its next waiting pod takes.
	sharedPlaces map[string]*sharedPlace
	// services sums what services hold, and ending has the holders that have a deadline.
	services tally
	ending   map[*entry]struct{}
	// preemptible has the running pods that can be evicted.
	preemptible map[*entry]struct{}
}

func (l *Ledger) namespace(name string) *namespace {
	ns := l.namespaces[name]
	if ns == nil {
		ns = &namespace{
			name:      name,
			entries:   map[ID]*entry{},
			waiting:   map[*entry]struct{}{},
			classes:   map[classKey]*class{},
			held:      map[Scope]Amounts{},
			withHolds: map[*entry]struct{}{},
			unpriced:  map[*entry]struct{}{},
			instances: map[string]instance{},
			claims:    map[string]*claimState{},
			owners:    map[string]*owner{},
			tried:     map[ID]Price{},

			gangs: map[string]*gang{}, sharedPlaces: map[string]*sharedPlace{}, ending: map[*entry]struct{}{},
			preemptible: map[*entry]struct{}{},
		}
		l.namespaces[name] = ns
	}
	return ns
}

func (l *Ledger) prune(ns *namespace) {
	if !ns.known && len(ns.entries) == 0 && len(ns.quotas) == 0 && len(ns.owners) == 0 && len(ns.gangs) == 0 {
		delete(l.namespaces, ns.name)
	}
}

// SetNamespace says whether a namespace is gated and which cluster quotas select it. A namespace
// that joins or leaves a quota takes its use with it. Pods in a namespace that is not gated are
// counted and never held.
func (l *Ledger) SetNamespace(name string, gated bool, clusterQuotas []string) {
	ns := l.namespace(name)
	clusterQuotas = slices.Sorted(slices.Values(clusterQuotas))
	if ns.known && ns.gated == gated && slices.Equal(ns.clusterQuotas, clusterQuotas) {
		return
	}
	l.setNamespace(ns, true, gated, clusterQuotas)
}

// SetTerminating says whether a namespace is being deleted. Its pods stay counted, and none is released.
func (l *Ledger) SetTerminating(name string, terminating bool) {
	if ns := l.namespaces[name]; ns != nil && ns.terminating != terminating {
		l.relink(ns, func() { ns.terminating = terminating })
	}
}

// Limited reports whether any quota applies in a namespace.
func (l *Ledger) Limited(name string) bool {
	ns := l.namespaces[name]
	return ns != nil && len(ns.quotas) > 0
}

// QuotasIn returns the quotas that apply in a namespace: its own, and then its cluster quotas.
func (l *Ledger) QuotasIn(name string) (ids []QuotaID) {
	if ns := l.namespaces[name]; ns != nil {
		for _, q := range ns.quotas {
			ids = append(ids, q.ID)
		}
	}
	return ids
}

// UnderSameQuota reports whether some quota applies in both of two namespaces, which may be the same.
func (l *Ledger) UnderSameQuota(a, b string) bool {
	first, second := l.namespaces[a], l.namespaces[b]
	return first != nil && slices.ContainsFunc(first.quotas, func(quota *quotaState) bool { return quota.members[second] != nil })
}

// Limits returns, in order, the keys that pass a test among those of the quotas that apply in a namespace.
func (l *Ledger) Limits(name string, test func(Key) bool) (keys []Key) {
	if ns := l.namespaces[name]; ns != nil {
		for _, q := range ns.quotas {
			for key := range q.limits {
				if test(key) {
					keys = append(keys, key)
				}
			}
		}
	}
	slices.Sort(keys)
	return keys
}

// DeleteNamespace undoes SetNamespace.
func (l *Ledger) DeleteNamespace(name string) {
	l.setNamespace(l.namespace(name), false, false, nil)
}

func (l *Ledger) setNamespace(ns *namespace, known, gated bool, clusterQuotas []string) {
	l.relink(ns, func() {
		ns.known, ns.gated, ns.clusterQuotas = known, gated, clusterQuotas
		for _, q := range slices.Clone(ns.quotas) {
			if q.ID.IsCluster() && !slices.Contains(clusterQuotas, q.ID.Name) {
				l.leave(ns, q)
			} else {
				l.usageChanged(ns, q)
			}
		}
		for _, name := range clusterQuotas {
			if q := l.quotas[QuotaID{Name: name}]; q != nil && q.members[ns] == nil {
				l.join(ns, q)
			}
		}
	})
}

// relink runs a change to the quotas that apply in a namespace, and has its pods judged again.
func (l *Ledger) relink(ns *namespace, change func()) {
	l.relinkClasses(slices.Collect(maps.Values(ns.classes)), change)
	ns.relinked, l.regroup[ns] = l.serial, struct{}{}
	l.queueChanged(ns)
	l.prune(ns)
}
