package ledger

import (
	"fmt"
	"slices"
)

// Leftovers lists what a ledger still has, apart from its namespaces and quotas.
func (l *Ledger) Leftovers() (left []string) {
	note := func(what string, n int) {
		if n > 0 {
			left = append(left, fmt.Sprint(n, " ", what))
		}
	}
	note("timers", l.clock.timers.size)
	note("classes to judge", l.judging.fresh.size+l.promoting.fresh.size)
	note("waiting teams", l.turns.waiting.Len())
	note("victims", len(l.reclaim.promoted)+len(l.reclaim.terminating)+len(l.reclaim.evicting)+len(l.reclaim.gangOf)+len(l.reclaim.spared)+len(l.reclaim.unusedClaims))
	for _, ns := range l.namespaces {
		note("entries", len(ns.entries)+len(ns.waiting)+len(ns.withHolds)+len(ns.ending)+len(ns.preemptible))
		note("gangs", len(ns.gangs))
		note("owners", len(ns.owners))
		note("classes", len(ns.classes))
		note("claims", len(ns.claims))
		note("shared places", len(ns.sharedPlaces))
		note("sums", len(ns.held)+len(ns.services.prices)+len(ns.services.claims))
	}
	for _, h := range l.histories {
		if !h.present.IsZero() {
			left = append(left, fmt.Sprint(h.present, " in a history"))
		}
	}
	for _, q := range l.allParts() {
		note("waiting pods", max(q.waiting, -q.waiting))
		for _, m := range q.limits {
			note("nodes of a limit", m.blocked.size+m.blockedWithKept.size+m.blockedWhileOverKept.size+m.ending.size+m.sweeps.size)
			if sum := m.used.Plus(m.kept).Plus(m.services); !sum.IsZero() {
				left = append(left, fmt.Sprint(sum, " of ", m.key))
			}
			if p := m.promotions; p != nil {
				note("nodes of promotions", p.bound.size+p.candidates.size+p.covered.size+p.outOfTurn.size+p.behind.size)
				note("asked", int(p.asked.Plus(p.owed).Plus(p.awaited).lo))
			}
			if s := m.lending; s != nil {
				note("classes that wait for their own guarantee", len(s.waiting))
				if s.below.now != s.below.whenEmpty {
					left = append(left, fmt.Sprint(s.below, " unused of the guarantees"))
				}
			}
			if r := m.reservation; r != nil {
				note("nodes of a reservation", r.due.size+r.behind.size)
			}
		}
	}
	return left
}

func (l *Ledger) allParts() (parts []*quotaState) {
	for _, q := range l.quotas {
		parts = append(parts, q.withParts()...)
	}
	return parts
}

// Disorder lists the trees whose classes are out of order, and the classes that are promoted or not when they should not be.
func (l *Ledger) Disorder() (faults []string) {
	for _, q := range l.allParts() {
		for _, m := range q.limits {
			trees := []*tree[*class]{&q.blocked, &m.blocked, &m.blockedWithKept, &m.blockedWhileOverKept, &m.sweeps}
			if r := m.reservation; r != nil {
				trees = append(trees, &r.due, &r.behind)
			}
			if p := m.promotions; p != nil {
				trees = append(trees, &p.candidates, &p.outOfTurn, &p.behind)
			}
			for i, classes := range trees {
				if !slices.IsSortedFunc(slices.Collect(classes.all()), func(a, b *class) int { return a.head.Compare(b.head) }) {
					faults = append(faults, fmt.Sprint("tree ", i, " of ", m.name(), " is out of order"))
				}
			}
		}
	}
	for _, ns := range l.namespaces {
		for _, c := range ns.classes {
			promotable := func(g guaranteeAsk) bool {
				_, stopped := c.ownObstacle(g.quota)
				// One that takes turns for its devices is promoted only when it is judged.
				return !stopped && !slices.ContainsFunc(c.ordinaryAsks(), g.isUnguaranteedDevice) &&
					!slices.ContainsFunc(c.boundAsks(g), func(k ask) bool { return k.amount.Exceeds(k.limit.promoted().unasked()) })
			}
			switch {
			case c.inadmissible != nil:
			case c.key.promotedBy == nil && slices.ContainsFunc(c.guarantees, promotable):
				faults = append(faults, c.first().id.Name+" is within a guarantee, and is not promoted")
			case c.key.promotedBy != nil && !c.staysPromoted():
				faults = append(faults, c.first().id.Name+" is promoted, and is within no guarantee")
			}
		}
	}
	return faults
}

// Held is Usage without the kept room.
func (l *Ledger) Held(id QuotaID, key Key) Amount { return l.quotas[id].limits[key].used }

// Overlooked returns a pod of each class that the ledger would release if it judged the class now.
func (l *Ledger) Overlooked() (pods []ID) {
	for _, ns := range l.namespaces {
		for _, c := range ns.classes {
			if _, stopped := c.obstacle(c.head); !stopped && c.inadmissible == nil {
				pods = append(pods, c.first().id)
			}
		}
	}
	return pods
}
