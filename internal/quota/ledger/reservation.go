package ledger

import (
	"maps"
	"slices"
)

// A Reservation is room set aside for a write that has not been observed yet: the release of a pod,
// a create, or an update that costs more.
type Reservation struct {
	ID ID
	// Base is the state that the write replaces.
	Base Version

	serial  uint64
	cost    Cost
	doubt   string
	release bool
	// replaces is set if the write draws on the room that is kept for its owner, and draws is how much.
	replaces bool
	draws    Price
}

// Cost returns what the object will hold if the write lands.
func (r Reservation) Cost() Cost { return r.cost }

func (r Reservation) is(other Reservation) bool { return r.serial == other.serial }

// Check returns the reason why a write cannot replace base with a state of this cost, or nil if it can.
// Only the growth over what the object or its group holds has to fit. The queue is not consulted, since
// such a write cannot wait in it.
func (l *Ledger) Check(id ID, base Version, cost Cost) *Reason {
	ns := l.namespaces[id.Namespace]
	if ns == nil {
		return nil
	}
	e := l.entry(id)
	group := cost.Group
	if ns.entries[id] != nil {
		group = e.group()
	}
	fellows, owner := ns.fellows(e, group), ns.keptFor(e, base, cost)
	var d demand
	for _, a := range ns.accounts {
		if !a.covers(cost.Scope) {
			continue
		}
		growth, unstated := a.asks(ns, cost, append(fellows, e).priceIn(a), owner.keptIn(a))
		// A create may take the room of another of its name, unless that room is past a lowered limit.
		if base.Revision == 0 && ns.entries[id] != nil {
			if whole, _ := a.asks(ns, cost, fellows.priceIn(a), nil); slices.ContainsFunc(whole, ask.overdrawn) {
				growth = whole
			}
		}
		d.add(a, growth, unstated)
	}
	// A pod with an unknown price holds back no other kind of object, nor the write that gives it a price.
	return d.refusal(func(o obstacle) bool {
		return o.doubt != nil && (!cost.Scope.Pod || o.doubt.ID == id && l.accounts[o.cause.Quota].doubted.size == 1)
	})
}

// Try runs a change that observes objects of one namespace, and returns what it adds to any quota, or
// the reason why that does not fit. After a reason the caller must undo the change before the next Decide.
func (l *Ledger) Try(namespace string, change func()) (Price, *Reason) {
	var before []limit
	if ns := l.namespaces[namespace]; ns != nil {
		for _, a := range ns.accounts {
			for _, key := range slices.Sorted(maps.Keys(a.limits)) {
				before = append(before, *a.limits[key])
			}
		}
	}
	change()
	var d demand
	added := Amounts{}
	for i := range before {
		old := &before[i]
		now := old.account.limits[old.key]
		growth := now.used.Minus(old.used)
		if growth.IsZero() {
			continue
		}
		// A share that was kept stops being so once something holds it.
		covered := growth.AtMost(old.kept.Minus(now.kept))
		d.add(old.account, []ask{{old, growth.Minus(covered), covered}}, nil)
		added.Raise(old.key, growth)
	}
	if reason := d.refusal(func(obstacle) bool { return false }); reason != nil {
		return nil, reason
	}
	return NewPrice(added), nil
}

// Reserve sets room aside for a write that would replace base with a state of the given cost, or
// returns the reason why there is none. The caller must Cancel the reservation if the write is
// never observed.
func (l *Ledger) Reserve(id ID, base Version, cost Cost) (Reservation, *Reason) {
	e := l.entry(id)
	if e.object.Version.Follows(base) {
		// The write will conflict, and its next attempt will ask again.
		return Reservation{ID: id, Base: base}, nil
	}
	if reason := l.Check(id, base, cost); reason != nil {
		return Reservation{}, reason
	}
	return l.promise(e, Reservation{Base: base, cost: cost}), nil
}

// Assume is Reserve for a write that another ledger has let through, whether or not it fits in this one.
// Call it before the object is observed.
func (l *Ledger) Assume(id ID, base Version, cost Cost) Reservation {
	return l.promise(l.entry(id), Reservation{Base: base, cost: cost})
}

func (l *Ledger) promise(e *entry, r Reservation) Reservation {
	l.serial++
	r.ID, r.serial = e.id, l.serial
	if o := l.namespace(e.id.Namespace).keptFor(e, r.Base, r.cost); o != nil {
		r.replaces, r.draws = true, o.draws(r.cost)
	}
	l.update(e, func() { e.promised = append(e.promised, r) })
	return r
}

// Outstanding reports whether a reservation still holds room.
func (l *Ledger) Outstanding(r Reservation) bool {
	return slices.ContainsFunc(l.entry(r.ID).promised, r.is)
}

// Reserved reports whether room is set aside for some write that would replace base.
func (l *Ledger) Reserved(id ID, base Version) bool {
	return slices.ContainsFunc(l.entry(id).promised, func(r Reservation) bool { return r.Base == base })
}

// Releasing reports whether a pod's release has been decided, and has not been observed or given up.
func (l *Ledger) Releasing(id ID) bool { return l.entry(id).releasing() }

// Outdated reports whether the cost of a release's pod, its quotas or their members have changed
// since it was decided. Cancelling one that has not been sent has the pod judged on the new terms.
func (l *Ledger) Outdated(r Reservation) bool {
	if r.serial <= l.repriced {
		return true
	}
	ns, now := l.namespaces[r.ID.Namespace], l.entry(r.ID).object
	joined := func(a *account) bool { return r.serial <= a.joined }
	return ns != nil && (r.serial <= ns.relinked || slices.ContainsFunc(ns.accounts, joined) || now.Doubt != r.doubt || !now.Cost.equal(r.cost))
}

// OutdateReleases makes every release that has been decided Outdated. Call it when the way of pricing changes,
// since other pods may then need the room of one whose own price stays the same.
func (l *Ledger) OutdateReleases() { l.repriced = l.serial }

// Cancel gives back the room of a write that is known never to land. If the write was a release,
// the pod returns to its place in the queue.
func (l *Ledger) Cancel(r Reservation) {
	if l.Outstanding(r) {
		e := l.entry(r.ID)
		l.update(e, func() { e.promised = slices.DeleteFunc(e.promised, r.is) })
	}
}

// Refuse cancels a release that was turned down. The pod holds neither room nor a place until it
// changes or Retry is called.
func (l *Ledger) Refuse(r Reservation, refusal string) {
	if l.Outstanding(r) {
		e := l.entry(r.ID)
		l.update(e, func() {
			e.promised = slices.DeleteFunc(e.promised, r.is)
			e.refusal, e.resting = refusal, true
		})
	}
}

// Retry returns the pod of a refused release to its place in the queue.
func (l *Ledger) Retry(r Reservation) {
	if e := l.entry(r.ID); e.resting && e.object.Version == r.Base {
		l.update(e, func() { e.resting = false })
	}
}
