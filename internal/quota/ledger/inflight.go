package ledger

import "slices"

// mayFail reports whether a reservation is for a create or an update, and not for the release of a stored pod.
// Such a write holds room from its admission on, and failing ones that follow one another could hold it for ever.
func (e *entry) mayFail(r Reservation) bool { return !r.release || e.object.Expected }

// inFlightIn returns the part of a party's price that is held only by writes which may fail.
func (p party) inFlightIn(a *account) Price {
	if !slices.ContainsFunc(p, func(e *entry) bool { return slices.ContainsFunc(e.promised, e.mayFail) }) {
		return nil
	}
	return p.priceIn(a).Minus(p.priceWith(a, func(e *entry, r Reservation) bool { return !e.mayFail(r) }))
}

// countInFlight adds a price to an account's totals of writes in flight, or takes it out, as sum says.
func (l *Ledger) countInFlight(a *account, price Price, sum func(total, amount Amount) Amount) {
	for _, charge := range price {
		m := a.limits[charge.Key]
		if m == nil {
			continue
		}
		m.inFlight = sum(m.inFlight, charge.Amount)
		if m.inFlight.IsZero() {
			delete(l.withWrites, m)
		} else {
			l.withWrites[m] = struct{}{}
		}
	}
}

// countAllInFlight is countInFlight for all the writes of a namespace.
func (l *Ledger) countAllInFlight(ns *namespace, a *account, sum func(total, amount Amount) Amount) {
	for e := range ns.reserving {
		l.countInFlight(a, party{e}.inFlightIn(a), sum)
	}
	for _, group := range ns.groups {
		l.countInFlight(a, group.inFlightIn(a), sum)
	}
	for _, price := range ns.tried {
		l.countInFlight(a, price, sum)
	}
}

// SetInFlight says how much of the use that a Try has added is for a write that may yet fail. An empty
// price says that the write has landed or been given up.
func (l *Ledger) SetInFlight(id ID, growth Price) {
	ns := l.namespaces[id.Namespace]
	if ns == nil {
		return
	}
	for _, a := range ns.accounts {
		l.countInFlight(a, ns.tried[id], Amount.Minus)
		l.countInFlight(a, growth, Amount.Plus)
	}
	if len(growth) == 0 {
		delete(ns.tried, id)
	} else {
		ns.tried[id] = growth
	}
}

// freeWithoutWrites returns what would be free if every write in flight failed.
func (m *limit) freeWithoutWrites() Amount {
	return m.hard.Minus(m.used.Minus(m.inFlight).Plus(m.kept))
}

// Asks returns what a write needs of each limit, beyond what the stored object holds and what is kept for
// it. Unlike Check, it does not count on the room of an earlier attempt that is still in flight.
func (l *Ledger) Asks(id ID, base Version, cost Cost) []Figure {
	return figures(l.writeAsks(id, base, cost))
}

func (l *Ledger) writeAsks(id ID, base Version, cost Cost) (asks []ask) {
	ns, e := l.namespaces[id.Namespace], l.entry(id)
	if ns == nil {
		return nil
	}
	for _, a := range ns.accounts {
		if !a.covers(cost.Scope) {
			continue
		}
		stored := append(ns.fellows(e, cost.Group), e).priceWith(a, func(*entry, Reservation) bool { return false })
		own, _ := a.asks(ns, cost, stored, ns.keptFor(e, base, cost).keptIn(a))
		asks = append(asks, needingFreeRoom(own)...)
	}
	return asks
}

// Yields returns the reason why a write should leave the room that it asks for to a waiting pod, or nil. It
// should if nothing but writes in flight holds that pod back. As long as the caller admits no write that
// yields, the pod waits only until those have landed or been cancelled.
func (l *Ledger) Yields(id ID, base Version, cost Cost) *Reason {
	ns := l.namespaces[id.Namespace]
	if ns == nil || !slices.ContainsFunc(ns.accounts, func(a *account) bool { return a.waiting > 0 }) {
		return nil
	}
	asks := l.writeAsks(id, base, cost)
	wanted := func(k ask) bool {
		return slices.ContainsFunc(asks, func(own ask) bool { return own.limit == k.limit })
	}
	heldUp := func(c *class) bool {
		return c.waiters > 0 && slices.ContainsFunc(c.asks, wanted) &&
			!slices.ContainsFunc(c.asks, func(k ask) bool { return k.amount.Exceeds(k.limit.freeWithoutWrites()) })
	}
	// The pod may be parked on a quota that the write is not under.
	for m := range l.withWrites {
		if m.parked.root.anyWithin(m.freeWithoutWrites(), heldUp) {
			return &Reason{Cause: Cause{Kind: Yielding}}
		}
	}
	return nil
}
