package ledger

// A blocker is what a class waits for: a limit without room for it, a fifo that it may not pass, or
// a quota whose use is not known.
type blocker interface {
	// next returns the first class that the blocker no longer holds back.
	next() *node[*class]
}

func (m *limit) next() *node[*class] {
	first, other := m.blocked.firstWithin(m.free()), m.blockedWithKept.firstWithin(m.unused())
	if first == nil || other != nil && other.place.Compare(first.place) < 0 {
		return other
	}
	return first
}

func (f *fifo) next() *node[*class] {
	if first := f.behind.first(); first != nil && f.headBefore(first.place) == nil {
		return first
	}
	return nil
}

// Decide takes room for every pod that may go now, and returns the holds in order. The
// caller releases each pod on condition that it is still at the hold's Base.
func (l *Ledger) Decide() (releases []Hold) {
	// Each blocker that may have eased offers its next class. Room only shrinks from here on, so an offer can go
	// stale but none can come too late.
	var offers tree[blocker]
	offer := func(s blocker) {
		if next := s.next(); next != nil {
			offers.insert(next.place, Amount{}, s)
		}
	}
	l.othersMoved = true
	for {
		if l.othersMoved {
			// The release of a pod changes what the others in its instance ask, and whom they hold back.
			offers, l.othersMoved = tree[blocker]{}, false
			for s := range l.recheck {
				offer(s)
			}
		}
		unjudged, offered := l.active.first(), offers.first()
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
			if len(l.recheck) > 0 {
				// A map that was once large stays slow to walk.
				l.recheck = map[blocker]struct{}{}
			}
			return releases
		}
	}
}

// judge releases the first pod of a class, or has the class wait for what blocks it.
func (l *Ledger) judge(c *class, releases []Hold) []Hold {
	obstacle, stopped := c.obstacle(c.head)
	if !stopped {
		e := c.pods.first().value
		return append(releases, l.addHold(e, Hold{Base: e.object.Version, cost: e.object.Cost, unknown: e.object.Unknown, release: true}))
	}
	c.moveTo(obstacle.waitIn, obstacle.amount)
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
	for _, own := range c.fifos {
		for _, queue := range own.quota().fifos {
			if ahead := queue.headBefore(place); ahead != nil && queue.hasKeyOf(own) {
				consider(obstacle{cause: Cause{Kind: Behind, Quota: own.quota().ID}, waitIn: &queue.behind, ahead: ahead})
			}
		}
	}
	return found, stopped
}
