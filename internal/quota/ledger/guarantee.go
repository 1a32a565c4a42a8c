package ledger

import (
	"slices"
)

// A waiting workload is promoted if it is within a guarantee of its team: beside all that the team holds and all that is
// promoted already, it stays within every guaranteed key that it asks for, and no limit of the team's own holds it back.
// It then has a class of its own, goes before the work of all teams that is not promoted, and has room reclaimed for it.
//
// A quota's guarantee is counted in a quotaState whose limits are the guaranteed amounts.

// A guaranteeAsk is what a class would add to one of the guarantees that it is under.
type guaranteeAsk struct {
	quota *quotaState
	asks  []ask
}

// promotions is the part of a limit that follows the promoted workloads.
type promotions struct {
	blockerState
	limit *limit
	// asked sums what they ask of the limit.
	asked Amount
	// bound has those that stay promoted only while all fit in the limit as it is, in the order of their team's own queue.
	bound tree[*class]
	// candidates has the classes that are not promoted for lack of room here, with what each asks.
	candidates tree[*class]

	// covered has the promoted workloads whose room is free or about to be, in the order in which that came true. That room
	// is theirs, and owed sums it.
	covered tree[*class]
	owed    Amount
	// awaited sums what those ask that have a guarantee on this key, and wait only for their victims' minimum run. Work that
	// has no such guarantee does not start in that room, or it would need a minimum run of its own.
	awaited Amount
	// outOfTurn has the promoted classes that would fit without that, and behind likewise the others.
	outOfTurn, behind tree[*class]
}

// next implements blocker for the agenda of promotions.
func (p *promotions) next() *node[*class] { return p.candidates.firstWithin(p.unasked()) }

func (p *promotions) unasked() Amount { return p.limit.free().Minus(p.asked) }

// nextToJudge returns the first class that the promoted workloads no longer hold back, or one that must be demoted.
func (p *promotions) nextToJudge() (next *node[*class]) {
	free := p.limit.free()
	if last := p.bound.last(); last != nil && p.asked.Exceeds(free) {
		return &node[*class]{place: last.value.head, value: last.value}
	}
	if !p.owed.Exceeds(free) {
		next = p.outOfTurn.firstWithin(free.Minus(p.owed))
	} else if first := p.covered.first().value; first.waitsIn == &p.outOfTurn {
		next = &node[*class]{place: first.head, value: first}
	}
	return earlier(next, p.behind.firstWithin(p.unasked()))
}

// holdsBack returns where a workload that would fit in the limit must wait for promoted ones, if it must.
func (p *promotions) holdsBack(place Place, d *demand, amount Amount) (in *tree[*class], needs Amount) {
	switch free := p.limit.free(); {
	case place.Urgent || amount.IsZero():
	case !place.Guaranteed:
		if amount.Exceeds(p.unasked()) {
			return &p.behind, amount
		}
	case !d.covered:
		if needs = amount.Plus(p.awaitedBeside(d)); needs.Exceeds(free.Minus(p.owed)) {
			return &p.outOfTurn, needs
		}
	case p.owed.Exceeds(free) && p.covered.first().value.head != place:
		return &p.outOfTurn, Amount{}
	}
	return nil, Amount{}
}

// awaitedBeside returns the room that a promoted workload must leave to others for lack of a guarantee on the key.
func (p *promotions) awaitedBeside(d *demand) Amount {
	if !d.guaranteed[p.limit.key].IsZero() {
		return Amount{}
	}
	return p.awaited
}

func (m *limit) promoted() *promotions {
	if m.promotions == nil {
		m.promotions = &promotions{limit: m}
	}
	return m.promotions
}

// followRoom has the promoted workloads and the candidates of a limit looked at again, after its free room has changed.
func (l *Ledger) followRoom(m *limit) {
	l.followUnused(m)
	if p := m.promotions; p != nil {
		l.promoting.recheck(p)
		l.judging.recheck(m)
		l.reclaim.due = l.reclaim.due || !p.asked.IsZero()
	}
}

// linkGuarantees works out what a class asks of the guarantees that it is under, from the narrowest to the widest.
func (c *class) linkGuarantees(asksOf func(*quotaState) []ask) {
	for _, q := range c.ns.quotas {
		if len(q.lenders) == 0 {
			continue
		}
		if asks := needingFreeRoom(asksOf(q.guarantee)); len(asks) > 0 {
			c.guarantees = append(c.guarantees, guaranteeAsk{q, asks})
		}
	}
	slices.SortFunc(c.guarantees, func(a, b guaranteeAsk) int { return compareWidth(a.quota, b.quota) })
}

// reclaimsIn reports whether a guarantee can be restored in a limit, by evicting others.
func (q *quotaState) reclaimsIn(m *limit) bool { return slices.Contains(q.lenders, m.quota) }

// isUnguaranteedDevice reports whether an ask is for a device, and the guarantee is for none that the class asks for. A
// guarantee of GPUs also gets a workload the CPUs that it needs, but a guarantee of CPUs gets it no GPUs.
func (g guaranteeAsk) isUnguaranteedDevice(k ask) bool {
	return k.limit.device && !slices.ContainsFunc(g.asks, func(own ask) bool { return own.limit.device })
}

// boundAsks returns the asks that must fit as things are, if a class is to be within a guarantee.
func (c *class) boundAsks(g guaranteeAsk) []ask {
	return slices.Concat(g.asks, slices.DeleteFunc(needingFreeRoom(c.ordinaryAsks()), func(k ask) bool {
		return g.quota.reclaimsIn(k.limit) && !g.isUnguaranteedDevice(k)
	}))
}

// wouldOnlyJumpTheQueue reports whether a class asks for devices that its team must take turns for, and lacks nothing that is guaranteed.
func (c *class) wouldOnlyJumpTheQueue(g guaranteeAsk) bool {
	asks := slices.DeleteFunc(needingFreeRoom(c.ordinaryAsks()), func(k ask) bool { return !g.quota.reclaimsIn(k.limit) })
	return slices.ContainsFunc(asks, g.isUnguaranteedDevice) && !slices.ContainsFunc(asks, func(k ask) bool {
		return !g.quota.Guaranteed[k.limit.key].IsZero() && k.amount.Exceeds(k.limit.promoted().unasked())
	})
}

// ownObstacle finds what holds a class back outside the quotas that could give it room for a guarantee. A reservation does
// not while its holder waits to borrow, or a team would get nothing for as long as its large workload cannot.
func (c *class) ownObstacle(guaranteed *quotaState) (found obstacle, stopped bool) {
	c.eachObstacleInQueue(c.head, func(o obstacle) {
		switch {
		case stopped || o.cause.Kind == Reclaimed || slices.Contains(guaranteed.lenders, o.quota):
		case o.cause.Kind == Reserved && o.limit.holderWaitsForWiderQuota():
		default:
			found, stopped = o, true
		}
	})
	return found, stopped
}

// holderWaitsForWiderQuota reports whether a limit's reservation has all its room, and a wider quota holds the workload back.
func (m *limit) holderWaitsForWiderQuota() (waits bool) {
	r := m.reservation
	if r.holder.key.promotedBy == nil && !r.amount.Exceeds(m.free()) {
		r.holder.eachObstacleInQueue(r.holder.head, func(o obstacle) {
			waits = waits || o.quota.ID != m.quota.ID && o.quota.ID.IsCluster() && len(o.quota.members) >= len(m.quota.members)
		})
	}
	return waits
}

// promoteThoseBehind has the classes that a class's reservations hold back considered for promotion, if those no longer prevent it.
func (l *Ledger) promoteThoseBehind(c *class) {
	for _, m := range c.dueIn {
		if m.reservation.holder != c || !m.holderWaitsForWiderQuota() {
			continue
		}
		for behind := range m.reservation.behind.all() {
			if len(behind.guarantees) > 0 {
				behind.becomeCandidate(&l.promoting.fresh, Amount{})
			}
		}
	}
}

// promote promotes the first workload of a class, if it is within a guarantee. If not, the class is looked at again when it may be.
func (l *Ledger) promote(c *class) (done bool) {
	c.stopBeingCandidate()
	if c.head.Placeholder || c.key.promotedBy != nil {
		return false
	}
	for _, g := range c.guarantees {
		asks := c.boundAsks(g)
		if i := slices.IndexFunc(asks, func(k ask) bool { return k.amount.Exceeds(c.roomToPromote(k.limit)) }); i >= 0 {
			c.becomeCandidate(&asks[i].limit.promoted().candidates, asks[i].amount)
			continue
		}
		if _, stopped := c.ownObstacle(g.quota); stopped || c.wouldOnlyJumpTheQueue(g) {
			continue
		}
		e := c.first()
		for _, k := range asks {
			for p := k.limit.promoted(); k.amount.Exceeds(p.unasked()); {
				l.requeue(p.bound.last().value.first(), nil)
			}
		}
		l.requeue(e, g.quota)
		return true
	}
	return false
}

// roomToPromote returns what is free of a limit for a class's promotion. In a namespace's own limits, that includes what
// is asked by promoted workloads of a lower priority.
func (c *class) roomToPromote(m *limit) Amount {
	p := m.promoted()
	asked := p.asked
	if last := p.bound.last(); last != nil && last.place.Priority < c.head.Priority && !m.quota.ID.IsCluster() {
		p.bound.root.visit(func(n *node[*class]) {
			if n.place.Priority < c.head.Priority && !n.place.Urgent {
				asked = asked.Minus(n.amount)
			}
		})
	}
	return m.free().Minus(asked)
}

// requeue promotes a workload under the guarantee of a quota or, if that is nil, demotes it.
func (l *Ledger) requeue(e *entry, promotedBy *quotaState) {
	ns, bypassed := e.class.ns, e.class.bypassed
	l.leaveClass(e)
	l.joinClass(ns, e, promotedBy, bypassed)
	l.queueChanged(ns)
}

func (c *class) becomeCandidate(in *tree[*class], amount Amount) {
	if !slices.Contains(c.candidateIn, in) {
		c.candidateIn = append(c.candidateIn, in)
		in.insert(c.head, amount, c)
	}
}

func (c *class) stopBeingCandidate() {
	for _, in := range c.candidateIn {
		in.remove(c.head)
	}
	c.candidateIn = c.candidateIn[:0]
}

// promotion returns the guarantees that a promoted class counts in: the one that it is within, and those around that. It
// returns none if that guarantee no longer applies.
func (c *class) promotion() []guaranteeAsk {
	i := slices.IndexFunc(c.guarantees, func(g guaranteeAsk) bool { return g.quota == c.key.promotedBy })
	if i < 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.guarantees[i:]), func(g guaranteeAsk) bool {
		return g.quota != c.key.promotedBy && !slices.Contains(c.key.promotedBy.lenders, g.quota)
	})
}

// staysPromoted reports whether a promoted class is still within its guarantee.
func (c *class) staysPromoted() bool {
	guarantees := c.promotion()
	if len(guarantees) == 0 {
		return false
	}
	_, stopped := c.ownObstacle(c.key.promotedBy)
	return !stopped && !slices.ContainsFunc(c.boundAsks(guarantees[0]), func(k ask) bool {
		p := k.limit.promotions
		return p.asked.Exceeds(k.limit.free()) && p.bound.last().value == c
	})
}

// countPromoted adds a promoted class to the totals of its limits if delta is 1, and takes it out if that is -1.
func (l *Ledger) countPromoted(c *class, delta int) {
	if delta > 0 {
		c.counted = c.describePromotion()
		l.reclaim.promoted[c] = struct{}{}
	} else {
		delete(l.reclaim.promoted, c)
	}
	l.reclaim.due, c.covered, c.guaranteed = true, c.counted.cover != 0, c.key.promotedBy.Guaranteed
	sum, cover := Amount.Plus, Place{Arrival: c.counted.cover}
	follow := func(t *tree[*class], place Place, k ask) { t.insert(place, k.amount, c) }
	if delta < 0 {
		sum, follow = Amount.Minus, func(t *tree[*class], place Place, _ ask) { t.remove(place) }
	}
	for _, k := range c.counted.asks {
		p := k.limit.promoted()
		p.asked = sum(p.asked, k.amount)
		if c.covered {
			p.owed = sum(p.owed, k.amount)
			follow(&p.covered, cover, k)
		}
		l.followRoom(k.limit)
	}
	for _, k := range c.counted.awaited {
		p := k.limit.promoted()
		p.awaited = sum(p.awaited, k.amount)
	}
	for _, k := range c.counted.bound {
		follow(&k.limit.promoted().bound, c.counted.place, k)
	}
	l.countBlockage(c, delta)
}

// A countedPromotion is what countPromoted has added for a class.
type countedPromotion struct {
	asks, bound, awaited []ask
	place                Place
	cover                uint64
	// blockedIn has the quotas whose blockages count it as blocked.
	blockedIn []*quotaState
	blocked   Blocked
}

func (c *class) describePromotion() countedPromotion {
	e, guarantees := c.first(), c.promotion()
	if len(guarantees) == 0 {
		return countedPromotion{}
	}
	counted := countedPromotion{bound: c.boundAsks(guarantees[0]), place: e.place(), cover: e.reclaim.cover}
	if q := c.key.promotedBy; slices.Contains(lastingBlocks, e.reclaim.blocked) {
		counted.blockedIn, counted.blocked = append([]*quotaState{q}, q.lenders...), e.reclaim.blocked
	}
	if e.reclaim.blocked == ByServices {
		counted.asks = counted.bound // there is no use in keeping others from the room
		return counted
	}
	counted.asks = needingFreeRoom(c.ordinaryAsks())
	// Two that each needed a key of the other's would wait for each other.
	if own := c.key.promotedBy; e.reclaim.blocked == ByMinimumRun && !c.needsKeyGuaranteedOnlyToOthers() {
		counted.awaited = slices.DeleteFunc(slices.Clone(counted.asks), func(k ask) bool {
			return !own.reclaimsIn(k.limit) || own.Guaranteed[k.limit.key].IsZero()
		})
	}
	for _, g := range guarantees {
		counted.asks = append(counted.asks, g.asks...)
	}
	return counted
}
