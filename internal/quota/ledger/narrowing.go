package ledger

import (
	"cmp"
	"slices"
)

// A waiting pod asks for room in each quota on nodes that it may land on. If one of those has none, the pod can still go if
// other nodes have free room for it: its release then narrows its node affinity.
//
// So before a class is judged, chooseNodes says which labels it stays away from. It asks nothing of the quotas on those, and
// is from then on a class like any other.

// nodeChoice is the part of a class that says which nodes it would be released for.
type nodeChoice struct {
	// shapes is empty unless the class may be narrowed.
	shapes []Shape
	// completes is set for the members that a running gang lacks, and follows is the narrowing of that gang.
	completes bool
	follows   Narrowing
	// bypassed has the labels that it has chosen to stay away from. avoids has those, and all that it must stay away from.
	bypassed, avoids NodeLabels
	// tooLarge is set if it must, because it could never fit in the quota on some nodes.
	tooLarge *exclusion
	// stuck is set if other nodes could take it, and have no room.
	stuck bool
}

// An exclusion is what a class would ask if it did not stay away from some nodes, and why it cannot have that.
type exclusion struct {
	demand
	cause Cause
	nodes NodeLabels
}

// allAllow reports whether there are shapes, and each would have some node left after a narrowing.
func allAllow(shapes []Shape, n Narrowing) bool {
	return len(shapes) > 0 && !slices.ContainsFunc(shapes, func(s Shape) bool { return !s.allows(n) })
}

func (c *class) mayBeNarrowed(n Narrowing) bool { return allAllow(c.shapes, n) }

func (c *class) mayAvoid(labels NodeLabels) bool { return c.mayBeNarrowed(Narrowing{Avoids: labels}) }

// link works out what the class asks of the quotas of its namespace.
func (c *class) link() {
	c.avoids, c.tooLarge = c.follows.Avoids, nil
	c.linkQuotas()
	// A sweep that is too large is split instead, so that it can run on every kind of node.
	for c.inadmissible != nil && !c.key.maySplit {
		i := slices.IndexFunc(c.asks, ask.tooLarge)
		if i < 0 {
			break
		}
		label := c.asks[i].limit.quota.Nodes
		if label == "" || !c.mayAvoid(c.avoids.Union(label)) {
			break
		}
		c.tooLarge, c.avoids = cmp.Or(c.tooLarge, &exclusion{c.demand, c.asks[i].cause(OtherNodesFull), label}), c.avoids.Union(label)
		c.linkQuotas()
	}
	must, all := c.avoids, c.avoids.Union(c.bypassed)
	if c.inadmissible != nil || all == must || !c.mayAvoid(all) {
		return
	}
	c.avoids = all
	// A pod that is not preemptible may need its guarantee on those nodes to fit in a wider quota at all.
	if c.linkQuotas(); c.inadmissible != nil {
		c.avoids = must
		c.linkQuotas()
	}
}

// bypassing returns the class as it would be after another choice. The result is only to be read.
func (c *class) bypassing(labels NodeLabels) *class {
	if labels == c.bypassed {
		return c
	}
	other := *c
	other.bypassed = labels
	other.link()
	return &other
}

// blockedOn returns the labels of the quotas that hold a class back at some place, apart from those that the caller ignores.
func (c *class) blockedOn(place Place, ignore func(obstacle) bool) (labels NodeLabels) {
	c.eachObstacleInQueue(place, func(o obstacle) {
		if ignore == nil || !ignore(o) {
			labels = labels.Union(o.quota.Nodes)
		}
	})
	return labels
}

func (l *Ledger) findRoom(c *class, query RoomQuery) (Narrowing, RoomAnswer) {
	query.Shapes = c.shapes
	switch {
	case query.Avoids == "" && query.OneKindOf == "":
		return Narrowing{}, RoomFound
	case l.nodeRoom.nodes == nil || !c.mayAvoid(query.Avoids):
		return Narrowing{}, RoomLacking
	case c.completes:
		return Narrowing{Avoids: query.Avoids}, RoomFound // the rest of the gang holds its room meanwhile
	}
	return l.nodeRoom.nodes.FindRoom(query)
}

// choose returns the labels that a class which is not promoted should stay away from, and whether it is stuck. hasVictims is
// set if work has been evicted for it.
func (l *Ledger) choose(c *class, hasVictims bool) (bypassed NodeLabels, stuck bool) {
	wide := c.bypassing("")
	blocked := wide.blockedOn(c.head, nil)
	if _, answer := l.findRoom(wide, RoomQuery{Avoids: wide.avoids.Union(blocked)}); answer == RoomFound {
		return blocked, false
	}
	stuck = wide.tooLarge != nil || slices.ContainsFunc(blocked.List(), func(label string) bool { return wide.mayAvoid(NodeLabels(label)) })

	// A guarantee gets it room on nodes that have none now, so it only needs to stay away from those where it has no guarantee.
	for _, g := range wide.guarantees {
		evicts := hasVictims
		outside := wide.blockedOn(c.head, func(o obstacle) bool {
			inLender := slices.Contains(g.quota.lenders, o.quota)
			evicts = evicts || inLender
			return inLender
		})
		if evicts && wide.mayAvoid(wide.avoids.Union(outside)) && wide.bypassing(outside).wouldBeWithin() != nil {
			return outside, stuck
		}
	}
	return "", stuck
}

// chooseNodes has a class ask only of the quotas on the nodes that it would go to now. A promoted one keeps its choice.
func (l *Ledger) chooseNodes(c *class) {
	if len(c.shapes) == 0 || c.key.promotedBy != nil {
		return
	}
	bypassed, stuck := l.choose(c, c.first().reclaim.cover != 0)
	if bypassed != c.bypassed {
		l.relinkClasses([]*class{c}, func() { c.bypassed = bypassed })
		l.queueChanged(c.ns)
	}
	if stuck != c.stuck {
		c.stuck = stuck
		l.queueChanged(c.ns)
	}
}

// narrowingOf returns how to narrow the first workload of a class that fits its quotas, or false if it must wait for nodes.
func (l *Ledger) narrowingOf(c *class) (Narrowing, bool) {
	if len(c.shapes) == 0 {
		return c.follows, true
	}
	query := RoomQuery{Avoids: c.avoids}
	if g := c.first().gang; g != nil && !g.running() {
		for _, q := range c.quotas {
			query.OneKindOf = query.OneKindOf.Union(q.Nodes)
		}
		query.OneKindOf = query.OneKindOf.Union(c.avoids)
	}
	if q := c.key.promotedBy; q != nil {
		query.Preferred = q.Nodes
	}
	switch narrowing, answer := l.findRoom(c, query); {
	case answer == RoomFound:
		return narrowing, true
	case answer == RoomLacking && (c.avoids == "" || c.key.promotedBy != nil):
		return Narrowing{Avoids: c.avoids}, true
	}
	return Narrowing{}, false
}

// wayAround returns how a promoted class that waits could be released for other nodes now, with nobody evicted for it.
func (l *Ledger) wayAround(c *class) (Narrowing, bool) {
	if len(c.shapes) == 0 || c.key.promotedBy == nil || c.covered {
		return Narrowing{}, false
	}
	ordinary := *c
	ordinary.key.promotedBy, ordinary.bypassed, ordinary.head.Guaranteed = nil, "", false
	ordinary.link()
	// It must not be held back by the room that is kept for itself.
	for _, k := range c.counted.asks {
		p := k.limit.promotions
		p.asked = p.asked.Minus(k.amount)
		defer func() { p.asked = p.asked.Plus(k.amount) }()
	}
	isOwn := func(o obstacle) bool { return o.ahead == c }
	narrow := ordinary.bypassing(ordinary.blockedOn(ordinary.head, isOwn))
	stopped := narrow.inadmissible != nil
	narrow.eachObstacleInQueue(narrow.head, func(o obstacle) { stopped = stopped || !isOwn(o) })
	if stopped {
		return Narrowing{}, false
	}
	return l.narrowingOf(narrow)
}

// waitForOtherNodes is wait for a class that no quota holds back.
func (l *Ledger) waitForOtherNodes(c *class) {
	l.dropReservations(c)
	c.leaveTree()
	l.waitForNodes(c, true)
	if c.cause != (Cause{}) {
		c.cause = Cause{}
		l.queueChanged(c.ns)
	}
}

// addNodes completes the reason of a class, whose obstacle may be nil.
func (c *class) addNodes(r *Reason, found *obstacle) {
	switch {
	case found != nil:
		r.Nodes, r.OtherNodesFull = found.quota.Nodes, c.stuck && found.quota.Nodes != ""
	case c.inadmissible == nil && c.tooLarge != nil && c.stuck:
		r.Cause, r.Nodes, r.OtherNodesFull = c.tooLarge.cause, c.tooLarge.nodes, true
		c.tooLarge.addFigures(r)
	case r.Kind == NeverFits && c.tooLarge != nil:
		r.AlsoTooSmall = c.tooLarge.cause.Quota
	}
}

// shapes returns those of the members that a gang asks room for, in order.
func (g *gang) shapes() (shapes []Shape) {
	for shape, pods := range g.needed.shapes {
		shape.Pods = pods
		shapes = append(shapes, shape)
	}
	for _, r := range g.roles {
		if absent := r.askedAhead(); absent > 0 && r.Cost.Shape != nil {
			shapes = append(shapes, Shape{r.Cost.Shape.ID, r.Cost.Shape.Kinds, absent})
		}
	}
	slices.SortFunc(shapes, func(a, b Shape) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Kinds, b.Kinds), cmp.Compare(a.Pods, b.Pods))
	})
	return shapes
}

// followGang sends the members that a running gang lacks to the nodes of the others, unless they cannot run there.
func (c *class) followGang(g *gang) {
	c.shapes, c.completes = g.shapes(), g.running()
	if c.completes && g.narrowing != (Narrowing{}) && c.mayBeNarrowed(g.narrowing) {
		c.shapes, c.follows = nil, g.narrowing
	}
}
