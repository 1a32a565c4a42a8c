package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A class is an equivalence class: the queued workloads of one cost in one namespace. What blocks one blocks them all,
// so only the first is judged. A workload is a pod, or the entry of a gang.
type class struct {
	ns   *namespace
	key  classKey
	cost Cost
	// otherCosts is set for gangs whose members differ in their scope.
	otherCosts []Cost
	// owners has those whose kept room it may use: that of its cost and, for a gang, those of its members.
	owners []string
	pods   tree[*entry]
	// waiters counts the pods that they stand for, apart from placeholders.
	waiters int
	// siblings are the others in the instance of its one pod.
	siblings instance
	nodeChoice

	// What the class has to do with its quotas, set by link.
	demand
	fifos []*fifo
	// inadmissible is set when no amount of freed room would help.
	inadmissible *Reason
	// urgent is set for replacements of at most twice the size of what was kept for them. They go first for the rest.
	urgent bool

	// head is the place under which the class stands in other trees.
	head Place
	// waitsIn is the tree in which it waits to be judged again.
	waitsIn *tree[*class]
	cause   Cause

	// dueIn has the limits in which it has, or is due for, a reservation. review has it judged again when that may change.
	dueIn  []*limit
	review timer

	// guarantees has what it asks of each guarantee that it is under, and candidateIn the trees in which it waits to be promoted.
	guarantees  []guaranteeAsk
	candidateIn []*tree[*class]
	// counted is set while it is promoted.
	counted countedPromotion
}

func (c *class) first() *entry { return c.pods.first().value }

// costIn returns the sum of the class's costs that a quota covers, and whether there are any.
func (c *class) costIn(q *quotaState) (sum Cost, covered bool) {
	if q.Nodes != "" && c.avoids.Has(string(q.Nodes)) {
		return Cost{}, false
	}
	if q.covers(c.cost.Scope) {
		sum, covered = c.cost, true
	}
	for _, cost := range c.otherCosts {
		if q.covers(cost.Scope) {
			sum.Price, sum.Claims = sum.Price.Plus(cost.Price), slices.Clone(sum.Claims)
			for _, claim := range cost.Claims {
				sum.Claims = withClaim(sum.Claims, claim)
			}
			sum.Unstated, covered = slices.Compact(slices.Sorted(slices.Values(slices.Concat(sum.Unstated, cost.Unstated)))), true
		}
	}
	return sum, covered
}

// linkQuotas is link for the nodes that have been chosen.
func (c *class) linkQuotas() {
	c.demand, c.fifos, c.inadmissible = demand{lifetime: c.cost.Lifetime}, nil, nil
	c.urgent, c.guarantees = false, nil
	if !c.ns.known || c.ns.terminating {
		c.inadmissible = &Reason{Cause: Cause{Kind: Unjudged}}
	}
	if !c.ns.gated {
		return
	}
	var owners []*owner
	for _, name := range c.owners {
		if o := c.ns.ownerWithRoom(name); o != nil {
			owners = append(owners, o)
		}
	}
	keptIn := func(q *quotaState) Price { return sumOver(owners, func(o *owner) Price { return o.keptIn(q) }) }
	for _, q := range c.ns.quotas {
		cost, covered := c.costIn(q)
		if !covered {
			continue
		}
		if c.key.unknown != "" && q.has(c.key.unknownKeys.selects) {
			c.quotas = append(c.quotas, q)
			c.inadmissible = &Reason{Cause: Cause{Kind: Unpriced}, Unknown: UnknownCost{Why: c.key.unknown}}
			continue
		}
		asks, unstated := q.asks(c.ns, cost, c.siblings.priceIn(q), keptIn(q))
		for i := range asks {
			asks[i].forLater = c.key.restarts
		}
		c.add(q, asks, unstated)
		if q.Order == Strict {
			c.joinFIFO(q, cost, asks)
		}
	}
	if c.ns.underGuarantees() {
		asksOf := func(q *quotaState) (asks []ask) {
			if cost, covered := c.costIn(q); covered {
				asks, _ = q.asks(c.ns, cost, c.siblings.priceIn(q), keptIn(q))
			}
			return asks
		}
		c.addUnlent(c.ns, asksOf)
		c.linkGuarantees(asksOf)
	}
	c.inadmissible = cmp.Or(c.inadmissible, c.unstated)
	// Where no quota applies, there is nothing to be gained by waiting.
	if wait := c.key.gangWait; wait != (GangWait{}) && len(c.ns.quotas) > 0 && !c.ns.terminating {
		c.inadmissible = &Reason{Cause: Cause{Kind: Incomplete}, Gang: wait}
		if wait.Paused != "" {
			c.inadmissible.Kind = Paused
		}
	}
	largest := sumOver(owners, func(o *owner) Price { return o.largest })
	c.urgent = len(owners) > 0 && !slices.ContainsFunc(c.asks, func(k ask) bool {
		old := largest.Of(k.limit.key)
		return k.amount.Exceeds(k.kept) && k.whole().Exceeds(old.Plus(old))
	})
	if i := slices.IndexFunc(c.asks, ask.tooLarge); i >= 0 && c.inadmissible == nil {
		c.inadmissible = &Reason{Cause: c.asks[i].cause(NeverFits), Nodes: c.asks[i].limit.quota.Nodes}
		if c.asks[i].limit.lending != nil {
			c.inadmissible.Kind = NotPreemptible
		}
	}
}

func sumOver(owners []*owner, priceOf func(*owner) Price) (sum Price) {
	for _, o := range owners {
		sum = sum.Plus(priceOf(o))
	}
	return sum
}

// joinFIFO has the class keep to the order of a strict quota, for the keys of which it needs free room.
func (c *class) joinFIFO(q *quotaState, cost Cost, asks []ask) {
	// An instance that would outgrow a whole limit would close the fifo for as long as it waits.
	total := cost.Total()
	if slices.ContainsFunc(asks, func(k ask) bool { return total.Of(k.limit.key).Exceeds(k.limit.hard) }) {
		return
	}
	asks = needingFreeRoom(asks)
	if len(asks) > 0 {
		c.fifos = append(c.fifos, q.fifoFor(asks))
	}
}

// placeOf returns where one of the class's pods stands among those of other classes.
func (c *class) placeOf(e *entry) Place {
	place := e.place()
	place.Urgent, place.Guaranteed = place.Urgent || c.urgent, c.key.promotedBy != nil
	return c.ns.inTurn(place)
}

// inTurn returns the place among all teams for one within a namespace.
func (ns *namespace) inTurn(place Place) Place {
	if !place.Urgent && !place.Placeholder {
		place.team = ns.team
	}
	return place
}

// relinkClasses runs a change to what some classes ask, and has them judged again.
func (l *Ledger) relinkClasses(classes []*class, change func()) {
	for _, c := range classes {
		l.withdraw(c)
		l.countWaiting(c, -c.waiters)
	}
	change()
	for _, c := range classes {
		c.link()
		l.countWaiting(c, c.waiters)
		l.enter(c)
	}
}

// enqueue puts a waiting entry into the queue, on its own or as a member of its gang.
func (l *Ledger) enqueue(ns *namespace, e *entry) {
	if e.object.Member != nil {
		l.joinGang(ns, e)
	} else {
		l.joinClass(ns, e, nil, "")
	}
}

// dequeue undoes enqueue, if the entry is queued.
func (l *Ledger) dequeue(e *entry) {
	if e.role != nil {
		l.leaveGang(e)
	} else {
		l.leaveClass(e)
	}
}

// newClass returns the class of an entry, without its pods and not yet linked.
func (ns *namespace) newClass(e *entry) class {
	c := class{ns: ns, cost: e.object.Cost, siblings: ns.siblings(e, e.instanceName())}
	if e.gang == nil {
		c.cost = ns.anonymous(c.cost)
	}
	c.key = c.cost.classKey()
	c.key.unknown, c.key.unknownKeys = e.object.Unknown, e.object.UnknownKeys
	if len(c.siblings) > 0 {
		c.key.alone = e
	}
	if g := e.gang; g != nil {
		c.otherCosts, c.owners = g.otherCosts, slices.Sorted(maps.Keys(g.needed.owners))
		c.key.gangWait, c.key.maySplit = g.wait, g.MaySplit && !g.split && !g.admitted && g.Paused == ""
		c.key.restarts = g.restartsWithLaterMembers()
		c.key.gangCosts = strings.Join(c.owners, " ")
		for _, other := range c.otherCosts {
			c.key.gangCosts += fmt.Sprint(other.Scope) + other.classKey().amounts
		}
		if c.followGang(g); len(c.shapes) > 0 || c.follows != (Narrowing{}) {
			c.key.gangCosts += fmt.Sprint(c.shapes, c.completes, c.follows)
		}
	} else if c.cost.Shape != nil {
		c.shapes = []Shape{*c.cost.Shape}
	}
	if c.cost.Owner != "" {
		c.owners = append(c.owners, c.cost.Owner)
	}
	return c
}

// joinClass queues an entry. It is promoted under the guarantee of a quota, unless that is nil, and then stays away from the
// nodes with some labels.
func (l *Ledger) joinClass(ns *namespace, e *entry, promotedBy *quotaState, bypassed NodeLabels) {
	wanted := ns.newClass(e)
	if promotedBy != nil {
		wanted.key.alone, wanted.key.promotedBy, wanted.bypassed = e, promotedBy, bypassed
	}
	ns.followClaims(e)
	c := ns.classes[wanted.key]
	if c == nil {
		c = new(wanted)
		c.link()
		ns.classes[c.key] = c
		for _, name := range c.owners {
			ns.owner(name).classes[c] = struct{}{}
		}
	}
	first := c.pods.size == 0 || e.place().Compare(c.pods.first().place) < 0
	if first && c.pods.size > 0 {
		l.withdraw(c)
	}
	e.class = c
	c.pods.insert(e.place(), Amount{}, e)
	l.countWaiter(c, e, 1)
	if first {
		l.enter(c)
	}
}

func (l *Ledger) leaveClass(e *entry) {
	c := e.class
	if c == nil {
		return
	}
	e.class = nil
	c.ns.unfollowClaims(e)
	c.pods.remove(e.place())
	l.countWaiter(c, e, -1)
	if c.placeOf(e) != c.head {
		return
	}
	l.withdraw(c)
	if c.pods.size > 0 {
		l.enter(c)
		return
	}
	delete(c.ns.classes, c.key)
	for _, name := range c.owners {
		o := c.ns.owners[name]
		delete(o.classes, c)
		c.ns.pruneOwner(o)
	}
}

func (l *Ledger) countWaiter(c *class, e *entry, delta int) {
	if e.gang != nil {
		delta *= e.pods
	}
	if !e.object.Placeholder {
		c.waiters += delta
		l.countWaiting(c, delta)
	}
}

func (l *Ledger) countWaiting(c *class, delta int) {
	for _, q := range c.quotas {
		q.waiting += delta
		l.usageChanged(c.ns, q)
	}
}

// enter puts a class in its fifos and has it judged. An inadmissible class stays out, so that a pod
// which can never fit does not close a strict quota for good.
func (l *Ledger) enter(c *class) {
	c.head = c.placeOf(c.first())
	l.countClass(c, 1)
	if c.key.maySplit {
		for _, k := range c.asks {
			k.limit.sweeps.insert(c.head, k.size(), c)
			l.checkSweeps(k.limit)
		}
	}
	if c.inadmissible != nil {
		return
	}
	for _, queue := range c.fifos {
		queue.add(c)
	}
	if c.key.promotedBy != nil {
		l.countPromoted(c, 1)
	} else if len(c.guarantees) > 0 {
		c.becomeCandidate(&l.promoting.fresh, Amount{})
	}
	c.followOwnGuarantees(true)
	l.activate(c)
}

// activate has a class judged by the next Decide.
func (l *Ledger) activate(c *class) { c.moveTo(&l.judging.fresh, Amount{}) }

// withdraw undoes enter.
func (l *Ledger) withdraw(c *class) {
	l.countClass(c, -1)
	if c.key.maySplit {
		for _, k := range c.asks {
			k.limit.sweeps.remove(c.head)
		}
	}
	if c.inadmissible != nil {
		return
	}
	for _, queue := range c.fifos {
		queue.remove(c)
		l.judging.recheck(queue)
	}
	if c.key.promotedBy != nil {
		l.countPromoted(c, -1)
	}
	c.stopBeingCandidate()
	c.followOwnGuarantees(false)
	l.dropReservations(c)
	l.waitForNodes(c, false)
	for _, q := range c.quotas {
		l.quotaEased(q)
	}
	c.leaveTree()
}

func (c *class) moveTo(in *tree[*class], amount Amount) {
	c.leaveTree()
	c.waitsIn = in
	in.insert(c.head, amount, c)
}

func (c *class) leaveTree() {
	if c.waitsIn != nil {
		c.waitsIn.remove(c.head)
		c.waitsIn = nil
	}
}
