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
	// Guaranteed is what the quota's team can always get in the cluster quotas that it lies in. It has no zeros, and
	// has each key under every name by which those may limit it.
	Guaranteed Amounts
	// Covers says which objects the quota applies to. Nil means all.
	Covers func(Scope) bool
	// Scopes is equal for quotas that cover the same objects, and empty if Covers is nil.
	Scopes string
	// Nodes, if set, is one label. The quota then covers only the pods that run, or may land, on nodes that have it.
	Nodes NodeLabels
	Order Order
	// ReserveAfter is how many seconds a workload waits under a Fair quota before it can have a reservation.
	ReserveAfter int64
	// RequireRequests holds pods that leave one of the limited keys unstated.
	RequireRequests bool
	// ForPods tells the keys that make pods wait from those that count other objects. Nil means all.
	ForPods func(Key) bool
	// IsDevice tells the keys of GPUs and other devices from those that every pod needs, such as CPUs. Nil means none.
	IsDevice func(Key) bool

	// Weight, if not zero, is that of the quota's team, which is 1 otherwise. A team may use that many times as much
	// before it is another's turn.
	Weight float64
	// HalfLife, if not zero, is the seconds after which use of a Fair cluster quota counts half.
	HalfLife int64
	// MinimumRun is how many seconds a workload runs before it can be evicted for room in this quota.
	MinimumRun int64
}

// DefaultHalfLife is a day.
const DefaultHalfLife = 24 * 60 * 60

// An Order says what happens behind a workload that does not fit in a quota.
type Order int

// The orders.
const (
	// BestEffort lets smaller workloads pass it.
	BestEffort Order = iota
	// Strict has it hold back each later workload that asks for one of the keys that it asks for.
	Strict
	// Fair lets smaller workloads pass it until it is next and has waited long enough. Freed room is then reserved for it.
	// The teams under a cluster quota take turns.
	Fair
)

// A quotaState is a quota with its running totals.
type quotaState struct {
	Quota
	blockerState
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

	// shared counts, for a cluster quota, the namespaces that it has in common with each other one.
	shared map[*quotaState]int
	// team is the one that a cluster quota is or lies in.
	team *team

	// guarantee counts the same objects against the guaranteed amounts, and nonPreemptible only the pods that cannot be
	// evicted. Each is nil until it is needed.
	guarantee, nonPreemptible *quotaState
	// lenders has the cluster quotas in which its guarantee holds, and guarantees the quotas of which it is one.
	lenders    []*quotaState
	guarantees map[*quotaState]struct{}
	// victims is nil until a search needs it.
	victims *victimIndex
	// blockages counts the promoted classes that are blocked, under its own guarantee and under those.
	blockages map[Blockage]int
	setup     setup
}

// withParts returns the quota, and the others that count the same namespaces for it.
func (q *quotaState) withParts() []*quotaState {
	return slices.DeleteFunc([]*quotaState{q, q.guarantee, q.nonPreemptible}, func(part *quotaState) bool { return part == nil })
}

// A limit is one key of a quota.
type limit struct {
	blockerState
	quota           *quotaState
	key             Key
	forPods, device bool
	hard, used      Amount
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
	// promotions is nil until a workload under a guarantee asks for the limit. lending is nil unless the limit counts only
	// the pods that cannot be evicted.
	promotions *promotions
	lending    *lending

	// services is the part of used that services hold. ending has the holders with a deadline, by that time.
	services Amount
	ending   tree[*entry]
	// sweeps has the classes of the gangs that may be split, with all that each needs.
	sweeps tree[*class]
}

func (m *limit) unused() Amount { return m.hard.Minus(m.used) }
func (m *limit) free() Amount   { return m.unused().Minus(m.kept).Minus(m.unlent().now) }
func (m *limit) overKept() bool { return m.kept.Exceeds(m.unused()) }

// maxKnownScopes bounds what a quota remembers of Covers, since Preview may be asked about any priority class.
const maxKnownScopes = 1024

func (q *quotaState) covers(scope Scope) bool {
	if q.Nodes != "" && (!scope.Pod || scope.Avoids.Has(string(q.Nodes))) {
		return false
	}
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

func (l *Ledger) newQuotaState(quota Quota) *quotaState {
	q := &quotaState{
		Quota: quota, clock: &l.clock, limits: map[Key]*limit{}, members: map[*namespace]Amounts{}, covered: map[Scope]bool{},
		shared: map[*quotaState]int{}, guarantees: map[*quotaState]struct{}{}, blockages: map[Blockage]int{},
	}
	for key, hard := range quota.Hard {
		m := &limit{quota: q, key: key, hard: hard, forPods: quota.ForPods == nil || quota.ForPods(key), device: quota.IsDevice != nil && quota.IsDevice(key)}
		if quota.Order == Fair {
			m.reservation = &reservation{}
		}
		q.limits[key] = m
	}
	return q
}

// SetQuota adds a quota or replaces the one with its ID. A cluster quota applies in the namespaces
// that name it in SetNamespace.
func (l *Ledger) SetQuota(quota Quota) {
	l.DeleteQuota(quota.ID)
	q := l.newQuotaState(quota)
	if len(quota.Guaranteed) > 0 {
		q.guarantee = l.newQuotaState(Quota{ID: quota.ID, Hard: quota.Guaranteed, Covers: quota.Covers, Nodes: quota.Nodes, IsDevice: quota.IsDevice})
		l.addNonPreemptible(q)
		l.guaranteed++
	}
	l.quotas[quota.ID] = q
	if !quota.ID.IsCluster() {
		ns := l.namespace(quota.ID.Namespace)
		l.relink(ns, func() { l.join(ns, q) })
		return
	}
	l.clusterQuotas[quota.ID.Name] = q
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
	l.outdateLenders(q)
	if q.guarantee != nil {
		l.guaranteed--
	}
	if id.IsCluster() {
		delete(l.clusterQuotas, id.Name)
	}
	for ns := range q.members {
		l.relink(ns, func() { l.leave(ns, q) })
	}
}

func (l *Ledger) join(ns *namespace, q *quotaState) {
	ns.quotas = append(ns.quotas, q)
	slices.SortFunc(ns.quotas, compareQuotas)
	l.countShared(ns, q, 1)
	l.usageChanged(ns, q)
	if len(ns.entries) > 0 {
		q.joined = l.serial
	}
	for _, part := range q.withParts() {
		l.startCounting(ns, part)
	}
	for e := range ns.unpriced {
		l.addUnpriced(ns, q, e)
	}
}

func (l *Ledger) leave(ns *namespace, q *quotaState) {
	for _, part := range q.withParts() {
		l.stopCounting(ns, part)
	}
	for e := range ns.unpriced {
		l.dropUnpriced(ns, q, e)
	}
	l.countShared(ns, q, -1)
	q.victims.remove(ns)
	ns.quotas = slices.DeleteFunc(ns.quotas, func(other *quotaState) bool { return other == q })
	l.usageChanged(ns, q)
}

// startCounting adds all that a namespace holds to a quota's totals.
func (l *Ledger) startCounting(ns *namespace, q *quotaState) {
	q.members[ns], ns.counted = Amounts{}, append(ns.counted, q)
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
}

// stopCounting undoes startCounting.
func (l *Ledger) stopCounting(ns *namespace, q *quotaState) {
	l.giveBack(ns, q, NewPrice(q.members[ns]))
	l.countAllInFlight(ns, q, Amount.Minus)
	l.countAllLifetimes(ns, q, -1)
	for _, o := range ns.owners {
		l.setKept(ns, q, o, nil)
	}
	delete(q.members, ns)
	ns.counted = slices.DeleteFunc(ns.counted, func(other *quotaState) bool { return other == q })
}

func (l *Ledger) take(ns *namespace, q *quotaState, price Price) {
	for _, charge := range price {
		if m := q.limits[charge.Key]; m != nil {
			m.used = m.used.Plus(charge.Amount)
			q.members[ns].Add(charge.Key, charge.Amount)
			l.usageChanged(ns, q)
			l.useChanged(ns)
			l.roomShrank(m)
			l.followRoom(m)
		}
	}
}

func (l *Ledger) giveBack(ns *namespace, q *quotaState, price Price) {
	for _, charge := range price {
		if m := q.limits[charge.Key]; m != nil {
			m.used = m.used.Minus(charge.Amount)
			q.members[ns].subtract(charge.Key, charge.Amount)
			l.usageChanged(ns, q)
			l.useChanged(ns)
			l.judging.recheck(m)
			l.quotaEased(q)
			l.followRoom(m)
		}
	}
	l.recheckFIFOs(q)
}

func (l *Ledger) recheckFIFOs(q *quotaState) {
	for _, queue := range q.fifos {
		l.judging.recheck(queue)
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
