package ledger

import "slices"

// mayFail reports whether a hold is for a create or an update, and not for the release of a stored pod.
// Such a write holds room from its admission on, and failing ones that follow one another could hold it for ever.
func (e *entry) mayFail(h Hold) bool { return !h.release || e.object.Placeholder }

// inFlightIn returns the part of an instance's price that is held only by writes which may fail.
func (p instance) inFlightIn(q *quotaState) Price {
	if !slices.ContainsFunc(p, func(e *entry) bool { return slices.ContainsFunc(e.holds, e.mayFail) }) {
		return nil
	}
	return p.priceIn(q).Minus(p.priceWith(q, func(e *entry, h Hold) bool { return !e.mayFail(h) }))
}

// countInFlight adds a price to a quota's totals of writes in flight, or takes it out, as sum says.
func (l *Ledger) countInFlight(q *quotaState, price Price, sum func(total, amount Amount) Amount) {
	for _, charge := range price {
		m := q.limits[charge.Key]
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
func (l *Ledger) countAllInFlight(ns *namespace, q *quotaState, sum func(total, amount Amount) Amount) {
	for e := range ns.withHolds {
		l.countInFlight(q, instance{e}.inFlightIn(q), sum)
	}
	for _, instanceName := range ns.instances {
		l.countInFlight(q, instanceName.inFlightIn(q), sum)
	}
	for _, price := range ns.tried {
		l.countInFlight(q, price, sum)
	}
}

// SetInFlight says how much of the use that a Try has added is for a write that may yet fail. An empty
// price says that the write has landed or been given up.
func (l *Ledger) SetInFlight(id ID, growth Price) {
	ns := l.namespaces[id.Namespace]
	if ns == nil {
		return
	}
	for _, q := range ns.counted {
		l.countInFlight(q, ns.tried[id], Amount.Minus)
		l.countInFlight(q, growth, Amount.Plus)
	}
	if len(growth) == 0 {
		delete(ns.tried, id)
	} else {
		ns.tried[id] = growth
	}
}

// freeWithoutWrites returns what would be free if every write in flight failed.
func (m *limit) freeWithoutWrites() Amount {
	return m.hard.Minus(m.used.Minus(m.inFlight).Plus(m.kept).Plus(m.unlent().now))
}

// Asks returns what a write needs of each limit, beyond what the stored object holds and what is kept for
// it. Unlike Check, it does not count on the room of an earlier attempt that is still in flight.
func (l *Ledger) Asks(id ID, base Version, cost Cost) []LimitUsage {
	return limitUsages(l.writeAsks(id, base, cost))
}

func (l *Ledger) writeAsks(id ID, base Version, cost Cost) (asks []ask) {
	ns, e := l.namespaces[id.Namespace], l.entry(id)
	if ns == nil {
		return nil
	}
	for _, q := range ns.quotas {
		if !q.covers(cost.Scope) {
			continue
		}
		stored := append(ns.siblings(e, cost.Instance), e).priceWith(q, func(*entry, Hold) bool { return false })
		own, _ := q.asks(ns, cost, stored, ns.keptFor(e, base, cost).keptIn(q))
		asks = append(asks, needingFreeRoom(own)...)
	}
	return asks
}

// Yields returns the reason why a write should leave the room that it asks for to a waiting pod, or nil. It
// should if nothing but writes in flight holds that pod back. As long as the caller admits no write that
// yields, the pod waits only until those have landed or been cancelled.
func (l *Ledger) Yields(id ID, base Version, cost Cost) *Reason {
	ns := l.namespaces[id.Namespace]
	if ns == nil || !slices.ContainsFunc(ns.quotas, func(q *quotaState) bool { return q.waiting > 0 }) {
		return nil
	}
	asks := l.writeAsks(id, base, cost)
	wanted := func(k ask) bool {
		return slices.ContainsFunc(asks, func(own ask) bool { return own.limit == k.limit })
	}
	heldUp := func(c *class) bool {
		return c.waiters > 0 && slices.ContainsFunc(c.asks, wanted) &&
			!slices.ContainsFunc(c.asks, func(k ask) bool { return k.needs().Exceeds(k.limit.freeWithoutWrites()) })
	}
	// The pod may be blocked by a quota that the write is not under.
	for m := range l.withWrites {
		if m.blocked.root.anyWithin(m.freeWithoutWrites(), heldUp) {
			return &Reason{Cause: Cause{Kind: Yielding}}
		}
	}
	return nil
}
