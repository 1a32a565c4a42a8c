package ledger

import "slices"

// A party is the entries that are charged as one: those of a group, or one that is in no group.
type party []*entry

// priceIn returns what an account charges: for each key, the most that any of the entries holds or
// may come to hold.
func (p party) priceIn(a *account) Price {
	return p.priceWith(a, func(*entry, Reservation) bool { return true })
}

// priceWith is priceIn with only the reservations that count.
func (p party) priceWith(a *account, counts func(*entry, Reservation) bool) (price Price) {
	for _, e := range p {
		if held := e.held(); a.covers(held.Scope) {
			price = price.Max(held.Price)
		}
		for _, r := range e.promised {
			if a.covers(r.cost.Scope) && counts(e, r) {
				price = price.Max(r.cost.Price)
			}
		}
	}
	return price
}

// group returns the group of the observed object or, before there is one, of the reserved one.
func (e *entry) group() string {
	if e.object.Version.UID == "" && len(e.promised) > 0 {
		return e.promised[0].cost.Group
	}
	return e.object.Cost.Group
}

// fellows returns the others in an entry's group.
func (ns *namespace) fellows(e *entry, group string) party {
	if group == "" {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(ns.groups[group]), func(other *entry) bool { return other == e })
}

// update is the one way to change an entry. It takes the entry's party out of every total and
// queue, runs the change, and puts the party back.
func (l *Ledger) update(e *entry, change func()) {
	ns := l.namespace(e.id.Namespace)
	group := e.group()
	fellows := ns.fellows(e, group)
	l.lift(ns, append(fellows, e))

	sharing, replacement := e.sharing(), e.replacement()
	change()
	l.countHolds(ns, e.sharing(), 1)
	l.countHolds(ns, sharing, -1)

	if e.group() != group {
		l.place(ns, group, fellows)
		group = e.group()
		fellows = ns.fellows(e, group)
		l.lift(ns, fellows)
	}
	l.place(ns, group, append(fellows, e))
	l.followReplacement(ns, replacement, e.replacement())
	if e.object.Version.UID != "" || len(e.promised) > 0 {
		ns.entries[e.id] = e
	} else {
		delete(ns.entries, e.id)
		l.prune(ns)
	}
}

func (l *Ledger) lift(ns *namespace, p party) {
	for _, a := range ns.accounts {
		l.giveBack(ns, a, p.priceIn(a))
		l.countInFlight(a, p.inFlightIn(a), Amount.Minus)
	}
	for _, e := range p {
		l.dequeue(e)
		if e.plain() {
			subtractIn(ns.held, e.held().Scope, e.held().Price)
		}
		if e.heldBack() {
			ns.heldBack--
		}
		if e.doubted() {
			for _, a := range ns.accounts {
				l.dropDoubt(ns, a, e)
			}
		}
		if e.object.Waiting {
			l.queueChanged(ns)
		}
	}
}

// place undoes lift.
func (l *Ledger) place(ns *namespace, group string, p party) {
	if group != "" && len(p) > 0 {
		ns.groups[group] = slices.Clone(p)
	} else {
		delete(ns.groups, group)
	}
	l.regrouped = l.regrouped || len(p) > 1
	for _, a := range ns.accounts {
		l.take(ns, a, p.priceIn(a))
		l.countInFlight(a, p.inFlightIn(a), Amount.Plus)
	}
	for _, e := range p {
		if e.plain() {
			addIn(ns.held, e.held().Scope, e.held().Price)
		}
		if e.heldBack() {
			ns.heldBack++
		}
		if e.doubted() {
			for _, a := range ns.accounts {
				l.addDoubt(ns, a, e)
			}
		}
		if e.object.Waiting {
			l.queueChanged(ns)
			if !e.resting && !e.releasing() {
				l.enqueue(ns, e)
			}
		}
		setMember(ns.waiting, e, e.object.Waiting)
		setMember(ns.doubted, e, e.doubted())
		setMember(ns.reserving, e, group == "" && len(e.promised) > 0)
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
func (e *entry) plain() bool { return len(e.promised) == 0 && e.group() == "" }

func (e *entry) heldBack() bool { return e.object.Waiting && !e.object.Expected && !e.releasing() }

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
