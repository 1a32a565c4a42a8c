package ledger

import (
	"cmp"
	"math"
	"slices"
)

// All of these are in seconds.
const (
	// lapseTime is how long a workload's reservations may gain no room, and then how long it gets none.
	lapseTime = 24 * 60 * 60
	// reviewTime is how often a workload that has or should have a reservation is judged again. It is quickReviewTime
	// where holders have deadlines, since other work may be waiting for its latest start.
	reviewTime, quickReviewTime = 60, 5
)

// A reservation keeps the free room of one limit of a fair quota for the workload that is next. It holds back only later
// workloads, so two reservations never wait for each other.
type reservation struct {
	// holder is the class whose first workload has the reservation, or nil, and amount is the free room that it needs.
	holder *class
	amount Amount
	// due has the classes that have waited long enough to be the holder, with the free room that each needs.
	due tree[*class]
	// behind has the classes that would fit without the reservation, likewise.
	behind tree[*class]
}

// progress is what a workload remembers of its reservations. They are given up whenever it leaves the queue, as it does
// for every change, and it gets them back from this when it is next judged.
type progress struct {
	// best has, for each limit that it has reserved, the most free room that it has had there. A limit stays reserved once
	// it has enough, or the room would be lost while the workload waits for another.
	best map[limitName]Amount
	// gained is when one of those last grew, and judged when the workload was last judged.
	gained, judged int64
	// startBy is the earliest latest start that it has had, or zero. Work that is gone by then may use its room.
	startBy int64
}

type limitName struct {
	quota QuotaID
	key   Key
	// nonPreemptible is set for the limit that counts only such pods.
	nonPreemptible bool
}

func (m *limit) name() limitName { return limitName{m.quota.ID, m.key, m.lending != nil} }

// isHeld may be called on nil, which is the reservation of a limit whose quota is not fair.
func (r *reservation) isHeld() bool { return r != nil && r.holder != nil }

func (r *reservation) isHeldBefore(place Place) bool {
	return r.isHeld() && r.holder.head.Compare(place) < 0
}

// holdsBack reports whether a workload at some place must leave a limit's free room to the holder.
func (r *reservation) holdsBack(place Place, lifetime Lifetime, k ask) bool {
	if !r.isHeldBefore(place) || place.Urgent || lifetime.Service || lifetime.Child || !k.needs().Exceeds(k.limit.free().Minus(r.amount)) {
		return false
	}
	goneBy := lifetime.goneBy(k.limit.quota.clock.now)
	return goneBy == 0 || k.limit.key == PodCount || goneBy > r.holder.first().progress.startBy
}

// nextDue returns the class that should take the reservation, if there is one.
func (r *reservation) nextDue(free Amount) *node[*class] {
	if first := r.due.firstOver(free); first != nil && (r.holder == nil || first.place.Compare(r.holder.head) < 0) {
		return first
	}
	return nil
}

// nextBehind returns the first class that the reservation no longer holds back.
func (r *reservation) nextBehind(free Amount) *node[*class] {
	if first := r.behind.firstWithin(free); first == nil || !r.isHeldBefore(first.place) {
		return first
	}
	return r.behind.firstWithin(free.Minus(r.amount))
}

// roomShrank has a class that is due for a reservation judged, if it has just become short of a limit.
func (l *Ledger) roomShrank(m *limit) {
	if m.reservation != nil && m.reservation.nextDue(m.free()) != nil {
		l.judging.recheck(m)
	}
}

// dropReservations leaves a class with no reservation, and due for none.
func (l *Ledger) dropReservations(c *class) {
	l.clock.stop(&c.review)
	for _, m := range c.dueIn {
		r := m.reservation
		r.due.remove(c.head)
		if r.holder == c {
			r.holder, r.amount = nil, Amount{}
			l.judging.recheck(m)
		}
	}
	c.dueIn = c.dueIn[:0]
}

// reserve gives the first workload of a class that does not fit the reservations that are its due. It returns what the
// class should wait for, given the obstacle that it would wait for otherwise.
func (l *Ledger) reserve(c *class, found obstacle) obstacle {
	l.dropReservations(c)
	e, now := c.first(), l.clock.now
	due, next := c.dueTimes(now)
	before := e.progress
	e.progress = nil
	switch {
	case !due || e.object.Placeholder:
	case now < e.lapsedUntil:
		next = e.lapsedUntil
	case slices.ContainsFunc(c.asks, func(k ask) bool { return k.size().Exceeds(k.limit.withoutServices()) }):
		next = min(next, now+reviewTime)
	default:
		if before == nil || now-before.judged > 2*reviewTime {
			before = &progress{gained: now}
		}
		found = l.reserveInOrder(c, before)
		if e.progress != nil {
			next = min(next, l.followProgress(c, before))
		}
	}
	if next != math.MaxInt64 {
		l.clock.set(&c.review, next, func() { l.activate(c) })
	}
	return found
}

// dueTimes reports whether a class has waited long enough for a reservation in some quota, and returns when it will have
// in another.
func (c *class) dueTimes(now int64) (due bool, next int64) {
	next = math.MaxInt64
	for _, q := range c.quotas {
		switch at := q.reservesFrom(c.head); {
		case at <= now:
			due = true
		default:
			next = min(next, at)
		}
	}
	return due, next
}

// reservesFrom returns the time from which a workload at some place can have a reservation in a quota.
func (q *quotaState) reservesFrom(place Place) int64 {
	if q.Order != Fair || place.Placeholder {
		return math.MaxInt64
	}
	return place.Created + q.ReserveAfter
}

// reserveInOrder goes through a class's quotas from the narrowest to the widest, and stops at the first that holds it
// back, whose obstacle it returns. So a team whose own quota is full keeps no room idle that other teams could use.
func (l *Ledger) reserveInOrder(c *class, before *progress) obstacle {
	var obstacles []obstacle
	c.eachObstacleInQueue(c.head, func(o obstacle) { obstacles = append(obstacles, o) })
	quotas := slices.SortedStableFunc(slices.Values(c.quotas), func(a, b *quotaState) int {
		if a.nonPreemptible == b || b.nonPreemptible == a {
			return cmp.Compare(len(a.guarantees), len(b.guarantees)) // the part goes before the whole
		}
		return cmp.Compare(len(a.members), len(b.members))
	})
	for _, q := range quotas {
		here := slices.DeleteFunc(slices.Clone(obstacles), func(o obstacle) bool { return o.quota != q })
		notNext := slices.IndexFunc(here, func(o obstacle) bool { return o.limit == nil || o.limit.reservation.isHeldBefore(c.head) })
		if q.reservesFrom(c.head) <= l.clock.now {
			l.reserveIn(c, q, notNext < 0, before)
		}
		if notNext >= 0 {
			return here[notNext]
		}
		if len(here) > 0 {
			return here[max(slices.IndexFunc(here, func(o obstacle) bool { return o.cause == c.cause }), 0)]
		}
	}
	panic("a class that does not fit has no obstacle")
}

// reserveIn reserves, if a class is next in a quota, the limits that it is or has been short of. In the others it is due.
func (l *Ledger) reserveIn(c *class, q *quotaState, isNext bool, before *progress) {
	e := c.first()
	for _, k := range needingFreeRoom(c.asks) {
		m, r := k.limit, k.limit.reservation
		if m.quota != q {
			continue
		}
		_, had := before.best[m.name()]
		switch {
		case r.isHeldBefore(c.head):
		case isNext && (k.short() || had):
			if r.holder != nil {
				l.activate(r.holder)
			}
			r.holder, r.amount = c, k.needs()
			l.judging.recheck(m)
			if e.progress == nil {
				e.progress = &progress{best: map[limitName]Amount{}, gained: before.gained, judged: l.clock.now, startBy: before.startBy}
			}
			e.progress.best[m.name()] = m.free().AtMost(k.needs())
		case k.short():
			continue // it waits for something else first, and is judged again then
		}
		r.due.insert(c.head, k.needs(), c)
		c.dueIn = append(c.dueIn, m)
	}
}

// followProgress has reservations lapse that gain no room, and works out their latest start. It returns when to do so again.
func (l *Ledger) followProgress(c *class, before *progress) (next int64) {
	e, now := c.first(), l.clock.now
	p := e.progress
	for name, free := range p.best {
		if best, had := before.best[name]; had && !free.Exceeds(best) {
			p.best[name] = best
		} else {
			p.gained = now
		}
	}
	if now-p.gained >= lapseTime {
		l.dropReservations(c)
		e.progress, e.lapsedUntil = nil, now+lapseTime
		return e.lapsedUntil
	}
	if startBy := l.latestStart(c.asks); startBy != 0 && (p.startBy == 0 || startBy < p.startBy) {
		p.startBy = startBy
	}
	next = now + reviewTime
	for _, m := range c.dueIn {
		if m.reservation.holder != c {
			continue
		}
		if m.ending.size > 0 {
			next = now + quickReviewTime
		}
		if _, had := before.best[m.name()]; p.startBy != 0 && (before.startBy == 0 || !had) {
			l.activateThoseWithDeadlines(m.reservation)
		}
	}
	return next
}

func (l *Ledger) activateThoseWithDeadlines(r *reservation) {
	for _, c := range slices.Collect(r.behind.all()) {
		if c.lifetime.goneBy(l.clock.now) != 0 {
			l.activate(c)
		}
	}
}
