package ledger

import (
	"cmp"
	"maps"
	"slices"
)

// QuotaID names a quota. A cluster quota has no namespace.
type QuotaID struct{ Namespace, Name string }

// IsCluster reports whether the ID is that of a cluster quota.
func (id QuotaID) IsCluster() bool { return id.Namespace == "" }

// compareQuotas puts a namespace's own quotas before its cluster quotas.
func compareQuotas(a, b *quotaState) int {
	return cmp.Or(cmp.Compare(b.ID.Namespace, a.ID.Namespace), cmp.Compare(a.ID.Name, b.ID.Name))
}

// A Quota is a set of limits.
type Quota struct {
	ID   QuotaID
	Hard Amounts
	// Covers says which objects the quota applies to. Nil means all.
	Covers func(Scope) bool
	Order  Order
	// ReserveAfter is how many seconds a workload waits under a Fair quota before it can have a reservation.
	ReserveAfter int64
	// RequireRequests holds pods that leave one of the limited keys unstated.
	RequireRequests bool
}

// An Order says what happens behind a workload that does not fit in a quota.
type Order int

// The orders.
const (
	// BestEffort lets smaller workloads pass it.
	BestEffort Order = iota
	// Strict has it hold back each later workload that asks for one of the keys that it asks for.
	Strict
	// Fair lets smaller workloads pass it until it is next and has waited long enough. Freed room is then reserved for it.
	Fair
)

// A quotaState is a quota with its running totals.
type quotaState struct {
	Quota
	clock   *clock
	limits  map[Key]*limit
	members map[*namespace]Amounts // the use by each
	fifos   []*fifo
	waiting int
	covered map[Scope]bool
	// joined is the ledger's serial when a namespace last brought objects in.
	joined uint64
	// unpriced has the entries whose part of the totals is not known, and blocked the classes that
	// wait for it.
	unpriced tree[*entry]
	blocked  tree[*class]
}

// A limit is one key of a quota.
type limit struct {
	quota      *quotaState
	key        Key
	hard, used Amount
	// inFlight is the part of used that only writes hold which may yet fail.
	inFlight Amount
	// kept is set aside for replacements, beside used. The two may add up to more than hard.
	kept Amount
	// blocked has the classes that this limit holds back, with the free room that each needs. blockedWithKept has
	// those whose kept room is not really there, as after the limit was lowered, with all that each needs.
	blocked, blockedWithKept tree[*class]
	// blockedWhileOverKept has the gangs that may not start while more room is kept than is unused.
	blockedWhileOverKept tree[*class]
	// reservation is nil unless the quota is Fair.
	reservation *reservation

	// services is the part of used that services hold. ending has the holders with a deadline, by that time.
	services Amount
	ending   tree[*entry]
	// sweeps has the classes of the gangs that may be split, with all that each needs.
	sweeps tree[*class]
}

func (m *limit) unused() Amount { return m.hard.Minus(m.used) }
func (m *limit) free() Amount   { return m.unused().Minus(m.kept) }
func (m *limit) overKept() bool { return m.kept.Exceeds(m.unused()) }

// maxKnownScopes bounds what a quota remembers of Covers, since Preview may be asked about any priority class.
const maxKnownScopes = 1024

func (q *quotaState) covers(scope Scope) bool {
	if q.Covers == nil {
		return true
	}
	covered, known := q.covered[scope]
	if !known {
		if len(q.covered) == maxKnownScopes {
			clear(q.covered)
		}
		covered = q.Covers(scope)
		q.covered[scope] = covered
	}
	return covered
}

// has reports whether the quota limits a key that passes a test.
func (q *quotaState) has(test func(Key) bool) bool {
	for key := range q.limits {
		if test(key) {
			return true
		}
	}
	return false
}

// SetQuota adds a quota or replaces the one with its ID. A cluster quota applies in the namespaces
// that name it in SetNamespace.
func (l *Ledger) SetQuota(quota Quota) {
	l.DeleteQuota(quota.ID)
	q := &quotaState{Quota: quota, clock: &l.clock, limits: map[Key]*limit{}, members: map[*namespace]Amounts{}, covered: map[Scope]bool{}}
	for key, hard := range quota.Hard {
		q.limits[key] = &limit{quota: q, key: key, hard: hard}
		if quota.Order == Fair {
			q.limits[key].reservation = &reservation{}
		}
	}
	l.quotas[quota.ID] = q
	if !quota.ID.IsCluster() {
		ns := l.namespace(quota.ID.Namespace)
		l.relink(ns, func() { l.join(ns, q) })
		return
	}
	for _, ns := range l.namespaces {
		if slices.Contains(ns.clusterQuotas, quota.ID.Name) {
			l.relink(ns, func() { l.join(ns, q) })
		}
	}
}

// DeleteQuota removes a quota, if it is there.
func (l *Ledger) DeleteQuota(id QuotaID) {
	q := l.quotas[id]
	if q == nil {
		return
	}
	delete(l.quotas, id)
	for ns := range q.members {
		l.relink(ns, func() { l.leave(ns, q) })
	}
}

func (l *Ledger) join(ns *namespace, q *quotaState) {
	q.members[ns] = Amounts{}
	ns.quotas = append(ns.quotas, q)
	slices.SortFunc(ns.quotas, compareQuotas)
	l.usageChanged(ns, q)
	if len(ns.entries) > 0 {
		q.joined = l.serial
	}

	for scope, held := range ns.held {
		if q.covers(scope) {
			l.take(ns, q, NewPrice(held))
		}
	}
	for e := range ns.withHolds {
		l.take(ns, q, instance{e}.priceIn(q))
	}
	for _, instanceName := range ns.instances {
		l.take(ns, q, instanceName.priceIn(q))
	}
	l.countAllInFlight(ns, q, Amount.Plus)
	l.countAllLifetimes(ns, q, 1)
	for _, o := range ns.owners {
		l.setKept(ns, q, o, o.priceIn(ns, q))
	}
	for _, s := range ns.claims {
		l.take(ns, q, s.priceIn(q))
	}
	for e := range ns.unpriced {
		l.addUnpriced(ns, q, e)
	}
}

func (l *Ledger) leave(ns *namespace, q *quotaState) {
	l.giveBack(ns, q, NewPrice(q.members[ns]))
	l.countAllInFlight(ns, q, Amount.Minus)
	l.countAllLifetimes(ns, q, -1)
	for _, o := range ns.owners {
		l.setKept(ns, q, o, nil)
	}
	for e := range ns.unpriced {
		l.dropUnpriced(ns, q, e)
	}
	delete(q.members, ns)
	ns.quotas = slices.DeleteFunc(ns.quotas, func(other *quotaState) bool { return other == q })
	l.usageChanged(ns, q)
}

func (l *Ledger) take(ns *namespace, q *quotaState, price Price) {
	for _, charge := range price {
		if m := q.limits[charge.Key]; m != nil {
			m.used = m.used.Plus(charge.Amount)
			q.members[ns].Add(charge.Key, charge.Amount)
			l.usageChanged(ns, q)
			l.roomShrank(m)
		}
	}
}

func (l *Ledger) giveBack(ns *namespace, q *quotaState, price Price) {
	for _, charge := range price {
		if m := q.limits[charge.Key]; m != nil {
			m.used = m.used.Minus(charge.Amount)
			q.members[ns].subtract(charge.Key, charge.Amount)
			l.usageChanged(ns, q)
			l.recheck[m] = struct{}{}
		}
	}
	l.recheckFIFOs(q)
}

func (l *Ledger) recheckFIFOs(q *quotaState) {
	for _, queue := range q.fifos {
		l.recheck[queue] = struct{}{}
	}
}

// Usage is a copy of a quota's totals.
type Usage struct {
	Used Amounts
	// Waiting counts the queued pods that ask for something the quota limits.
	Waiting int
	// Members counts the namespaces that the quota applies in.
	Members int
	// Unknown, if set, is an object that Used may not cover.
	Unknown *UnknownCost
}

// Usage returns a quota's totals, which include holds and, as far as the limits allow, kept room.
func (l *Ledger) Usage(id QuotaID) Usage {
	q := l.quotas[id]
	if q == nil {
		return Usage{}
	}
	usage := Usage{Used: Amounts{}, Waiting: q.waiting, Members: len(q.members), Unknown: q.firstUnpriced()}
	for key, m := range q.limits {
		usage.Used[key] = m.used.Plus(m.kept.AtMost(m.unused()))
	}
	return usage
}

// UsedIn returns one namespace's use of a quota, and whether the quota applies there.
func (l *Ledger) UsedIn(id QuotaID, namespace string) (Amounts, bool) {
	q := l.quotas[id]
	if q == nil {
		return nil, false
	}
	ns := l.namespaces[namespace]
	held, member := q.members[ns]
	if !member {
		return nil, false
	}
	used, kept := maps.Clone(held), Amounts{}
	for _, o := range ns.owners {
		for _, charge := range o.keptIn(q) {
			kept.Add(charge.Key, charge.Amount)
		}
	}
	for key, amount := range kept {
		if m := q.limits[key]; m != nil {
			used.Add(key, amount.AtMost(m.unused()))
		}
	}
	return used, true
}

// Members returns the namespaces that a quota applies in, in no order.
func (l *Ledger) Members(id QuotaID) (names []string) {
	q := l.quotas[id]
	if q == nil {
		return nil
	}
	for ns := range q.members {
		names = append(names, ns.name)
	}
	return names
}
