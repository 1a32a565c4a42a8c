package ledger

// A stop is what a class is parked on: a limit without room for it, a line that it may not pass, or
// an account whose use is in doubt.
type stop interface {
	// next returns the first parked class that the stop no longer holds back.
	next() *node[*class]
}

func (m *limit) next() *node[*class] {
	first, other := m.parked.firstWithin(m.free()), m.parkedWithKept.firstWithin(m.unused())
	if first == nil || other != nil && other.place.Compare(first.place) < 0 {
		return other
	}
	return first
}

func (n *line) next() *node[*class] {
	if first := n.behind.first(); first != nil && n.barrierBefore(first.place) == nil {
		return first
	}
	return nil
}

// Decide reserves room for every pod that may go now, and returns the reservations in order. The
// caller releases each pod on condition that it is still at the reservation's Base.
func (l *Ledger) Decide() (releases []Reservation) {
	// Each eased stop offers its next class. Room only shrinks from here on, so an offer can go
	// stale but none can come too late.
	var offers tree[stop]
	offer := func(s stop) {
		if next := s.next(); next != nil {
			offers.insert(next.place, Amount{}, s)
		}
	}
	l.regrouped = true
	for {
		if l.regrouped {
			// The release of a pod changes what the others in its group ask, and whom they hold back.
			offers, l.regrouped = tree[stop]{}, false
			for s := range l.eased {
				offer(s)
			}
		}
		unjudged, offered := l.unjudged.first(), offers.first()
		switch {
		case unjudged != nil && (offered == nil || unjudged.place.Compare(offered.place) < 0):
			releases = l.judge(unjudged.value, releases)
		case offered != nil:
			offers.remove(offered.place)
			if next := offered.value.next(); next != nil && next.place == offered.place {
				releases = l.judge(next.value, releases)
			}
			offer(offered.value)
		default:
			if len(l.eased) > 0 {
				// A map that was once large stays slow to walk.
				l.eased = map[stop]struct{}{}
			}
			return releases
		}
	}
}

// judge releases the first pod of a class, or parks the class on what stops it.
func (l *Ledger) judge(c *class, releases []Reservation) []Reservation {
	obstacle, stopped := c.obstacle(c.head)
	if !stopped {
		e := c.pods.first().value
		return append(releases, l.promise(e, Reservation{Base: e.object.Version, cost: e.object.Cost, doubt: e.object.Doubt, release: true}))
	}
	c.park(obstacle.parking, obstacle.amount)
	if c.cause != obstacle.cause {
		c.cause = obstacle.cause
		l.queueChanged(c.ns)
	}
	return releases
}

// obstacle finds what stops a pod of the class at the given place. Of several it prefers the one
// last reported, so that a pod's reason changes only when it has stopped being true.
func (c *class) obstacle(place Place) (found obstacle, stopped bool) {
	consider := func(o obstacle) {
		if !stopped || o.cause == c.cause {
			found, stopped = o, true
		}
	}
	c.eachObstacle(consider)
	for _, own := range c.lines {
		for _, line := range own.account().lines {
			if barrier := line.barrierBefore(place); barrier != nil && line.sharesKey(own) {
				consider(obstacle{cause: Cause{Kind: Behind, Quota: own.account().ID}, parking: &line.behind, barrier: barrier})
			}
		}
	}
	return found, stopped
}
