package ledger

import (
	"cmp"
	"math"
	"slices"
)

// presentWeight is the part of a team's recent use that is its present use, so that a burst counts at once. It is what
// that use would add to the average in two thirds of the half-life. Jobs hold their room for long, so with much less
// one team takes all that is freed before its average shows it.
var presentWeight = 1 - math.Exp2(-2.0/3)

// negligibleUse is the average, in units, below which a history is forgotten.
const negligibleUse = 1e-6

// A history is one team's use of one limit over time. It outlives the quota's state, which each edit replaces.
type history struct {
	present Amount
	// average is in units, as of the time at. In it, each moment counts half as much as the one halfLife seconds later.
	average      float64
	at, halfLife int64
}

func (h *history) averageAt(now int64) float64 {
	return fade(h.average, h.present.Float(), now-h.at, h.halfLife)
}

// fade returns what an average has become after some seconds of a constant use.
func fade(average, use float64, seconds, halfLife int64) float64 {
	if seconds <= 0 {
		return average
	}
	return use + (average-use)*math.Exp2(-float64(seconds)/float64(halfLife))
}

func (h *history) set(present Amount, now int64) {
	h.average, h.at, h.present = h.averageAt(now), max(h.at, now), present
}

type historyKey struct {
	team  TeamID
	limit limitName
}

// A contribution is what a namespace adds to the present use in one history.
type contribution struct {
	history *history
	amount  Amount
}

func (l *Ledger) useChanged(ns *namespace) {
	if !ns.useChanged && (ns.team != nil || len(ns.contributions) > 0) {
		ns.useChanged, l.changedUse = true, append(l.changedUse, ns)
	}
}

// recordUse brings the histories up to date with what the namespaces hold.
func (l *Ledger) recordUse() {
	now := l.clock.now
	for _, ns := range l.changedUse {
		for _, c := range ns.contributions {
			c.history.set(c.history.present.Minus(c.amount), now)
		}
		before := ns.contributions
		ns.useChanged, ns.contributions = false, nil
		for t := ns.team; t != nil && t.parent != nil; t = t.parent {
			l.contribute(ns, t)
			if t.classes > 0 {
				l.outdateRank(t)
			}
		}
		if len(before) != len(ns.contributions) || slices.ContainsFunc(before, func(c contribution) bool { return !slices.Contains(ns.contributions, c) }) {
			l.useChanges++
		}
	}
	clear(l.changedUse)
	l.changedUse = l.changedUse[:0]
}

func (l *Ledger) contribute(ns *namespace, t *team) {
	for _, q := range t.outer {
		for key, amount := range q.members[ns] {
			if m := q.limits[key]; m.sharedInTurns() {
				h := l.history(historyKey{t.id, m.name()}, q.halfLife())
				h.set(h.present.Plus(amount), l.clock.now)
				h.halfLife, ns.contributions = q.halfLife(), append(ns.contributions, contribution{h, amount})
			}
		}
	}
}

func (l *Ledger) history(key historyKey, halfLife int64) *history {
	if l.histories[key] == nil {
		l.histories[key] = &history{halfLife: halfLife}
	}
	return l.histories[key]
}

func (m *limit) sharedInTurns() bool { return m.quota.Order == Fair && m.forPods && !m.hard.IsZero() }

func (q *quotaState) halfLife() int64 { return cmp.Or(q.HalfLife, DefaultHalfLife) }

// recentShare returns a team's largest share of any limit of late.
func (l *Ledger) recentShare(t *team) (largest float64) {
	for _, q := range t.outer {
		for _, m := range q.limits {
			if h := l.histories[historyKey{t.id, m.name()}]; h != nil && m.sharedInTurns() {
				use := (1-presentWeight)*h.averageAt(l.clock.now) + presentWeight*h.present.Float()
				largest = max(largest, use/m.hard.Float())
			}
		}
	}
	return largest
}

// RecentUse is a team's use of one limit of a cluster quota, in units.
type RecentUse struct {
	Team  TeamID
	Quota string
	Key   Key
	// In the Average, older use counts less.
	Average, Present float64
}

// RecentUses returns what the next ledger needs to go on with the teams' turns, in no order. It forgets use that has faded
// to nothing.
func (l *Ledger) RecentUses() (uses []RecentUse) {
	for key, h := range l.histories {
		if average := h.averageAt(l.clock.now); average >= negligibleUse || !h.present.IsZero() {
			uses = append(uses, RecentUse{key.team, key.limit.quota.Name, key.limit.key, average, h.present.Float()})
		} else {
			delete(l.histories, key)
		}
	}
	return uses
}

// UseChanges counts how often the use of a team has changed. While it stays the same, so does what RestoreRecentUses
// makes of an earlier result of RecentUses.
func (l *Ledger) UseChanges() uint64 { return l.useChanges }

// RestoreRecentUses takes what RecentUses returned at some time. Call it after the quotas are set and before the first
// Decide. Each team's use is taken to have stayed the same from then until now.
func (l *Ledger) RestoreRecentUses(uses []RecentUse, at int64) {
	for _, use := range uses {
		if q := l.clusterQuotas[use.Quota]; q != nil {
			h := l.history(historyKey{use.Team, limitName{quota: q.ID, key: use.Key}}, q.halfLife())
			h.average, h.at = fade(use.Average, use.Present, l.clock.now-at, h.halfLife), l.clock.now
		}
	}
}
