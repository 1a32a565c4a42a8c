package ledger

import "slices"

// A create, or an update that costs more, holds room from its admission on, and may then fail. Failing writes
// that follow one another could hold room for ever. This file lets the caller put a stop to that.

// mayFail reports whether a reservation of the entry is for such a write, and not the release of a stored pod.
func (e *entry) mayFail(r Reservation) bool { return !r.release || e.object.Expected }

// inFlightIn returns the part of a party's price that only such writes hold.
func (p party) inFlightIn(a *account) Price {
	if !slices.ContainsFunc(p, func(e *entry) bool { return slices.ContainsFunc(e.promised, e.mayFail) }) {
		return nil
	}
	return p.priceIn(a).Minus(p.priceWith(a, func(e *entry, r Reservation) bool { return !e.mayFail(r) }))
}

// countInFlight adds a party to an account's totals of writes in flight, or takes it out, as sum says.
func (a *account) countInFlight(p party, sum func(total, amount Amount) Amount) {
	for _, charge := range p.inFlightIn(a) {
		if m := a.limits[charge.Key]; m != nil {
			m.inFlight = sum(m.inFlight, charge.Amount)
		}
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
	for _, a := range ns.accounts {
		for _, m := range a.limits {
			if !m.inFlight.IsZero() && m.parked.root.anyWithin(m.freeWithoutWrites(), heldUp) {
				return &Reason{Cause: Cause{Kind: Yielding, Quota: a.ID}}
			}
		}
	}
	return nil
}
