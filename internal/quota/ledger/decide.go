package ledger

// A blocker is what a class waits for: a limit without room for it or with a reservation, a fifo that it may not pass, or
// a quota whose use is not known.
type blocker interface {
	// next returns the first class that the blocker no longer holds back.
	next() *node[*class]
}

func (m *limit) next() *node[*class] {
	next := earlier(m.blocked.firstWithin(m.free()), m.blockedWithKept.firstWithin(m.unused()))
	if !m.overKept() {
		next = earlier(next, m.blockedWhileOverKept.first())
	}
	if r := m.reservation; r != nil {
		next = earlier(next, earlier(r.nextBehind(m.free()), r.nextDue(m.free())))
	}
	return next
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
	if !l.started {
		l.started = true
		l.shareFirstPlaces()
	}
	l.clock.runTimers()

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
		l.refreshGangs()
		l.splitSweeps()
		if l.othersMoved {
			// A release can change what others ask and whom they hold back, as in an instance or under a reservation.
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
			offers.removeFirst()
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

// judge releases the first workload of a class, or has the class wait for what blocks it.
func (l *Ledger) judge(c *class, releases []Hold) []Hold {
	obstacle, stopped := c.obstacle(c.head)
	switch e := c.first(); {
	case stopped:
	case e.gang != nil:
		return l.releaseGang(e.gang, releases)
	default:
		return append(releases, l.release(e))
	}
	obstacle = l.reserve(c, obstacle)
	c.moveTo(obstacle.waitIn, obstacle.amount)
	if c.cause != obstacle.cause {
		c.cause = obstacle.cause
		l.queueChanged(c.ns)
	}
	return releases
}

func (l *Ledger) release(e *entry) Hold {
	l.namespaces[e.id.Namespace].closeSharedPlace(e)
	return l.addHold(e, Hold{Base: e.object.Version, cost: e.object.Cost, unknown: e.object.Unknown, release: true})
}

// obstacle finds what stops a workload of the class at the given place. Of several it prefers the one
// last reported, so that a pod's reason changes only when it has stopped being true.
func (c *class) obstacle(place Place) (found obstacle, stopped bool) {
	c.eachObstacleInQueue(place, func(o obstacle) {
		if !stopped || o.cause == c.cause {
			found, stopped = o, true
		}
	})
	return found, stopped
}

// eachObstacleInQueue is eachObstacle with the order of strict quotas too.
func (c *class) eachObstacleInQueue(place Place, visit func(obstacle)) {
	c.eachObstacle(place, visit)
	for _, own := range c.fifos {
		for _, queue := range own.quota().fifos {
			if ahead := queue.headBefore(place); ahead != nil && queue.hasKeyOf(own) {
				visit(obstacle{cause: Cause{Kind: Behind, Quota: own.quota().ID}, waitIn: &queue.behind, ahead: ahead})
			}
		}
	}
}
