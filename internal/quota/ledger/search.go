package ledger

import (
	"math"
	"slices"
)

// restartTime is what an eviction is taken to cost beside the work that is lost: so many seconds of all the room that is
// being reclaimed. It has one victim go rather than several that are only a little younger.
const restartTime = 60 * 60

// A search finds the victims for one workload.
type search struct {
	*plan
	shortages []shortage
	// guaranteed is the guarantee that the workload is within, and lenders has the quotas in which that holds.
	guaranteed Amounts
	lenders    []*quotaState
	kinds      []*victimKind
	// minimumRun is the longest among the quotas that are short.
	minimumRun int64
	// withYoung and withSpared let in victims that may not be taken now, to find out why there are none.
	withYoung, withSpared bool
}

// A selection is some victims, with the room that they free.
type selection struct {
	victims []*victim
	frees   map[*limit]Amount
	chosen  map[*victim]struct{}
	cost    float64
}

func (s *search) selectionOf(victims []*victim) *selection {
	sel := &selection{frees: map[*limit]Amount{}, chosen: map[*victim]struct{}{}}
	for _, v := range victims {
		s.add(sel, v)
	}
	return sel
}

func (s *search) add(sel *selection, v *victim) {
	sel.victims, sel.chosen[v], sel.cost = append(sel.victims, v), struct{}{}, sel.cost+s.costOf(v)
	addAmounts(sel.frees, v.kind.frees)
}

// costOf returns the work that a victim loses, in seconds of all the room that is being reclaimed, and restartTime.
func (s *search) costOf(v *victim) float64 {
	size := 0.0
	for _, short := range s.shortages {
		size = max(size, v.kind.frees[short.limit].ShareOf(short.amount))
	}
	return size*float64(max(s.ledger.clock.now-v.started, 1)) + restartTime
}

func (s *search) enough(frees map[*limit]Amount) bool {
	return !slices.ContainsFunc(s.shortages, func(short shortage) bool { return short.amount.Exceeds(frees[short.limit]) })
}

func (s *search) mayTake(v *victim) bool {
	return !v.taken && (s.withSpared || !v.spared) && (s.withYoung || s.evictableFrom(v) <= s.ledger.clock.now)
}

// evictableFrom also goes by the narrowest quota that has both teams. So a department's minimum run holds among its own
// teams, even if only the company's quota is short.
func (s *search) evictableFrom(v *victim) int64 {
	for _, q := range s.lenders {
		if q.members[v.kind.ns] != nil {
			return v.started + max(s.minimumRun, q.MinimumRun)
		}
	}
	return v.started + s.minimumRun
}

// retryWhenOlder has another plan made when the next victim has run for long enough.
func (s *search) retryWhenOlder() {
	for _, kind := range s.kinds {
		for _, v := range kind.victims {
			if at := s.evictableFrom(v); at > s.ledger.clock.now {
				s.retryBy(at)
			}
		}
	}
}

// cheapest returns victims that free enough together with the given ones, or nil. It adds the victim that frees most for
// its cost until there are enough, and at each step also tries to finish with a single one.
func (s *search) cheapest(given []*victim) []*victim {
	sel := s.selectionOf(given)
	var best []*victim
	bestCost := math.Inf(1)
	left := make([][]*victim, len(s.kinds))
	for i, kind := range s.kinds {
		left[i] = kind.victims
	}
	for !s.enough(sel.frees) && sel.cost < bestCost {
		var next *victim
		nextPrice := math.Inf(1)
		for i, kind := range s.kinds {
			for len(left[i]) > 0 && (!s.mayTake(left[i][0]) || sel.has(left[i][0])) {
				left[i] = left[i][1:]
			}
			gain, finishes := s.gain(sel, kind)
			if len(left[i]) == 0 || gain == 0 {
				continue
			}
			v := left[i][0]
			cost := s.costOf(v)
			if finishes && sel.cost+cost < bestCost {
				best, bestCost = append(slices.Clone(sel.victims), v), sel.cost+cost
			}
			if cost/gain < nextPrice {
				next, nextPrice = v, cost/gain
			}
		}
		s.cost += len(s.kinds) / 10
		if next == nil {
			break
		}
		s.add(sel, next)
	}
	if best == nil && s.enough(sel.frees) {
		return given
	}
	return s.withoutNeedless(best, len(given))
}

func (sel *selection) has(v *victim) bool {
	_, chosen := sel.chosen[v]
	return chosen
}

// gain returns how much of the shortages a victim would end, and whether that is all of them. It is zero unless the victim
// is borrowing a limit that is still short.
func (s *search) gain(sel *selection, kind *victimKind) (gain float64, finishes bool) {
	finishes, borrows := true, false
	for _, short := range s.shortages {
		missing := short.amount.Minus(sel.frees[short.limit])
		freed := kind.frees[short.limit].AtMost(missing)
		gain, finishes = gain+freed.ShareOf(short.amount), finishes && freed == missing
		borrows = borrows || !freed.IsZero() && s.borrows(sel, kind, short.limit)
	}
	if !borrows {
		return 0, false
	}
	return gain, finishes
}

// borrows reports whether a victim may go for a limit, once the selected victims have gone. It must be above every guarantee
// that it has inside that limit's quota.
//
// Teams need not be guaranteed the same keys. A guarantee protects nothing on a key that it lacks and the taker's has. On a key
// that both lack, it protects a victim that is within it on all of its own. Nor does a victim go if the taker lacks a guarantee
// on a short key on which the victim is within its own, or the two would evict each other in turn.
func (s *search) borrows(sel *selection, kind *victimKind, short *limit) bool {
	for _, q := range kind.ns.quotas {
		if q.reclaimsIn(short) && s.protects(q.guarantee, sel, kind, short.key) {
			return false
		}
	}
	return true
}

func (s *search) protects(guarantee *quotaState, sel *selection, kind *victimKind, key Key) bool {
	uses := func(m *limit) bool { return m != nil && !kind.frees[m].IsZero() }
	within := func(m *limit) bool {
		if !uses(m) {
			return false
		}
		asked := Amount{}
		if m.promotions != nil {
			asked = m.promotions.asked
		}
		return !m.used.Plus(m.kept).Plus(asked).Exceeds(m.hard.Plus(s.leaving[m]).Plus(sel.frees[m]))
	}
	for _, short := range s.shortages {
		if other := short.limit.key; s.guaranteed[other].IsZero() && within(guarantee.limits[other]) {
			return true
		}
	}
	if m := guarantee.limits[key]; m != nil || !s.guaranteed[key].IsZero() {
		return within(m)
	}
	usesAny := false
	for _, m := range guarantee.limits {
		if uses(m) && !within(m) {
			return false
		}
		usesAny = usesAny || uses(m)
	}
	return usesAny
}

// withoutNeedless spares the victims that the others make needless, the costliest first. It keeps the first few.
func (s *search) withoutNeedless(victims []*victim, keep int) []*victim {
	sel := s.selectionOf(victims)
	byCost := slices.SortedStableFunc(slices.Values(victims[min(keep, len(victims)):]), func(a, b *victim) int { return int(s.costOf(b) - s.costOf(a)) })
	for _, v := range byCost {
		needed := slices.ContainsFunc(s.shortages, func(short shortage) bool {
			return short.amount.Exceeds(sel.frees[short.limit].Minus(v.kind.frees[short.limit]))
		})
		if needed {
			continue
		}
		delete(sel.chosen, v)
		for _, short := range s.shortages {
			sel.frees[short.limit] = sel.frees[short.limit].Minus(v.kind.frees[short.limit])
		}
	}
	return slices.DeleteFunc(victims, func(v *victim) bool { return !sel.has(v) })
}
