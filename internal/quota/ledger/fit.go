package ledger

import (
	"math"
	"slices"
)

// A demand is all that a pod or a write would add to the quotas of its namespace. Whether that fits is decided in this
// file alone, for pods in the queue and for writes that cannot wait alike.
type demand struct {
	asks []ask
	// quotas has the quotas that it asks anything of.
	quotas []*quotaState
	// unstated is set if it leaves out keys that one of them requires.
	unstated *Reason
	lifetime Lifetime
	// guaranteed is the guarantee that a promoted workload is within, and covered is set if its room is free or about to be.
	guaranteed Amounts
	covered    bool
}

// lastPlace is that of a write, which is behind every reservation. firstPlace is that of one that no reservation holds back.
var lastPlace, firstPlace = Place{Placeholder: true, Created: math.MaxInt64}, Place{Urgent: true}

// ordinaryAsks leaves out the asks of addUnlent, which are the last.
func (d *demand) ordinaryAsks() []ask {
	if i := slices.IndexFunc(d.asks, func(k ask) bool { return k.limit.lending != nil }); i >= 0 {
		return d.asks[:i]
	}
	return d.asks
}

func (d *demand) add(q *quotaState, asks []ask, unstated []Key) {
	if len(asks)+len(unstated) == 0 {
		return
	}
	d.asks, d.quotas = append(d.asks, asks...), append(d.quotas, q)
	if len(unstated) > 0 && d.unstated == nil {
		d.unstated = &Reason{Cause: Cause{Kind: Unstated, Quota: q.ID}, Unstated: unstated}
	}
}

// An obstacle is one thing that keeps a demand from fitting, or a class from going.
type obstacle struct {
	cause Cause
	// quota is that of the cause, or its part. limit is nil unless the cause has a key.
	quota   *quotaState
	limit   *limit
	waitIn  *tree[*class]
	amount  Amount
	ahead   *class
	unknown *UnknownCost
}

// eachObstacle visits every limit that has too little room for a demand at some place, and then every quota whose use
// is not known.
func (d *demand) eachObstacle(place Place, visit func(obstacle)) {
	for _, a := range d.asks {
		m := a.limit
		stop := func(kind Kind, in *tree[*class], amount Amount, ahead *class) {
			visit(obstacle{cause: a.cause(kind), quota: m.quota, limit: m, waitIn: in, amount: amount, ahead: ahead})
		}
		switch {
		case a.short():
			stop(a.lack(), &m.blocked, a.needs(), nil)
		case m.lending == nil && a.whole().Exceeds(m.unused()):
			stop(NoRoom, &m.blockedWithKept, a.whole(), nil)
		case a.forLater && m.overKept():
			stop(NoRoom, &m.blockedWhileOverKept, Amount{}, nil)
		case m.reservation.holdsBack(place, d.lifetime, a):
			stop(Reserved, &m.reservation.behind, a.needs(), m.reservation.holder)
		case m.promotions != nil:
			if in, amount := m.promotions.holdsBack(place, d, a.amount); in != nil {
				stop(Reclaimed, in, amount, nil)
			}
		}
	}
	for _, q := range d.quotas {
		if q.unpriced.size > 0 {
			visit(obstacle{cause: Cause{Kind: Unpriced, Quota: q.ID}, quota: q, waitIn: &q.blocked, unknown: q.firstUnpriced()})
		}
	}
}

// refusal returns the reason why a write with this demand does not fit, or nil. It leaves aside the obstacles that the
// caller ignores. An unknown use comes before a lack of room, since it may turn out to be lower than it is taken for.
func (d *demand) refusal(place Place, ignore func(obstacle) bool) (reason *Reason) {
	if d.unstated != nil {
		return d.unstated
	}
	d.eachObstacle(place, func(o obstacle) {
		switch {
		case ignore(o):
		case o.unknown != nil && (reason == nil || reason.Kind != Unpriced):
			reason = &Reason{Cause: o.cause, Unknown: *o.unknown}
		case reason == nil:
			reason = &Reason{Cause: o.cause, Nodes: o.quota.Nodes}
			d.addFigures(reason)
		}
	})
	return reason
}

// An ask is what a pod would add to one limit.
type ask struct {
	limit *limit
	// amount must come out of free room, and kept comes out of the room that is kept for the pod's owner.
	amount, kept Amount
	// own has the guarantees that it may draw on, in a limit that counts only the pods which cannot be evicted.
	own *[]*lending
	// forLater is set if some of it will only be kept, for a gang's later members. Other kept room must not overlap that.
	forLater bool
}

// needs returns how much free room an ask takes now, and size how much of a limit in which nothing else is held.
func (a ask) needs() Amount { return a.amount.Minus(a.ownUnused().now) }
func (a ask) size() Amount  { return a.whole().Minus(a.ownUnused().whenEmpty) }

func (a ask) whole() Amount   { return a.amount.Plus(a.kept) }
func (a ask) short() bool     { return a.needs().Exceeds(a.limit.free()) }
func (a ask) tooLarge() bool  { return a.size().Exceeds(a.limit.hard.Minus(a.limit.unlent().whenEmpty)) }
func (a ask) overdrawn() bool { return a.limit.used.Exceeds(a.limit.hard) }

// lack returns why an ask is short.
func (a ask) lack() Kind {
	if m := a.limit; m.lending != nil && !a.amount.Exceeds(m.unused().Minus(m.kept)) {
		return NotPreemptible
	}
	return NoRoom
}

func (a ask) cause(kind Kind) Cause {
	return Cause{Kind: kind, Quota: a.limit.quota.ID, Key: a.limit.key}
}

// needingFreeRoom leaves out the asks that kept room covers.
func needingFreeRoom(asks []ask) []ask {
	return slices.DeleteFunc(slices.Clone(asks), func(k ask) bool { return k.amount.IsZero() })
}

// asks returns what a cost adds to a price, and to the claims, that are held already, given the room that is
// kept for it. For an object that holds nothing yet, it also returns the required keys that it leaves out.
func (q *quotaState) asks(ns *namespace, cost Cost, held, kept Price) (asks []ask, unstated []Key) {
	growth := cost.Price.Minus(held)
	if len(cost.Claims) > 0 {
		var unpaid Price // not sorted, and with keys that repeat, until Plus has added it up
		for _, claim := range cost.Claims {
			unpaid = append(unpaid, claim.Price.Minus(ns.claims[claim.Name].priceIn(q))...)
		}
		growth = growth.Plus(unpaid)
	}
	for _, charge := range growth {
		if m := q.limits[charge.Key]; m != nil {
			covered := charge.Amount.AtMost(kept.Of(charge.Key))
			asks = append(asks, ask{limit: m, amount: charge.Amount.Minus(covered), kept: covered})
		}
	}
	for _, key := range cost.Unstated {
		if q.RequireRequests && q.limits[key] != nil && len(held) == 0 {
			unstated = append(unstated, key)
		}
	}
	return asks, unstated
}
