// Package price has what the engine keeps of a pod, and the arithmetic that makes one price of its parts.
//
// Every pod has an ordinary price, by Kubernetes' own rules. A source of prices can replace that, or add to it. Each
// source is a folder below this one, and implements engine.PriceSource. Nothing here takes a lock or makes a request.
package price

import (
	"cmp"
	"slices"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A Part is what one source says about a pod's price. The zero Part says nothing.
type Part struct {
	// Instead, if set, replaces the ordinary cost. If several sources set it, their prices are added up.
	Instead *ledger.Cost
	// Claims are charged beside the pod, once for all the pods that use each. Covered is the part of the pod's own price
	// that they stand for, which the pod does not pay twice.
	Claims  []ledger.Claim
	Covered ledger.Price
	// Unknown, if set, says why the source cannot price the pod yet. UnknownKeys narrows that to some keys.
	Unknown     string
	UnknownKeys ledger.KeyFilter
	// Free makes the pod cost nothing and wait for nothing, whatever the other sources say.
	Free bool
	// Urgent puts a waiting pod ahead of the rest of the queue.
	Urgent bool
	// Ended is set if the pod does no more work, whatever its own status says.
	Ended bool

	// Member is set for a pod of a gang.
	Member *ledger.Member
	// Evicted is set for a pod that Berth is about to delete. No room is kept for its replacement.
	Evicted bool
	// Child and Ends add to the pod's own ledger.Lifetime.
	Child bool
	Ends  int64
	// Queued, if not zero, is the time from which a waiting pod counts as having waited.
	Queued int64
	// Preemptible and Started are those of the ledger.
	Preemptible bool
	Started     int64
	// Avoids, Shape and GangNarrowing are too. Only one source sets them.
	Avoids        ledger.NodeLabels
	Shape         *ledger.Shape
	GangNarrowing *ledger.Narrowing
}

// Plus returns the Part of two sources together. If neither knows its price, the reason is the first one's.
func (a Part) Plus(b Part) Part {
	switch {
	case a.Instead == nil:
		a.Instead = b.Instead
	case b.Instead != nil:
		sum := *a.Instead
		sum.Price = sum.Price.Plus(b.Instead.Price)
		a.Instead = &sum
	}
	if len(b.Claims)+len(b.Covered) > 0 {
		a.Claims, a.Covered = slices.Concat(a.Claims, b.Claims), a.Covered.Plus(b.Covered)
	}
	if a.Unknown == "" {
		a.Unknown, a.UnknownKeys = b.Unknown, b.UnknownKeys
	}
	a.Free, a.Urgent, a.Ended = a.Free || b.Free, a.Urgent || b.Urgent, a.Ended || b.Ended
	a.Member, a.Evicted, a.Child, a.Ends = cmp.Or(a.Member, b.Member), a.Evicted || b.Evicted, a.Child || b.Child, earliest(a.Ends, b.Ends)
	a.Queued, a.Preemptible, a.Started = earliest(a.Queued, b.Queued), a.Preemptible || b.Preemptible, earliest(a.Started, b.Started)
	a.Avoids, a.Shape, a.GangNarrowing = cmp.Or(a.Avoids, b.Avoids), cmp.Or(a.Shape, b.Shape), cmp.Or(a.GangNarrowing, b.GangNarrowing)
	return a
}

// earliest returns the earlier of two times, of which zero is none.
func earliest(a, b int64) int64 {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// Priced returns a pod as the ledger must see it, given the sum of what the sources say.
func (p *Pod) Priced(sum Part) ledger.Object {
	object := p.Object
	switch {
	case sum.Free:
		object.Cost = ledger.Cost{Scope: object.Cost.Scope}
		return object
	case sum.Instead != nil:
		object.Cost = *sum.Instead
	case p.Overdue:
		object.Cost = charge.Overdue(object.Cost)
	}
	object.Cost.Owner, object.Member = p.Object.Cost.Owner, sum.Member
	switch {
	case sum.Evicted || p.Evicting:
		object.Cost.Owner = ""
	case p.InAdmission && sum.Member != nil:
		object.Cost.Owner = cmp.Or(object.Cost.Owner, ledger.GangOwner(sum.Member.Gang))
	}
	object.Cost.Lifetime = ledger.Lifetime{}
	if p.Charged() && !p.Overdue && !p.Finished {
		own := p.Object.Cost.Lifetime
		object.Cost.Lifetime = ledger.Lifetime{Service: own.Service, Child: sum.Child, Lasts: own.Lasts, Ends: earliest(own.Ends, sum.Ends)}
	}
	object.Cost.Price, object.Cost.Claims = object.Cost.Price.Minus(sum.Covered), sum.Claims
	object.Unknown, object.UnknownKeys = sum.Unknown, sum.UnknownKeys
	object.Urgent = object.Waiting && sum.Urgent
	object.Cost.Scope.Preemptible, object.Started = sum.Preemptible, sum.Started
	object.Cost.Scope.Avoids, object.Cost.Shape, object.GangNarrowing = sum.Avoids, sum.Shape, sum.GangNarrowing
	if object.Waiting {
		object.Created = earliest(object.Created, sum.Queued)
	}
	return object
}

// Fixed returns the Part that charges a pod the given price in place of its ordinary one.
func (r *Record) Fixed(price ledger.Price) Part {
	return Part{Instead: &ledger.Cost{Scope: r.Object.Cost.Scope, Price: price}}
}
