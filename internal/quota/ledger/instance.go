package ledger

import "slices"

// An instance is the entries that are charged as one: those whose costs name the same Instance, or one that names none.
type instance []*entry

// priceIn returns what a quota charges: for each key, the most that any of the entries holds or
// may come to hold.
func (p instance) priceIn(q *quotaState) Price {
	return p.priceWith(q, func(*entry, Hold) bool { return true })
}

// priceWith is priceIn with only the holds that count.
func (p instance) priceWith(q *quotaState, counts func(*entry, Hold) bool) (price Price) {
	for _, e := range p {
		if held := e.held(); q.covers(held.Scope) {
			price = price.Max(held.Price)
		}
		for _, h := range e.holds {
			if q.covers(h.cost.Scope) && counts(e, h) {
				price = price.Max(h.cost.Price)
			}
		}
	}
	return price
}

// instanceName returns the Instance of the observed object or, before there is one, of its first hold.
func (e *entry) instanceName() string {
	if e.object.Version.UID == "" && len(e.holds) > 0 {
		return e.holds[0].cost.Instance
	}
	return e.object.Cost.Instance
}

// siblings returns the others in an entry's instance.
func (ns *namespace) siblings(e *entry, instanceName string) instance {
	if instanceName == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ns.instances[instanceName]), func(other *entry) bool { return other == e })
}

// update is the one way to change an entry. It takes the entry's instance out of every total and
// queue, runs the change, and puts the instance back.
func (l *Ledger) update(e *entry, change func()) {
	ns := l.namespace(e.id.Namespace)
	instanceName := e.instanceName()
	siblings := ns.siblings(e, instanceName)
	l.removeFromTotals(ns, append(siblings, e))

	withClaims, replacement, seat := e.costsWithClaims(), e.replacement(), e.seat()
	uid, release := e.object.Version.UID, e.release()
	change()
	l.followRelease(e, release)
	l.followVictim(ns, e, e.object.Version.UID != uid)
	l.followController(ns, e)
	l.followSeat(ns, e, seat)
	l.countUses(ns, e.costsWithClaims(), 1)
	l.countUses(ns, withClaims, -1)

	if e.instanceName() != instanceName {
		l.addToTotals(ns, instanceName, siblings)
		instanceName = e.instanceName()
		siblings = ns.siblings(e, instanceName)
		l.removeFromTotals(ns, siblings)
	}
	l.addToTotals(ns, instanceName, append(siblings, e))
	l.followReplacement(ns, replacement, e.replacement())
	if e.object.Version.UID != "" || len(e.holds) > 0 {
		ns.entries[e.id] = e
	} else {
		delete(ns.entries, e.id)
		l.prune(ns)
	}
}

func (l *Ledger) removeFromTotals(ns *namespace, p instance) {
	for _, q := range ns.counted {
		l.giveBack(ns, q, p.priceIn(q))
		l.countInFlight(q, p.inFlightIn(q), Amount.Minus)
	}
	for _, e := range p {
		l.dequeue(e)
		l.countLifetime(ns, e, -1)
		if e.plain() {
			subtractIn(ns.held, e.held().Scope, e.held().Price)
		}
		if e.heldBack() {
			ns.heldBack--
		}
		if e.unpriced() {
			for _, q := range ns.quotas {
				l.dropUnpriced(ns, q, e)
			}
		}
		if e.object.Waiting {
			l.queueChanged(ns)
		}
	}
}

// addToTotals undoes removeFromTotals.
func (l *Ledger) addToTotals(ns *namespace, instanceName string, p instance) {
	if instanceName != "" && len(p) > 0 {
		ns.instances[instanceName] = slices.Clone(p)
	} else {
		delete(ns.instances, instanceName)
	}
	for _, q := range ns.counted {
		l.take(ns, q, p.priceIn(q))
		l.countInFlight(q, p.inFlightIn(q), Amount.Plus)
	}
	for _, e := range p {
		l.countLifetime(ns, e, 1)
		if e.plain() {
			addIn(ns.held, e.held().Scope, e.held().Price)
		}
		if e.heldBack() {
			ns.heldBack++
		}
		if e.unpriced() {
			for _, q := range ns.quotas {
				l.addUnpriced(ns, q, e)
			}
		}
		if e.object.Waiting {
			l.queueChanged(ns)
			if !e.inBackoff && !e.releasing() {
				l.enqueue(ns, e)
			}
		}
		setMember(ns.waiting, e, e.object.Waiting)
		setMember(ns.unpriced, e, e.unpriced())
		setMember(ns.withHolds, e, instanceName == "" && len(e.holds) > 0)
	}
}

func setMember(set map[*entry]struct{}, e *entry, member bool) {
	if member {
		set[e] = struct{}{}
	} else {
		delete(set, e)
	}
}

// plain reports whether an entry is charged just what its object holds.
func (e *entry) plain() bool { return len(e.holds) == 0 && e.instanceName() == "" }

func (e *entry) heldBack() bool { return e.object.Waiting && !e.object.Placeholder && !e.releasing() }

// addIn adds a price to the sum of its scope.
func addIn(sums map[Scope]Amounts, scope Scope, price Price) {
	for _, charge := range price {
		if sums[scope] == nil {
			sums[scope] = Amounts{}
		}
		sums[scope].Add(charge.Key, charge.Amount)
	}
}

// subtractIn undoes addIn.
func subtractIn(sums map[Scope]Amounts, scope Scope, price Price) {
	for _, charge := range price {
		sums[scope].subtract(charge.Key, charge.Amount)
	}
	if len(sums[scope]) == 0 {
		delete(sums, scope)
	}
}
