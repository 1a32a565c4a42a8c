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
func compareQuotas(a, b *account) int {
	return cmp.Or(cmp.Compare(b.ID.Namespace, a.ID.Namespace), cmp.Compare(a.ID.Name, b.ID.Name))
}

// A Quota is a set of limits.
type Quota struct {
	ID   QuotaID
	Hard Amounts
	// Covers says which objects the quota applies to. Nil means all.
	Covers func(Scope) bool
	// Strict makes a pod that does not fit in this quota hold back each later pod that asks for
	// one of the keys that it asks for.
	Strict bool
	// RequireRequests holds pods that leave one of the limited keys unstated.
	RequireRequests bool
	// Outside is the use by objects that the ledger is not told about.
	Outside Amounts
}

// An account is a quota with its running totals.
type account struct {
	Quota
	limits  map[Key]*limit
	members map[*namespace]Amounts // the use by each
	lines   []*line
	waiting int
	covered map[Scope]bool
	// joined is the ledger's serial when a namespace last brought objects in.
	joined uint64
	// doubted has the entries whose part of the totals is not known, and parked the classes that
	// wait for it.
	doubted tree[*entry]
	parked  tree[*class]
}

// A limit is one key of an account.
type limit struct {
	account    *account
	key        Key
	hard, used Amount
	// inFlight is the part of used that only writes hold which may yet fail.
	inFlight Amount
	// kept is set aside for replacements, beside used. The two may add up to more than hard.
	kept Amount
	// parked has the classes that this limit stopped, with the free room that each needs. parkedWithKept has
	// those whose kept room is not really there, as after the limit was lowered, with all that each needs.
	parked, parkedWithKept tree[*class]
}

func (m *limit) unused() Amount { return m.hard.Minus(m.used) }
func (m *limit) free() Amount   { return m.unused().Minus(m.kept) }

func (a *account) covers(scope Scope) bool {
	if a.Covers == nil {
		return true
	}
	covered, known := a.covered[scope]
	if !known {
		covered = a.Covers(scope)
		a.covered[scope] = covered
	}
	return covered
}

// has reports whether the account limits a key that passes a test.
func (a *account) has(test func(Key) bool) bool {
	for key := range a.limits {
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
	a := &account{Quota: quota, limits: map[Key]*limit{}, members: map[*namespace]Amounts{}, covered: map[Scope]bool{}}
	for key, hard := range quota.Hard {
		a.limits[key] = &limit{account: a, key: key, hard: hard, used: quota.Outside[key]}
	}
	l.accounts[quota.ID] = a
	if !quota.ID.IsCluster() {
		ns := l.namespace(quota.ID.Namespace)
		l.relink(ns, func() { l.join(ns, a) })
		return
	}
	for _, ns := range l.namespaces {
		if slices.Contains(ns.clusterQuotas, quota.ID.Name) {
			l.relink(ns, func() { l.join(ns, a) })
		}
	}
}

// DeleteQuota removes a quota, if it is there.
func (l *Ledger) DeleteQuota(id QuotaID) {
	a := l.accounts[id]
	if a == nil {
		return
	}
	delete(l.accounts, id)
	for ns := range a.members {
		l.relink(ns, func() { l.leave(ns, a) })
	}
}

func (l *Ledger) join(ns *namespace, a *account) {
	a.members[ns] = Amounts{}
	ns.accounts = append(ns.accounts, a)
	slices.SortFunc(ns.accounts, compareQuotas)
	l.usageChanged(ns, a)
	if len(ns.entries) > 0 {
		a.joined = l.serial
	}

	for scope, held := range ns.held {
		if a.covers(scope) {
			l.take(ns, a, NewPrice(held))
		}
	}
	for e := range ns.reserving {
		l.take(ns, a, party{e}.priceIn(a))
	}
	for _, group := range ns.groups {
		l.take(ns, a, group.priceIn(a))
	}
	l.countAllInFlight(ns, a, Amount.Plus)
	for _, o := range ns.owners {
		l.setKept(ns, a, o, o.priceIn(ns, a))
	}
	for _, s := range ns.shares {
		l.take(ns, a, s.priceIn(a))
	}
	for e := range ns.doubted {
		l.addDoubt(ns, a, e)
	}
}

func (l *Ledger) leave(ns *namespace, a *account) {
	l.giveBack(ns, a, NewPrice(a.members[ns]))
	l.countAllInFlight(ns, a, Amount.Minus)
	for _, o := range ns.owners {
		l.setKept(ns, a, o, nil)
	}
	for e := range ns.doubted {
		l.dropDoubt(ns, a, e)
	}
	delete(a.members, ns)
	ns.accounts = slices.DeleteFunc(ns.accounts, func(other *account) bool { return other == a })
	l.usageChanged(ns, a)
}

func (l *Ledger) take(ns *namespace, a *account, price Price) {
	for _, charge := range price {
		if m := a.limits[charge.Key]; m != nil {
			m.used = m.used.Plus(charge.Amount)
			a.members[ns].Add(charge.Key, charge.Amount)
			l.usageChanged(ns, a)
		}
	}
}

func (l *Ledger) giveBack(ns *namespace, a *account, price Price) {
	for _, charge := range price {
		if m := a.limits[charge.Key]; m != nil {
			m.used = m.used.Minus(charge.Amount)
			a.members[ns].subtract(charge.Key, charge.Amount)
			l.usageChanged(ns, a)
			l.eased[m] = struct{}{}
		}
	}
	l.easeLines(a)
}

func (l *Ledger) easeLines(a *account) {
	for _, line := range a.lines {
		l.eased[line] = struct{}{}
	}
}

// Usage is a copy of a quota's totals.
type Usage struct {
	Used Amounts
	// Waiting counts the queued pods that ask for something the quota limits.
	Waiting int
	// Members counts the namespaces that the quota applies in.
	Members int
	// Doubt, if set, is an object that Used may not cover.
	Doubt *Doubt
}

// Usage returns a quota's totals, which include reservations and, as far as the limits allow, kept room.
func (l *Ledger) Usage(id QuotaID) Usage {
	a := l.accounts[id]
	if a == nil {
		return Usage{}
	}
	usage := Usage{Used: Amounts{}, Waiting: a.waiting, Members: len(a.members), Doubt: a.doubt()}
	for key, m := range a.limits {
		usage.Used[key] = m.used.Plus(m.kept.AtMost(m.unused()))
	}
	return usage
}

// UsedIn returns one namespace's use of a quota, and whether the quota applies there.
func (l *Ledger) UsedIn(id QuotaID, namespace string) (Amounts, bool) {
	a := l.accounts[id]
	if a == nil {
		return nil, false
	}
	ns := l.namespaces[namespace]
	held, member := a.members[ns]
	if !member {
		return nil, false
	}
	used, kept := maps.Clone(held), Amounts{}
	for _, o := range ns.owners {
		for _, charge := range o.keptIn(a) {
			kept.Add(charge.Key, charge.Amount)
		}
	}
	for key, amount := range kept {
		if m := a.limits[key]; m != nil {
			used.Add(key, amount.AtMost(m.unused()))
		}
	}
	return used, true
}

// Members returns the namespaces that a quota applies in, in no order.
func (l *Ledger) Members(id QuotaID) (names []string) {
	a := l.accounts[id]
	if a == nil {
		return nil
	}
	for ns := range a.members {
		names = append(names, ns.name)
	}
	return names
}
