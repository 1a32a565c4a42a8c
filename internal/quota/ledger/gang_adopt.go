package ledger

import "slices"

// A BegunGang is one that an earlier leader may have begun to release.
type BegunGang struct {
	Namespace, Name string
	// Terminating has the pods that have left it and still hold room.
	Terminating []FormerMember
	// Recent is set if the room for its absent members cannot have expired, and it came after the gangs that follow it in the
	// list had begun. It then got all its room beside whatever was still kept for those.
	Recent bool
}

// A FormerMember is a pod that has had a role in a gang.
type FormerMember struct {
	ID   ID
	Role string
}

// AdoptGangs gives the rest of some gangs' members their room before anything else has any. Call it once every pod has been
// observed, before the first Decide. Where the room does not suffice for all, the earlier gangs in the list get it.
//
// Anyone can make a running pod look like the first of a large gang. So only room that is free, or about to be, is kept, as
// the room of a real one still is. A gang whose waiting members do not fit at once waits in the usual order.
func (l *Ledger) AdoptGangs(begun []BegunGang) {
	l.followNesting()
	a := adoption{
		ledger: l, freed: map[*limit]Amount{}, taken: map[*limit]Amount{}, drawn: map[*owner]int{}, terminating: map[*role][]Cost{},
		recent: map[*gang]bool{},
	}
	var gangs, sweeps []*gang
	namespaces := map[*namespace]struct{}{}
	for _, b := range begun {
		g := l.namespace(b.Namespace).gang(b.Name)
		namespaces[g.ns], a.recent[g] = struct{}{}, b.Recent
		l.balance(g)
		if g.MaySplit {
			sweeps = append(sweeps, g)
		} else {
			gangs = append(gangs, g)
		}
		a.countTerminating(g, b.Terminating)
	}
	for ns := range namespaces {
		a.freeClaimsWithoutPods(ns)
	}
	a.adopt(gangs)
	// The last leader may have released a sweep pod by pod, and kept no room for it.
	a.adopt(sweeps)
	for _, g := range slices.Concat(gangs, sweeps) {
		a.refreshUnlessItBorrows(g)
	}
}

// An adoption shares out the free room among the gangs that are adopted.
type adoption struct {
	ledger *Ledger
	// freed is what terminating members and their claims are about to give back, and taken what is about to be kept.
	freed, taken map[*limit]Amount
	// drawn counts the members that will take a room which is kept for their service.
	drawn map[*owner]int
	// terminating has the costs of those members. One has an Owner if that keeps its room.
	terminating map[*role][]Cost
	recent      map[*gang]bool
}

// countTerminating notes the room that a gang's terminating members will free. What their services keep is taken already.
func (a adoption) countTerminating(g *gang, pods []FormerMember) {
	for _, pod := range pods {
		cost := a.ledger.entry(pod.ID).object.Cost
		r, whole := g.role(pod.Role), Cost{Scope: cost.Scope, Price: cost.Total()}
		own := Cost{Scope: cost.Scope, Price: g.ns.unshared(cost).Total()}
		addAsks(a.freed, g.ns, whole)
		if service := g.ns.owners[cost.Owner]; service != nil && len(service.kept) > 0 {
			addAsks(a.taken, g.ns, whole)
			own.Owner = cost.Owner
		}
		a.terminating[r] = append(a.terminating[r], own)
	}
}

// freeClaimsWithoutPods is for the devices of a member that has gone, since its claim stays allocated a little longer.
func (a adoption) freeClaimsWithoutPods(ns *namespace) {
	for _, claim := range ns.claims {
		if claim.held() && claim.pods() == 0 {
			addAsks(a.freed, ns, Cost{Scope: claim.uses[0].scope, Price: claim.uses[0].price})
		}
	}
}

func (a adoption) adopt(gangs []*gang) {
	var admitted, unsure []*gang
	for _, g := range gangs {
		if a.admit(g) {
			admitted = append(admitted, g)
		}
	}
	forEachRole(a.keepForTerminating, admitted...)
	for _, g := range admitted {
		forEachRole(a.keepForWaiting, g)
		if a.recent[g] && a.absentMembersFit(g) {
			forEachRole(a.keepForAbsent, g)
		} else {
			unsure = append(unsure, g)
		}
	}
	// These come after all members that wait, since their room may have expired and gone to another gang.
	forEachRole(a.keepForAbsent, unsure...)
}

func forEachRole(do func(*role), gangs ...*gang) {
	for _, g := range gangs {
		for _, r := range g.roles {
			do(r)
		}
	}
}

// mayComeFree returns how much of a limit's use is that of terminating members, or of the last leader's writes. One of those
// may be counted twice, as when it releases a replica whose room is also kept.
func (a adoption) mayComeFree(m *limit) Amount { return a.freed[m].Plus(m.inFlight) }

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
	c := class{cost: costs[0], otherCosts: costs[1:], nodeChoice: nodeChoice{avoids: g.narrowing.Avoids}}
	return !slices.ContainsFunc(g.ns.quotas, func(q *quotaState) bool {
		cost, _ := c.costIn(q)
		asks, _ := q.asks(g.ns, cost, nil, nil)
		return slices.ContainsFunc(asks, func(k ask) bool { return k.amount.Exceeds(k.limit.unused().Plus(a.mayComeFree(k.limit))) })
	})
}

func (a adoption) absentMembersFit(g *gang) bool {
	needed := map[*limit]Amount{}
	for _, r := range g.roles {
		for range r.absentWithoutRoom() {
			addAsks(needed, g.ns, r.Cost.narrowed(g.narrowing))
		}
	}
	for m, amount := range needed {
		if amount.Plus(a.taken[m]).Exceeds(m.free().Plus(a.mayComeFree(m))) {
			return false
		}
	}
	return true
}

func (r *role) absentWithoutRoom() int { return min(r.absent(), r.missing()-len(r.rooms)) }

// atLeastHeld is for a member whose devices a new leader may not have priced yet. It costs no less than a released one.
func (r *role) atLeastHeld(cost Cost) Cost {
	return Cost{Scope: cost.Scope, Price: cost.Total().Max(r.gang.ns.unshared(r.lastHeld).Total())}
}

// unshared leaves out the claims that one pod holds and another uses too. They are paid for, so they need no kept room.
func (ns *namespace) unshared(cost Cost) Cost {
	cost.Claims = slices.DeleteFunc(slices.Clone(cost.Claims), func(claim Claim) bool {
		s := ns.claims[claim.Name]
		return s.held() && s.pods() > 0 && s.pods()+len(s.queued) > 1
	})
	return cost
}

// keepForTerminating leaves a role the room that its terminating members still hold, which cannot have gone to another gang.
func (a adoption) keepForTerminating(r *role) {
	for _, cost := range a.terminating[r] {
		// A pod that is past its grace period holds next to nothing.
		stillHeld := len(cost.Price) > 0 && !r.atLeastHeld(r.Cost).Exceeds(cost)
		if cost.Owner == "" && stillHeld && len(r.rooms) < r.missing() {
			a.keepWithin((*limit).free, r, cost)
		}
	}
}

func (a adoption) keepForWaiting(r *role) {
	r.largest = r.largest.Max(r.lastHeld.Total())
	others := a.drawOnServices(r)
	for _, e := range others[:min(len(others), r.missing()-len(r.rooms))] {
		left := (*limit).free
		if e.object.Cost.Owner == "" && !r.gang.MaySplit {
			// The record of replicas may be out of date, and keep room that the last leader had given to this gang.
			left = (*limit).unused
		}
		a.keepWithin(left, r, r.costOfWaiting(e))
	}
}

// drawOnServices gives a role the room that services keep for its waiting members, and for the replacements of its
// terminating ones. Those go first, even if others have waited longer, so the role lacks that many fewer. It returns the
// needed members that have no such room.
func (a adoption) drawOnServices(r *role) (others []*entry) {
	for _, e := range slices.AppendSeq(slices.Collect(r.needed.all()), r.extra.all()) {
		if !a.draw(r, e.object.Cost.Owner, r.costOfWaiting(e)) && e.needed {
			others = append(others, e)
		}
	}
	for _, cost := range a.terminating[r] {
		a.draw(r, cost.Owner, cost)
	}
	return others
}

func (a adoption) draw(r *role, owner string, cost Cost) bool {
	service := r.gang.ns.owners[owner]
	if service == nil || a.drawn[service] >= len(service.kept) || len(r.rooms) >= r.missing() {
		return false
	}
	a.drawn[service]++
	cost.Owner = owner
	a.ledger.addRoom(r, cost)
	return true
}

func (r *role) costOfWaiting(e *entry) Cost {
	cost := r.gang.ns.unshared(e.object.Cost)
	if e.object.Unknown == "" {
		return cost
	}
	return r.atLeastHeld(Cost{Scope: cost.Scope, Price: cost.Total().Max(r.Cost.Total())})
}

func (a adoption) keepForAbsent(r *role) {
	for range r.absentWithoutRoom() {
		if !a.keepWithin((*limit).free, r, r.atLeastHeld(r.Cost)) {
			return
		}
	}
}

// keepWithin keeps a member's room if the limits have that much left. It falls back on smaller costs, since a released member's
// price may include a claim that it will share with the absent ones.
func (a adoption) keepWithin(left func(*limit) Amount, r *role, cost Cost) bool {
	exceeds := func(k ask) bool {
		return k.amount.Plus(a.taken[k.limit]).Exceeds(left(k.limit).Plus(a.mayComeFree(k.limit)))
	}
	for _, price := range []Price{cost.Total(), r.Cost.Total(), r.lastHeld.Price} {
		kept := Cost{Scope: cost.Scope, Price: price}.narrowed(r.gang.narrowing)
		if len(price) > 0 && !slices.ContainsFunc(asksIn(r.gang.ns, kept), exceeds) {
			addAsks(a.taken, r.gang.ns, kept)
			a.ledger.addRoom(r, kept)
			return true
		}
	}
	return false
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
