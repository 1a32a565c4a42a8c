package ledger

import "fmt"

// Leftovers lists what a ledger still has, apart from its namespaces and quotas.
func (l *Ledger) Leftovers() (left []string) {
	note := func(what string, n int) {
		if n > 0 {
			left = append(left, fmt.Sprint(n, " ", what))
		}
	}
	note("timers", l.clock.timers.size)
	note("classes to judge", l.active.size)
	for _, ns := range l.namespaces {
		note("entries", len(ns.entries)+len(ns.waiting)+len(ns.withHolds)+len(ns.ending))
		note("gangs", len(ns.gangs))
		note("owners", len(ns.owners))
		note("classes", len(ns.classes))
		note("claims", len(ns.claims))
		note("shared places", len(ns.sharedPlaces))
		note("sums", len(ns.held)+len(ns.services.prices)+len(ns.services.claims))
	}
	for _, q := range l.quotas {
		note("waiting pods", max(q.waiting, -q.waiting))
		for _, m := range q.limits {
			note("nodes of a limit", m.blocked.size+m.blockedWithKept.size+m.blockedWhileOverKept.size+m.ending.size+m.sweeps.size)
			if sum := m.used.Plus(m.kept).Plus(m.services); !sum.IsZero() {
				left = append(left, fmt.Sprint(sum, " of ", m.key))
			}
			if r := m.reservation; r != nil {
				note("nodes of a reservation", r.due.size+r.behind.size)
			}
		}
	}
	return left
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
