package ledger

import "slices"

// A Lifetime says when a pod gives its room back. That decides whether a reservation holds it back, and whether there is
// any use in waiting for its room.
type Lifetime struct {
	// Service is set for a pod that does not end by itself, and Child for one that a running pod owns.
	Service, Child bool
	// Lasts, if not zero, is the most seconds from its start until it is gone. Ends, if not zero, is the time by which it is
	// gone, in seconds since 1970.
	Lasts, Ends int64
}

// PodCount is the key that counts every stored pod, also one that has finished. So no deadline frees it.
const PodCount Key = "count/pods"

// goneBy returns the time by which a pod that starts now is gone, or zero if there is none.
func (t Lifetime) goneBy(now int64) int64 {
	if t.Lasts > 0 && (t.Ends == 0 || now+t.Lasts < t.Ends) {
		return now + t.Lasts
	}
	return t.Ends
}

// with returns the lifetime of two pods that are released as one.
func (t Lifetime) with(other Lifetime) Lifetime {
	later := func(a, b int64) int64 {
		if a == 0 || b == 0 {
			return 0
		}
		return max(a, b)
	}
	return Lifetime{t.Service && other.Service, t.Child && other.Child, later(t.Lasts, other.Lasts), later(t.Ends, other.Ends)}
}

// withoutServices returns the most that batch work can ever get of a limit, while its services stay.
func (m *limit) withoutServices() Amount {
	return m.hard.Minus(m.services.AtLeast(m.unlent().whenEmpty))
}

// countLifetime adds what an entry holds to the totals of services and of pods with a deadline, or takes it out.
func (l *Ledger) countLifetime(ns *namespace, e *entry, delta int) {
	held := e.held()
	if held.Lifetime.Service {
		changed := ns.services.count(held, delta)
		for _, q := range ns.counted {
			if q.covers(held.Scope) {
				l.countServices(q, changed, delta)
			}
		}
	}
	if held.Lifetime.Ends != 0 {
		setMember(ns.ending, e, delta > 0)
		for _, q := range ns.counted {
			l.countEnding(q, e, delta)
		}
	}
}

// countAllLifetimes is countLifetime for all of a namespace's entries, in one quota.
func (l *Ledger) countAllLifetimes(ns *namespace, q *quotaState, delta int) {
	if len(ns.services.prices) > 0 {
		l.countServices(q, NewPrice(coveredSum(q, ns.services.prices)), delta)
	}
	for e := range ns.ending {
		l.countEnding(q, e, delta)
	}
}

func (l *Ledger) countServices(q *quotaState, price Price, delta int) {
	for _, charge := range price {
		m := q.limits[charge.Key]
		switch {
		case m == nil:
		case delta < 0:
			m.services = m.services.Minus(charge.Amount)
		default:
			m.services = m.services.Plus(charge.Amount)
			l.checkSweeps(m)
			if r := m.reservation; r.isHeld() && r.amount.Exceeds(m.withoutServices()) {
				l.activate(r.holder)
			}
		}
	}
}

func (l *Ledger) countEnding(q *quotaState, e *entry, delta int) {
	held := e.held()
	if !q.covers(held.Scope) {
		return
	}
	at := Place{Created: held.Lifetime.Ends, UID: e.object.Version.UID}
	for _, charge := range held.Total() {
		m := q.limits[charge.Key]
		switch {
		case m == nil || m.key == PodCount:
		case delta < 0:
			m.ending.remove(at)
		default:
			m.ending.insert(at, Amount{}, e)
			if m.ending.size == 1 && m.reservation.isHeld() {
				l.activate(m.reservation.holder) // it may have a latest start now
			}
		}
	}
}

// freeBy returns the time by which the holders' deadlines leave an amount of a limit free, or zero if they never do.
func (l *Ledger) freeBy(m *limit, amount Amount) int64 {
	missing := m.used.Plus(m.kept).Plus(m.unlent().now).Plus(amount).Minus(m.hard)
	if missing.IsZero() {
		return l.clock.now
	}
	// A claim is free only once the last of its pods is gone.
	gone := map[*claimState]int{}
	for e := range m.ending.all() {
		held := e.held()
		missing = missing.Minus(held.Price.Of(m.key))
		for _, claim := range held.Claims {
			s := l.namespaces[e.id.Namespace].claims[claim.Name]
			gone[s]++
			if gone[s] == s.pods() {
				missing = missing.Minus(s.priceIn(m.quota).Of(m.key))
			}
		}
		if missing.IsZero() {
			return max(held.Lifetime.Ends, l.clock.now)
		}
	}
	return 0
}

// latestStart returns the time by which the holders' deadlines leave room for some asks, or zero if they never do.
func (l *Ledger) latestStart(asks []ask) int64 {
	if slices.ContainsFunc(asks, func(k ask) bool { return k.short() && k.limit.ending.size == 0 }) {
		return 0
	}
	latest := l.clock.now
	for _, k := range needingFreeRoom(asks) {
		at := l.freeBy(k.limit, k.needs())
		if at == 0 {
			return 0
		}
		latest = max(latest, at)
	}
	return latest
}
