package ledger

import (
	"cmp"
	"slices"
)

// A class is the queued pods of one cost in one namespace. What stops its first pod stops them all,
// so only the first is judged.
type class struct {
	ns   *namespace
	key  classKey
	cost Cost
	pods tree[*entry]
	// waiters counts those of them that are not merely expected.
	waiters int
	// fellows are the others in the group of its one pod.
	fellows party

	// What the class has to do with its quotas, set by link.
	demand
	lines []*line
	// hopeless is set when no amount of freed room would help.
	hopeless *Reason
	// urgent is set for replacements of at most twice the size of what was kept for them. They go first for the rest.
	urgent bool

	// head is the place under which the class stands in other trees.
	head Place
	// parkedIn is the tree in which it waits to be judged again.
	parkedIn *tree[*class]
	cause    Cause
}

// link works out what the class asks of the quotas of its namespace.
func (c *class) link() {
	c.demand, c.lines, c.hopeless = demand{}, nil, nil
	c.urgent = false
	if !c.ns.known || c.ns.terminating {
		c.hopeless = &Reason{Cause: Cause{Kind: Unjudged}}
	}
	if !c.ns.gated {
		return
	}
	owner := c.ns.ownerWithRoom(c.cost.Owner)
	for _, a := range c.ns.accounts {
		if !a.covers(c.cost.Scope) {
			continue
		}
		if c.key.doubt != "" && a.has(c.key.about.selects) {
			c.accounts = append(c.accounts, a)
			c.hopeless = &Reason{Cause: Cause{Kind: Unpriced}, Doubt: Doubt{Why: c.key.doubt}}
			continue
		}
		asks, unstated := a.asks(c.ns, c.cost, c.fellows.priceIn(a), owner.keptIn(a))
		c.add(a, asks, unstated)
		if a.Strict {
			c.joinLine(a, asks)
		}
	}
	c.hopeless = cmp.Or(c.hopeless, c.unstated)
	c.urgent = owner != nil && !slices.ContainsFunc(c.asks, func(k ask) bool {
		old := owner.largest.Of(k.limit.key)
		return k.amount.Exceeds(k.kept) && k.whole().Exceeds(old.Plus(old))
	})
	if i := slices.IndexFunc(c.asks, ask.tooLarge); i >= 0 && c.hopeless == nil {
		c.hopeless = &Reason{Cause: c.asks[i].cause(NeverFits)}
	}
}

// joinLine has the class keep to the order of a strict quota, for the keys of which it needs free room.
func (c *class) joinLine(a *account, asks []ask) {
	// A group that would outgrow a whole limit would close the line for as long as it waits.
	total := c.cost.Total()
	if slices.ContainsFunc(asks, func(k ask) bool { return total.Of(k.limit.key).Exceeds(k.limit.hard) }) {
		return
	}
	asks = needingFreeRoom(asks)
	if len(asks) > 0 {
		c.lines = append(c.lines, a.line(asks))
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
	key, fellows := cost.classKey(), ns.fellows(e, e.group())
	key.doubt, key.about = e.object.Doubt, e.object.About
	if len(fellows) > 0 {
		key.alone = e
	}
	for _, share := range e.object.Cost.Shares {
		ns.share(share.Name).queued[e] = struct{}{}
	}
	c := ns.classes[key]
	if c == nil {
		c = &class{ns: ns, key: key, cost: cost, fellows: fellows}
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
	for _, share := range e.object.Cost.Shares {
		delete(c.ns.shares[share.Name].queued, e)
		c.ns.pruneShare(share.Name)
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
	if !e.object.Expected {
		c.waiters += delta
		l.countWaiting(c, delta)
	}
}

func (l *Ledger) countWaiting(c *class, delta int) {
	for _, a := range c.accounts {
		a.waiting += delta
		l.usageChanged(c.ns, a)
	}
}

// enter puts a class in its lines and has it judged. A hopeless class stays out, so that a pod
// which can never fit does not close a strict quota for good.
func (l *Ledger) enter(c *class) {
	c.head = c.placeOf(c.pods.first().value)
	if c.hopeless != nil {
		return
	}
	for _, line := range c.lines {
		line.add(c)
	}
	c.park(&l.unjudged, Amount{})
}

// withdraw undoes enter.
func (l *Ledger) withdraw(c *class) {
	if c.hopeless != nil {
		return
	}
	for _, line := range c.lines {
		line.remove(c)
		l.eased[line] = struct{}{}
	}
	c.unpark()
}

func (c *class) park(in *tree[*class], amount Amount) {
	c.unpark()
	c.parkedIn = in
	in.insert(c.head, amount, c)
}

func (c *class) unpark() {
	if c.parkedIn != nil {
		c.parkedIn.remove(c.head)
		c.parkedIn = nil
	}
}
