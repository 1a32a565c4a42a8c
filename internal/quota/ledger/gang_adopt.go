package ledger

import (
	"cmp"
	"slices"
)

// A BegunGang is one that an earlier leader may have begun to release.
type BegunGang struct {
	Namespace, Name string
	// Terminating has the costs of the pods that have left it and still hold room.
	Terminating []Cost
}

// AdoptGangs gives the rest of some gangs' members their room before anything else has any. Call it once every pod has been
// observed, before the first Decide.
//
// Anyone can make a running pod look like the first of a large gang. So only room that is free, or about to be, is kept, as
// the room of a real one still is. A gang whose waiting members do not fit at once waits in the usual order.
func (l *Ledger) AdoptGangs(begun []BegunGang) {
	a := adoption{ledger: l, freed: map[*limit]Amount{}, taken: map[*limit]Amount{}, drawn: map[*owner]int{}}
	var gangs []*gang
	for _, b := range begun {
		g := l.namespace(b.Namespace).gang(b.Name)
		l.balance(g)
		gangs = append(gangs, g)
		for _, cost := range b.Terminating {
			addAsks(a.freed, g.ns, Cost{Scope: cost.Scope, Price: cost.Total()})
		}
	}
	slices.SortStableFunc(gangs, func(a, b *gang) int { return cmp.Compare(a.adoptionRank(), b.adoptionRank()) })
	// Members that wait come first, since the room of an absent one may have expired and gone to another gang.
	var adopted []*role
	for _, g := range gangs {
		if a.admit(g) {
			adopted = append(adopted, g.roles...)
		}
	}
	for _, r := range adopted {
		a.keepForWaiting(r)
	}
	for _, r := range adopted {
		a.keepForAbsent(r)
	}
	for _, g := range gangs {
		l.refresh(g)
	}
}

// adoptionRank puts a service after batch work, since its room may be kept already. A sweep comes last, since the last
// leader may have released it pod by pod.
func (g *gang) adoptionRank() int {
	switch {
	case g.MaySplit:
		return 2
	case len(g.needed.owners) > 0 || slices.ContainsFunc(g.roles, func(r *role) bool { return r.lastHeld.Owner != "" }):
		return 1
	}
	return 0
}

// An adoption shares out the free room among the gangs that are adopted.
type adoption struct {
	ledger *Ledger
	// freed is what terminating members are about to give back, and taken what is about to be kept.
	freed, taken map[*limit]Amount
	// drawn counts the waiting members that will take a room which is kept for their service.
	drawn map[*owner]int
}

func (a adoption) admit(g *gang) bool {
	if g.MaySplit && g.outgrowsBatchRoom() {
		g.split = true
		return false
	}
	a.ledger.admit(g)
	g.admitted = a.waitingMembersFit(g)
	g.ran = g.ran || g.admitted
	return g.admitted
}

func (a adoption) waitingMembersFit(g *gang) bool {
	costs := g.costs()
	c := class{cost: costs[0], otherCosts: costs[1:]}
	return !slices.ContainsFunc(g.ns.quotas, func(q *quotaState) bool {
		cost, _ := c.costIn(q)
		asks, _ := q.asks(g.ns, cost, nil, nil)
		return slices.ContainsFunc(asks, func(k ask) bool { return k.amount.Exceeds(k.limit.unused().Plus(a.freed[k.limit])) })
	})
}

// atLeastHeld is for a member whose devices a new leader may not have priced yet. It costs no less than a released one.
func (r *role) atLeastHeld(cost Cost) Cost {
	return Cost{Scope: cost.Scope, Price: cost.Total().Max(r.lastHeld.Total())}
}

func (a adoption) keepForWaiting(r *role) {
	r.largest = r.largest.Max(r.lastHeld.Total())
	for e := range r.needed.all() {
		cost := e.object.Cost
		if e.object.Unknown != "" {
			cost = r.atLeastHeld(Cost{Scope: cost.Scope, Price: cost.Total().Max(r.Cost.Total())})
		}
		switch service := r.gang.ns.owners[e.object.Cost.Owner]; {
		case service != nil && a.drawn[service] < len(service.kept):
			a.drawn[service]++
			cost.Owner = service.name
			a.ledger.addRoom(r, cost)
		case e.object.Cost.Owner == "" && !r.gang.MaySplit || a.fits(r, cost):
			a.keep(r, cost)
		}
	}
}

func (a adoption) keepForAbsent(r *role) {
	for range r.absent() {
		// A released member's price includes the claims that it shares with the others.
		cost := r.atLeastHeld(r.Cost)
		if !a.fits(r, cost) {
			cost = r.Cost
		}
		if !a.fits(r, cost) {
			return
		}
		a.keep(r, cost)
	}
}

func (a adoption) fits(r *role, cost Cost) bool {
	return !slices.ContainsFunc(asksIn(r.gang.ns, cost), func(k ask) bool {
		return k.amount.Plus(a.taken[k.limit]).Exceeds(k.limit.free().Plus(a.freed[k.limit]))
	})
}

func (a adoption) keep(r *role, cost Cost) {
	cost.Owner = ""
	addAsks(a.taken, r.gang.ns, cost)
	a.ledger.addRoom(r, cost)
}

func asksIn(ns *namespace, cost Cost) (all []ask) {
	for _, q := range ns.quotas {
		if q.covers(cost.Scope) {
			asks, _ := q.asks(ns, cost, nil, nil)
			all = append(all, asks...)
		}
	}
	return all
}

func addAsks(sums map[*limit]Amount, ns *namespace, cost Cost) {
	for _, k := range asksIn(ns, cost) {
		sums[k.limit] = sums[k.limit].Plus(k.amount)
	}
}
