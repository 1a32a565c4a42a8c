package ledger

import "slices"

func (m *limit) next() *node[*class] {
	next := earlier(m.blocked.firstWithin(m.free()), m.blockedWithKept.firstWithin(m.unused()))
	if !m.overKept() {
		next = earlier(next, m.blockedWhileOverKept.first())
	}
	if r := m.reservation; r != nil {
		next = earlier(next, earlier(r.nextBehind(m.free()), r.nextDue(m.free())))
	}
	if m.promotions != nil {
		next = earlier(next, m.promotions.nextToJudge())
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
	// The end of another team's last pod both completes a reservation and may put that team ahead. Were the teams ranked
	// anew first, its next pod would take the room each time.
	keepTurns := slices.ContainsFunc(l.judging.eased, isCompleteReservation)
	l.reviewThoseWaitingForNodes()
	for reviewed := 0; ; {
		l.refreshGangs()
		l.splitSweeps()
		if keepTurns = keepTurns && len(releases) == 0; !keepTurns {
			l.followTurns()
		}
		l.activateThoseWithMoreRoom()
		if c := l.promoting.next(); c != nil {
			l.considerPromotion(c)
			continue
		}
		switch c := l.judging.next(); {
		case c != nil:
			releases = l.judge(c, releases)
		case keepTurns:
			keepTurns = false
		case len(releases) > reviewed && l.reviewThoseWaitingForNodes():
			reviewed = len(releases) // a released workload may have held those back
		case !l.reclaimRoom():
			return releases
		}
	}
}

func isCompleteReservation(b blocker) bool {
	m, isLimit := b.(*limit)
	return isLimit && m.reservation.isHeld() && !m.reservation.amount.Exceeds(m.free())
}

// considerPromotion promotes the first workload of a class if it can. One that its team's own quota holds back takes its
// reservation there at once, or the later workloads of the team would be promoted past it.
func (l *Ledger) considerPromotion(c *class) {
	l.chooseNodes(c)
	if l.promote(c) || len(c.guarantees) == 0 {
		return
	}
	if _, stopped := c.ownObstacle(c.guarantees[0].quota); stopped {
		obstacle, _ := c.obstacle(c.head)
		l.wait(c, obstacle)
	}
}

// judge releases the first workload of a class, or has the class wait for what blocks it.
func (l *Ledger) judge(c *class, releases []Hold) []Hold {
	if c.key.promotedBy != nil && !c.staysPromoted() {
		l.requeue(c.first(), nil)
		return releases
	}
	l.chooseNodes(c)
	if l.promote(c) {
		return releases
	}
	var (
		narrowing Narrowing
		goes      bool
	)
	obstacle, stopped := c.obstacle(c.head)
	if stopped {
		narrowing, goes = l.wayAround(c)
	} else {
		narrowing, goes = l.narrowingOf(c)
	}
	switch e := c.first(); {
	case goes && e.gang != nil:
		return l.releaseGang(e.gang, narrowing, releases)
	case goes:
		return append(releases, l.release(e, narrowing, false))
	case stopped:
		l.wait(c, obstacle)
	default:
		l.waitForOtherNodes(c)
	}
	return releases
}

// wait has a class that does not fit judged again when that may have changed.
func (l *Ledger) wait(c *class, found obstacle) {
	if c.key.promotedBy == nil {
		found = l.reserve(c, found)
		l.promoteThoseBehind(c)
		// It may be within a guarantee as soon as that is gone, whatever else holds it back.
		for _, g := range slices.Backward(c.guarantees) {
			if own, stopped := c.ownObstacle(g.quota); stopped && slices.Contains(g.quota.lenders, found.quota) {
				found = own
			}
		}
	}
	c.moveTo(found.waitIn, found.amount)
	l.waitForNodes(c, c.stuck || c.key.promotedBy != nil && len(c.shapes) > 0)
	if c.cause != found.cause {
		c.cause = found.cause
		l.queueChanged(c.ns)
	}
}

func (l *Ledger) release(e *entry, narrowing Narrowing, withGang bool) Hold {
	if e.object.Cost.Shape == nil {
		narrowing = Narrowing{} // as for the launcher of a gang, which needs no GPU
	}
	l.namespaces[e.id.Namespace].closeSharedPlace(e)
	h := l.addHold(e, Hold{
		Base: e.object.Version, cost: e.object.Cost.narrowed(narrowing), unknown: e.object.Unknown, release: true, narrowing: narrowing, withGang: withGang,
	})
	e.reclaim = reclaimState{}
	return h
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
				visit(obstacle{cause: Cause{Kind: Behind, Quota: own.quota().ID}, quota: own.quota(), waitIn: &queue.behind, ahead: ahead})
			}
		}
	}
}
