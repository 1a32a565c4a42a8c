package ledger

import (
	"maps"
	"math"
	"slices"
)

// Guaranteed room is lent only to pods that can be evicted. So in a cluster quota, the pods that cannot be evicted must fit
// beside all that is guaranteed to other teams and that those teams' own such pods do not hold.
//
// The ledger counts them in a second quotaState beside the quota's own, which covers only them. There, the unused
// guarantees take up room like kept room does, and a team's pods may draw on their own.

// unlimited stands for the limit of a key that a quota guarantees and does not limit.
var unlimited = Amount{hi: math.MaxUint64 >> 1}

// unusedGuarantees is guaranteed room that pods which cannot be evicted leave unused: now, and when there are none at all.
type unusedGuarantees struct{ now, whenEmpty Amount }

// lending is the part of a limit that counts only pods which cannot be evicted.
type lending struct {
	// guaranteed is the quota's own guarantee on the key.
	guaranteed Amount
	// below sums what the quotas that are nested in this one leave unused. own is what this one leaves unused beyond that,
	// and is counted in each limit of above.
	below, own unusedGuarantees
	above      []*limit
	// waiting has the classes that some limit above has held back, and that would need less of it if own were larger.
	waiting map[*class]struct{}
}

// addNonPreemptible gives a quota the part that counts the pods which cannot be evicted.
func (l *Ledger) addNonPreemptible(q *quotaState) {
	spec := Quota{ID: q.ID, Hard: Amounts{}, Nodes: q.Nodes, ReserveAfter: q.ReserveAfter}
	spec.Covers = func(scope Scope) bool { return scope.Pod && !scope.Preemptible && q.covers(scope) }
	if q.Order == Fair {
		spec.Order = Fair
	}
	for key := range q.Guaranteed {
		spec.Hard[key] = unlimited
	}
	maps.Copy(spec.Hard, q.Hard)
	q.nonPreemptible = l.newQuotaState(spec)
	for key, m := range q.nonPreemptible.limits {
		m.lending = &lending{guaranteed: q.Guaranteed[key], waiting: map[*class]struct{}{}}
	}
	for ns := range q.members {
		l.startCounting(ns, q.nonPreemptible)
	}
}

// lendersOf returns the cluster quotas in which a quota's guarantee holds, from the narrowest to the widest.
func lendersOf(q *quotaState) []*quotaState {
	return slices.DeleteFunc(q.widerQuotas(), func(outer *quotaState) bool { return !outer.coversAllOf(q) })
}

// widerQuotas returns the cluster quotas that a quota is nested in, from the narrowest to the widest.
func (q *quotaState) widerQuotas() (wider []*quotaState) {
	for ns := range q.members {
		for _, outer := range ns.quotas {
			if outer.ID.IsCluster() && q.within(outer) && !outer.within(q) {
				wider = append(wider, outer)
			}
		}
		break // a quota that has all the namespaces has this one
	}
	slices.SortFunc(wider, compareWidth)
	return wider
}

func (q *quotaState) coversAllOf(other *quotaState) bool {
	return (q.Scopes == "" || q.Scopes == other.Scopes) && (q.Nodes == "" || q.Nodes == other.Nodes)
}

// followLenders has some quotas' guarantees counted in the quotas that they now lie in.
func (l *Ledger) followLenders(quotas map[*quotaState]struct{}) {
	now, changed := map[*quotaState][]*quotaState{}, map[*namespace]struct{}{}
	for q := range quotas {
		if lenders := lendersOf(q); !slices.Equal(lenders, q.lenders) {
			now[q] = lenders
		}
		l.changes.Guarantees[q.ID] = struct{}{}
	}
	affected := map[*quotaState]struct{}{}
	for q, lenders := range now {
		for _, lender := range slices.Concat(q.lenders, lenders) {
			affected[lender] = struct{}{}
		}
	}
	for lender := range affected {
		for ns := range lender.members {
			changed[ns] = struct{}{}
		}
	}
	var classes []*class
	for ns := range changed {
		classes = slices.AppendSeq(classes, maps.Values(ns.classes))
		l.queueChanged(ns)
	}
	l.relinkClasses(classes, func() {
		// All are taken out before any is put in, since two may have changed places.
		for q := range now {
			l.setLenders(q, nil)
		}
		for q, lenders := range now {
			l.setLenders(q, lenders)
		}
	})
	for lender := range affected {
		l.changes.Guarantees[lender.ID] = struct{}{}
		l.followSetup(lender)
	}
}

func (l *Ledger) setLenders(q *quotaState, lenders []*quotaState) {
	for _, lender := range q.lenders {
		delete(lender.guarantees, q)
	}
	q.lenders = lenders
	for _, lender := range lenders {
		lender.guarantees[q] = struct{}{}
		if lender.nonPreemptible == nil {
			l.addNonPreemptible(lender)
		}
	}
	for key := range q.Guaranteed {
		m := q.nonPreemptible.limits[key]
		l.setUnused(m, unusedGuarantees{})
		m.lending.above = nil
		for _, lender := range lenders {
			if above := lender.nonPreemptible.limits[key]; above != nil {
				m.lending.above = append(m.lending.above, above)
			}
		}
		l.followUnused(m)
	}
}

// followUnused works out again what a limit leaves unused of its guarantee. It does nothing for other limits.
func (l *Ledger) followUnused(m *limit) {
	if s := m.lending; s != nil && len(s.above) > 0 {
		l.setUnused(m, unusedGuarantees{s.guaranteed.Minus(m.used.Plus(m.kept).Plus(s.below.now)), s.guaranteed.Minus(s.below.whenEmpty)})
	}
}

func (l *Ledger) setUnused(m *limit, now unusedGuarantees) {
	s, old := m.lending, m.lending.own
	if now == old {
		return
	}
	s.own = now
	for _, above := range s.above {
		sum := &above.lending.below
		sum.now, sum.whenEmpty = sum.now.Plus(now.now).Minus(old.now), sum.whenEmpty.Plus(now.whenEmpty).Minus(old.whenEmpty)
		l.judging.recheck(above)
	}
	for _, above := range s.above {
		l.followUnused(above)
	}
	if now.now.Exceeds(old.now) && len(s.waiting) > 0 {
		l.guaranteesFreed[s] = struct{}{}
	}
}

// activateThoseWithMoreRoom has the classes judged again whose own guarantee has more unused room than before.
func (l *Ledger) activateThoseWithMoreRoom() {
	for s := range l.guaranteesFreed {
		for c := range s.waiting {
			l.activate(c)
		}
		delete(l.guaranteesFreed, s)
	}
}

// followOwnGuarantees has a class judged again when its own guarantees have more unused room, or stops that.
func (c *class) followOwnGuarantees(follow bool) {
	for _, k := range c.asks {
		if k.own == nil {
			continue
		}
		for _, s := range *k.own {
			if follow {
				s.waiting[c] = struct{}{}
			} else {
				delete(s.waiting, c)
			}
		}
	}
}

// addUnlent adds what a demand needs of the room that is not guaranteed to other teams. asksOf returns what it would add to a quota.
func (d *demand) addUnlent(ns *namespace, asksOf func(*quotaState) []ask) {
	for _, q := range ns.quotas {
		if len(q.guarantees) == 0 {
			continue
		}
		asks := slices.DeleteFunc(asksOf(q.nonPreemptible), func(k ask) bool { return k.limit.lending.below.whenEmpty.IsZero() })
		for i, k := range asks {
			asks[i].own = ownGuarantees(ns, k.limit, asksOf)
		}
		d.add(q.nonPreemptible, asks, nil)
	}
}

// ownGuarantees returns the guarantees below a limit on which a demand may draw.
func ownGuarantees(ns *namespace, above *limit, asksOf func(*quotaState) []ask) *[]*lending {
	var own []*lending
	for _, q := range ns.quotas {
		if len(q.lenders) == 0 {
			continue
		}
		for _, k := range asksOf(q.nonPreemptible) {
			if slices.Contains(k.limit.lending.above, above) {
				own = append(own, k.limit.lending)
			}
		}
	}
	return &own
}

// ownUnused returns what an ask may take out of the unused guarantees in its limit.
func (a ask) ownUnused() (sum unusedGuarantees) {
	if a.own != nil {
		for _, s := range *a.own {
			sum.now, sum.whenEmpty = sum.now.Plus(s.own.now), sum.whenEmpty.Plus(s.own.whenEmpty)
		}
	}
	return sum
}

// unlent returns the room of a limit that is guaranteed and unused. It is zero unless the limit counts only pods that
// cannot be evicted.
func (m *limit) unlent() unusedGuarantees {
	if m.lending == nil {
		return unusedGuarantees{}
	}
	return m.lending.below
}

// HasGuarantees reports whether any quota has a guarantee. Without one, it does not matter whether a pod is preemptible.
func (l *Ledger) HasGuarantees() bool { return l.guaranteed > 0 }

func (ns *namespace) underGuarantees() bool {
	return slices.ContainsFunc(ns.quotas, func(q *quotaState) bool { return len(q.guarantees) > 0 })
}

// refreshUnlessItBorrows sets the room of an adopted gang aside, unless the gang cannot be evicted and that room is guaranteed to
// other teams. The last leader cannot have kept it, so the gang is a sweep that was released pod by pod, or was never released.
func (a adoption) refreshUnlessItBorrows(g *gang) {
	mayComeFree := a.mayComeFree
	if g.MaySplit {
		mayComeFree = func(*limit) Amount { return Amount{} } // it can go on pod by pod, so it needs no benefit of the doubt
	}
	overdraft := func() (sum Amount) {
		for _, q := range g.ns.quotas {
			for key, guaranteed := range q.guaranteedInside() {
				if m := q.nonPreemptible.limits[key]; !guaranteed.IsZero() && q.limits[key] != nil {
					sum = sum.Plus(m.used.Plus(m.kept).Plus(m.unlent().now).Minus(m.hard.Plus(mayComeFree(q.limits[key]))))
				}
			}
		}
		return sum
	}
	before := overdraft()
	a.ledger.refresh(g)
	if overdraft().Exceeds(before) {
		for _, r := range g.roles {
			r.trimRooms(0)
		}
		g.admitted, g.ran, g.split = false, false, g.MaySplit
		a.ledger.refresh(g)
	}
}
