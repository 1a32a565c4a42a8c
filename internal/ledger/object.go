package ledger

import "slices"

// ID names an object. Objects that follow one another under one name share it, and are never
// charged together.
type ID struct {
	// Resource is the plural name with its group, such as pods or deployments.apps.
	Resource, Namespace, Name string
}

// A Version is one stored state of one object.
type Version struct {
	UID string
	// Revision grows with each write. Zero is the state before the object was created.
	Revision uint64
}

// Follows reports whether v is a later state of the same object as base.
func (v Version) Follows(base Version) bool {
	return v.UID == base.UID && v.Revision > base.Revision
}

// An Object is a pod, or anything else that a quota counts, as it is stored.
type Object struct {
	ID      ID
	Version Version
	// Cost is what the object holds or, if it is waiting, what it asks for.
	Cost    Cost
	Waiting bool
	// Priority and Created, in seconds, order the waiting.
	Priority int32
	Created  int64
}

// An entry is all that is known under one ID.
type entry struct {
	id       ID
	object   Object // zero until observed
	arrival  uint64
	promised []Reservation
	class    *class // set while queued

	// refusal is why the last release failed. While resting, the pod stays out of the queue.
	refusal string
	resting bool
}

func (e *entry) place() Place {
	return Place{e.object.Priority, e.object.Created, e.arrival, e.object.Version.UID}
}

func (e *entry) held() Cost {
	if e.object.Waiting {
		return Cost{}
	}
	return e.object.Cost
}

func (e *entry) releasing() bool {
	return slices.ContainsFunc(e.promised, func(r Reservation) bool { return r.release })
}

// priceIn returns what an account charges: for each key, the most that the object holds or may
// come to hold.
func (e *entry) priceIn(a *account) Price {
	var price Price
	if held := e.held(); a.covers(held.Scope) {
		price = held.Price
	}
	for _, r := range e.promised {
		if a.covers(r.cost.Scope) {
			price = maxPrice(price, r.cost.Price)
		}
	}
	return price
}

func maxPrice(a, b Price) Price {
	if len(a) == 0 {
		return b
	}
	most := Amounts{}
	for _, charge := range slices.Concat(a, b) {
		if charge.Amount.Exceeds(most[charge.Key]) {
			most[charge.Key] = charge.Amount
		}
	}
	return NewPrice(most)
}

func (l *Ledger) entry(id ID) *entry {
	if ns := l.namespaces[id.Namespace]; ns != nil && ns.entries[id] != nil {
		return ns.entries[id]
	}
	return &entry{id: id}
}

// Observe reports the stored state of an object. It settles the reservations that were made against
// earlier states: their writes have either landed or can no longer land. A state older than the one
// known is ignored.
func (l *Ledger) Observe(object Object) {
	e := l.entry(object.ID)
	old := e.object
	if old.Version.Follows(object.Version) {
		return
	}
	replaced := old.Version.UID != object.Version.UID
	if !replaced && len(e.promised) == 0 && !e.resting && old.Waiting == object.Waiting && old.Cost.equal(object.Cost) {
		e.object.Version = object.Version
		return
	}
	l.update(e, func() {
		if replaced {
			e.drop()
			e.arrival = object.Version.Revision
		}
		// The change may be the very one that the refusing policy asked for.
		e.resting = e.resting && old.Version == object.Version
		e.object = object
		e.promised = slices.DeleteFunc(e.promised, func(r Reservation) bool { return object.Version.Follows(r.Base) })
	})
}

// Forget reports that the object last observed under an ID is gone.
func (l *Ledger) Forget(id ID) {
	e := l.entry(id)
	l.update(e, e.drop)
}

// drop forgets the observed object, and keeps what was reserved for others of its name.
func (e *entry) drop() {
	uid := e.object.Version.UID
	e.promised = slices.DeleteFunc(e.promised, func(r Reservation) bool { return r.Base.UID == uid })
	e.object, e.refusal, e.resting = Object{}, "", false
}

// update is the one way to change an entry. It takes the entry out of every total and queue, runs
// the change, and puts it back.
func (l *Ledger) update(e *entry, change func()) {
	ns := l.namespace(e.id.Namespace)

	l.dequeue(e)
	for _, a := range ns.accounts {
		l.giveBack(ns, a, e.priceIn(a))
	}
	ns.unhold(e.held())
	wasWaiting := e.object.Waiting

	change()

	ns.hold(e.held())
	for _, a := range ns.accounts {
		l.take(ns, a, e.priceIn(a))
	}
	if e.object.Waiting && !e.resting && !e.releasing() {
		l.enqueue(ns, e)
	}
	if wasWaiting || e.object.Waiting {
		l.changes.Queues[ns.name] = struct{}{}
	}
	setMember(ns.waiting, e, e.object.Waiting)
	setMember(ns.reserving, e, len(e.promised) > 0)
	if e.object.Version.UID != "" || len(e.promised) > 0 {
		ns.entries[e.id] = e
	} else {
		delete(ns.entries, e.id)
		l.prune(ns)
	}
}

func setMember(set map[*entry]struct{}, e *entry, member bool) {
	if member {
		set[e] = struct{}{}
	} else {
		delete(set, e)
	}
}

func (ns *namespace) hold(cost Cost) {
	for _, charge := range cost.Price {
		if ns.held[cost.Scope] == nil {
			ns.held[cost.Scope] = Amounts{}
		}
		ns.held[cost.Scope].add(charge.Key, charge.Amount)
	}
}

func (ns *namespace) unhold(cost Cost) {
	held := ns.held[cost.Scope]
	for _, charge := range cost.Price {
		held.subtract(charge.Key, charge.Amount)
	}
	if len(held) == 0 {
		delete(ns.held, cost.Scope)
	}
}
