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
}

// lastPlace is that of a write, which is behind every reservation. firstPlace is that of one that no reservation holds back.
var lastPlace, firstPlace = Place{Placeholder: true, Created: math.MaxInt64}, Place{Urgent: true}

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
	cause   Cause
	waitIn  *tree[*class]
	amount  Amount
	ahead   *class
	unknown *UnknownCost
}

// eachObstacle visits every limit that has too little room for a demand at some place, and then every quota whose use
// is not known.
func (d *demand) eachObstacle(place Place, visit func(obstacle)) {
	for _, a := range d.asks {
		switch {
		case a.short():
			visit(obstacle{cause: a.cause(NoRoom), waitIn: &a.limit.blocked, amount: a.amount})
		case a.whole().Exceeds(a.limit.unused()):
			visit(obstacle{cause: a.cause(NoRoom), waitIn: &a.limit.blockedWithKept, amount: a.whole()})
		case a.forLater && a.limit.overKept():
			visit(obstacle{cause: a.cause(NoRoom), waitIn: &a.limit.blockedWhileOverKept})
		case a.limit.reservation.holdsBack(place, d.lifetime, a):
			r := a.limit.reservation
			visit(obstacle{cause: a.cause(Reserved), waitIn: &r.behind, amount: a.amount, ahead: r.holder})
		}
	}
	for _, q := range d.quotas {
		if q.unpriced.size > 0 {
			visit(obstacle{cause: Cause{Kind: Unpriced, Quota: q.ID}, waitIn: &q.blocked, unknown: q.firstUnpriced()})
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
			reason = &Reason{Cause: o.cause, Limits: limitUsages(d.asks)}
		}
	})
	return reason
}

// An ask is what a pod would add to one limit.
type ask struct {
	limit *limit
	// amount must come out of free room, and kept comes out of the room that is kept for the pod's owner.
	amount, kept Amount
	// forLater is set if some of it will only be kept, for a gang's later members. Other kept room must not overlap that.
	forLater bool
}

func (a ask) whole() Amount   { return a.amount.Plus(a.kept) }
func (a ask) short() bool     { return a.amount.Exceeds(a.limit.free()) }
func (a ask) tooLarge() bool  { return a.whole().Exceeds(a.limit.hard) }
func (a ask) overdrawn() bool { return a.limit.used.Exceeds(a.limit.hard) }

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
