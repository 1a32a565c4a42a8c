package ledger

import "slices"

// AdoptGang says that an earlier leader may have begun to release a gang. The rest of its members get their room before
// anything else does. Call it once every pod has been observed, before the first Decide.
//
// Anyone can make a running pod look like the first of a large gang. So only room that is free is kept, as the room of a
// real one still is, and a gang whose waiting members do not fit at once waits in the usual order. The room of its own
// terminating pods counts as free, since it is about to be.
func (l *Ledger) AdoptGang(namespace, name string, terminating []Cost) {
	g := l.namespace(namespace).gang(name)
	l.balance(g)
	defer l.refresh(g)
	if g.MaySplit && g.outgrowsBatchRoom() {
		g.split = true
		return
	}
	l.admit(g)
	free := freeRoom{ns: g.ns, freed: map[*limit]Amount{}, taken: map[*limit]Amount{}}
	for _, cost := range terminating {
		free.add(free.freed, Cost{Scope: cost.Scope, Price: cost.Total()})
	}
	if !g.waitingMembersFit(free.freed) {
		g.admitted = false
		return
	}
	g.ran = true
	for _, r := range g.roles {
		l.adoptWaiting(r, free)
	}
	for _, r := range g.roles {
		l.adoptAbsent(r, free)
	}
}

func (g *gang) waitingMembersFit(freed map[*limit]Amount) bool {
	costs := g.costs()
	c := class{cost: costs[0], otherCosts: costs[1:]}
	return !slices.ContainsFunc(g.ns.quotas, func(q *quotaState) bool {
		cost, _ := c.costIn(q)
		asks, _ := q.asks(g.ns, cost, nil, nil)
		return slices.ContainsFunc(asks, func(k ask) bool { return k.amount.Exceeds(k.limit.unused().Plus(freed[k.limit])) })
	})
}

// atLeastHeld is for a member whose devices a new leader may not have priced yet. It costs no less than a released one.
func (r *role) atLeastHeld(cost Cost) Cost {
	return Cost{Scope: cost.Scope, Price: cost.Total().Max(r.lastHeld.Total())}
}

func (l *Ledger) adoptWaiting(r *role, free freeRoom) {
	r.largest = r.largest.Max(r.lastHeld.Total())
	for e := range r.needed.all() {
		cost := e.object.Cost
		if e.object.Unknown != "" {
			cost = r.atLeastHeld(cost)
		}
		// The room of a service's member may be kept for the service already.
		if e.object.Cost.Owner == "" || free.has(cost) {
			cost.Owner = ""
			free.take(cost)
			l.addRoom(r, cost)
		}
	}
}

func (l *Ledger) adoptAbsent(r *role, free freeRoom) {
	for range r.absent() {
		// A released member's price includes the claims that it shares with the others.
		cost := r.atLeastHeld(r.Cost)
		if !free.has(cost) {
			cost = r.Cost
		}
		if !free.has(cost) {
			return
		}
		free.take(cost)
		l.addRoom(r, cost)
	}
}

// freeRoom is the free room of a namespace's limits, with what is about to be freed, and less what is about to be kept.
type freeRoom struct {
	ns           *namespace
	freed, taken map[*limit]Amount
}

func (f freeRoom) asks(cost Cost) (all []ask) {
	for _, q := range f.ns.quotas {
		if q.covers(cost.Scope) {
			asks, _ := q.asks(f.ns, cost, nil, nil)
			all = append(all, asks...)
		}
	}
	return all
}

func (f freeRoom) has(cost Cost) bool {
	return !slices.ContainsFunc(f.asks(cost), func(k ask) bool {
		return k.amount.Plus(f.taken[k.limit]).Exceeds(k.limit.free().Plus(f.freed[k.limit]))
	})
}

func (f freeRoom) take(cost Cost) { f.add(f.taken, cost) }

func (f freeRoom) add(sums map[*limit]Amount, cost Cost) {
	for _, k := range f.asks(cost) {
		sums[k.limit] = sums[k.limit].Plus(k.amount)
	}
}
