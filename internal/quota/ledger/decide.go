package ledger

func (m *limit) next() *node[*class] {
	next := earlier(m.blocked.firstWithin(m.free()), m.blockedWithKept.firstWithin(m.unused()))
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
	l.followNesting()
	for {
		l.refreshGangs()
		l.splitSweeps()
		l.followTurns()
		c := l.judging.next()
		if c == nil {
			return releases
		}
		releases = l.judge(c, releases)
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
