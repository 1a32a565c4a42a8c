package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// A plan goes through the promoted workloads once, and finds victims for each whose room is neither free nor about to be.
type plan struct {
	ledger *Ledger
	// leaving is the room that is about to come free in each limit, and owed what the workloads so far will take.
	leaving, owed map[*limit]Amount
	// gone has the pods that are leaving, and covered the workloads that will take their room.
	gone    []ID
	covered []Workload

	// victims has, for each namespace that has been looked at, the workloads that could be evicted.
	victims map[*namespace][]*victimKind
	// failed has the outcome for the workloads that have found no victims. It holds for all that are like them.
	failed    map[failure]Blocked
	placement Placement

	// retryAt is when time alone may change the outcome, and cost counts the workloads that have been looked at.
	retryAt int64
	cost    int
}

type failure struct {
	ns     *namespace
	key    classKey
	avoids NodeLabels
	// controller is set for a failure that depends on more than the cost, such as a node selector.
	controller string
}

// A shortage is how much more of a limit must come free.
type shortage struct {
	limit  *limit
	amount Amount
}

func newPlan(l *Ledger) *plan {
	p := &plan{
		ledger: l, leaving: map[*limit]Amount{}, owed: map[*limit]Amount{}, victims: map[*namespace][]*victimKind{},
		failed: map[failure]Blocked{}, retryAt: math.MaxInt64,
	}
	byNamespace := map[*namespace][]*entry{}
	add := func(e *entry, until int64) {
		ns := l.namespaces[e.id.Namespace]
		byNamespace[ns], p.gone = append(byNamespace[ns], e), append(p.gone, e.id)
		p.retryBy(until)
	}
	for e := range l.reclaim.terminating {
		if until := e.object.GoneBy + evictionTime; until > l.clock.now && e.object.GoneBy <= l.clock.now+LongestGrace {
			add(e, until)
		}
	}
	gangs := map[*gang]struct{}{}
	for e, until := range l.reclaim.evicting {
		add(e, until)
		if g := l.namespaces[e.id.Namespace].wholeGangOf(e); g != nil {
			gangs[g] = struct{}{}
		}
	}
	for g := range gangs {
		g.addKept(p.leaving)
	}
	for ns, entries := range byNamespace {
		addAmounts(p.leaving, ns.freedBy(entries))
	}
	for s, claim := range l.reclaim.unusedClaims {
		for _, q := range claim.ns.counted {
			addPrice(p.leaving, q, s.priceIn(q))
		}
		p.retryBy(claim.until)
	}
	p.cost = len(l.reclaim.terminating) + len(l.reclaim.evicting)
	return p
}

func (p *plan) retryBy(at int64) { p.retryAt = min(p.retryAt, at) }

// cover makes sure of the room of a promoted class, or returns why it cannot.
func (p *plan) cover(c *class) Blocked {
	if !c.covered && slices.ContainsFunc(needingFreeRoom(c.ordinaryAsks()), func(k ask) bool { return p.takesAwaitedRoom(c, k) }) {
		return ByMinimumRun
	}
	taker := c.first().workload()
	taker.Avoids = c.avoids
	if shortages := p.shortages(c); len(shortages) > 0 {
		alike := failure{ns: c.ns, key: c.key, avoids: c.avoids}
		alike.key.alone = nil
		sibling := alike
		sibling.controller = c.first().object.Controller
		if blocked := cmp.Or(p.failed[alike], p.failed[sibling]); blocked != "" {
			return blocked
		}
		victims, blocked := p.findVictims(c, taker, shortages)
		if blocked != ByNodes {
			p.failed[alike] = blocked
		} else if sibling.controller != "" {
			p.failed[sibling] = blocked
		}
		if blocked != "" {
			return blocked
		}
		p.evict(c, taker, shortages[0].limit, victims)
	}
	for _, k := range c.ordinaryAsks() {
		p.owed[k.limit] = p.owed[k.limit].Plus(k.amount)
	}
	p.covered = append(p.covered, taker)
	return ""
}

func (p *plan) takesAwaitedRoom(c *class, k ask) bool {
	awaited := k.limit.promoted().awaitedBeside(&c.demand)
	return !awaited.IsZero() && !p.missing(k.limit, k.amount.Plus(awaited)).IsZero()
}

// missing returns how much of an amount is neither free in a limit nor about to be.
func (p *plan) missing(m *limit, amount Amount) Amount {
	return m.used.Plus(m.kept).Plus(p.owed[m]).Plus(amount).Minus(m.hard.Plus(p.leaving[m]))
}

func (p *plan) shortages(c *class) (shortages []shortage) {
	for _, k := range needingFreeRoom(c.ordinaryAsks()) {
		if missing := p.missing(k.limit, k.amount); !missing.IsZero() && c.key.promotedBy.reclaimsIn(k.limit) {
			shortages = append(shortages, shortage{k.limit, missing})
		}
	}
	return shortages
}

func (p *plan) findVictims(c *class, taker Workload, shortages []shortage) ([]*victim, Blocked) {
	if slices.ContainsFunc(c.ordinaryAsks(), ask.blockedByServices) {
		return nil, ByServices
	}
	if slices.ContainsFunc(c.quotas, func(q *quotaState) bool { return q.unpriced.size > 0 }) {
		return nil, ByHolders // nothing is released while a quota's use is not known
	}
	s := &search{plan: p, shortages: shortages, guaranteed: c.key.promotedBy.Guaranteed, lenders: c.key.promotedBy.lenders}
	for _, short := range shortages {
		s.minimumRun = max(s.minimumRun, short.limit.quota.MinimumRun)
	}
	s.kinds = s.youngestKinds()
	if victims := s.cheapest(nil); victims != nil && s.canPlace(taker, victims) {
		return victims, ""
	}
	s.kinds = p.victimKinds(shortages)
	if victims := s.cheapest(nil); victims != nil {
		return s.placeable(taker, victims)
	}
	s.retryWhenOlder()
	if s.withYoung = true; s.cheapest(nil) != nil {
		return nil, ByMinimumRun
	}
	if s.withSpared = true; s.cheapest(nil) != nil {
		return nil, ByRefusals
	}
	return nil, ByHolders
}

// blockedByServices reports whether an ask cannot fit beside the services that cannot be evicted.
func (a ask) blockedByServices() bool {
	part := a.limit.quota.nonPreemptible
	return part != nil && a.whole().Exceeds(a.limit.hard.Minus(part.limits[a.limit.key].services))
}

// victimKinds returns the workloads that could be evicted under some of the limits that are short, in a fixed order.
func (p *plan) victimKinds(shortages []shortage) (kinds []*victimKind) {
	namespaces := map[*namespace]struct{}{}
	for _, short := range shortages {
		for ns, held := range short.limit.quota.members {
			if len(ns.preemptible) > 0 && !held[short.limit.key].IsZero() {
				namespaces[ns] = struct{}{}
			}
		}
		p.cost += len(short.limit.quota.members) / 10
	}
	for _, ns := range slices.SortedFunc(maps.Keys(namespaces), compareNamespaces) {
		kinds = append(kinds, p.victimsOf(ns)...)
	}
	return kinds
}

func (p *plan) victimsOf(ns *namespace) []*victimKind {
	if _, known := p.victims[ns]; !known {
		p.victims[ns] = p.ledger.victimsIn(ns)
		p.cost += len(ns.preemptible)
	}
	return p.victims[ns]
}

func (p *plan) evict(c *class, taker Workload, short *limit, victims []*victim) {
	l := p.ledger
	eviction := Eviction{For: taker, Guarantee: c.key.promotedBy.ID, Quota: short.quota.ID, Key: short.key}
	for _, v := range victims {
		v.taken = true
		addAmounts(p.leaving, v.kind.frees)
		for _, e := range v.entries {
			l.startEvicting(e, v)
		}
		w := v.workload()
		eviction.Victims, p.gone = append(eviction.Victims, w), append(p.gone, w.Pods...)
	}
	p.retryBy(l.clock.now + evictionTime)
	l.reclaim.decided = append(l.reclaim.decided, eviction)
}

func addAmounts(sums, more map[*limit]Amount) {
	for m, amount := range more {
		sums[m] = sums[m].Plus(amount)
	}
}

func addPrice(sums map[*limit]Amount, q *quotaState, price Price) {
	for _, charge := range price {
		if m := q.limits[charge.Key]; m != nil {
			sums[m] = sums[m].Plus(charge.Amount)
		}
	}
}
