package ledger

import (
	"cmp"
	"slices"
)

// A class is an equivalence class: the queued pods of one cost in one namespace. What blocks one blocks them all,
// so only the first is judged.
type class struct {
	ns   *namespace
	key  classKey
	cost Cost
	pods tree[*entry]
	// waiters counts those of them that are not placeholders.
	waiters int
	// siblings are the others in the instance of its one pod.
	siblings instance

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
}

// link works out what the class asks of the quotas of its namespace.
func (c *class) link() {
	c.demand, c.fifos, c.inadmissible = demand{}, nil, nil
	c.urgent = false
	if !c.ns.known || c.ns.terminating {
		c.inadmissible = &Reason{Cause: Cause{Kind: Unjudged}}
	}
	if !c.ns.gated {
		return
	}
	owner := c.ns.ownerWithRoom(c.cost.Owner)
	for _, q := range c.ns.quotas {
		if !q.covers(c.cost.Scope) {
			continue
		}
		if c.key.unknown != "" && q.has(c.key.unknownKeys.selects) {
			c.quotas = append(c.quotas, q)
			c.inadmissible = &Reason{Cause: Cause{Kind: Unpriced}, Unknown: UnknownCost{Why: c.key.unknown}}
			continue
		}
		asks, unstated := q.asks(c.ns, c.cost, c.siblings.priceIn(q), owner.keptIn(q))
		c.add(q, asks, unstated)
		if q.Strict {
			c.joinFIFO(q, asks)
		}
	}
	c.inadmissible = cmp.Or(c.inadmissible, c.unstated)
	c.urgent = owner != nil && !slices.ContainsFunc(c.asks, func(k ask) bool {
		old := owner.largest.Of(k.limit.key)
		return k.amount.Exceeds(k.kept) && k.whole().Exceeds(old.Plus(old))
	})
	if i := slices.IndexFunc(c.asks, ask.tooLarge); i >= 0 && c.inadmissible == nil {
		c.inadmissible = &Reason{Cause: c.asks[i].cause(NeverFits)}
	}
}

// joinFIFO has the class keep to the order of a strict quota, for the keys of which it needs free room.
func (c *class) joinFIFO(q *quotaState, asks []ask) {
	// An instance that would outgrow a whole limit would close the fifo for as long as it waits.
	total := c.cost.Total()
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
	place.Urgent = place.Urgent || c.urgent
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

func (l *Ledger) enqueue(ns *namespace, e *entry) {
	cost := ns.anonymous(e.object.Cost)
	key, siblings := cost.classKey(), ns.siblings(e, e.instanceName())
	key.unknown, key.unknownKeys = e.object.Unknown, e.object.UnknownKeys
	if len(siblings) > 0 {
		key.alone = e
	}
	for _, claim := range e.object.Cost.Claims {
		ns.claim(claim.Name).queued[e] = struct{}{}
	}
	c := ns.classes[key]
	if c == nil {
		c = &class{ns: ns, key: key, cost: cost, siblings: siblings}
		c.link()
		ns.classes[key] = c
		if cost.Owner != "" {
			ns.owner(cost.Owner).classes[c] = struct{}{}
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

func (l *Ledger) dequeue(e *entry) {
	c := e.class
	if c == nil {
		return
	}
	e.class = nil
	for _, claim := range e.object.Cost.Claims {
		delete(c.ns.claims[claim.Name].queued, e)
		c.ns.pruneClaim(claim.Name)
	}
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
	if o := c.ns.owners[c.cost.Owner]; o != nil {
		delete(o.classes, c)
		c.ns.pruneOwner(o)
	}
}

func (l *Ledger) countWaiter(c *class, e *entry, delta int) {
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
	c.head = c.placeOf(c.pods.first().value)
	if c.inadmissible != nil {
		return
	}
	for _, queue := range c.fifos {
		queue.add(c)
	}
	c.moveTo(&l.active, Amount{})
}

// withdraw undoes enter.
func (l *Ledger) withdraw(c *class) {
	if c.inadmissible != nil {
		return
	}
	for _, queue := range c.fifos {
		queue.remove(c)
		l.recheck[queue] = struct{}{}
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
