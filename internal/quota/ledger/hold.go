package ledger

import (
	"maps"
	"slices"
)

// A Hold is room set aside for a write that has not been observed yet: the release of a pod,
// a create, or an update that costs more.
type Hold struct {
	ID ID
	// Base is the state that the write replaces.
	Base Version

	serial  uint64
	cost    Cost
	unknown string
	release bool
	// narrowing is that of a release, and withGang is set if the pod's gang has the same.
	narrowing Narrowing
	withGang  bool
	// replaces is set if the write draws on the room that is kept for its owner, and draws is how much.
	replaces bool
	draws    Price
}

// Cost returns what the object will hold if the write lands.
func (h Hold) Cost() Cost { return h.cost }

// Narrowing returns what a release must add to the pod's node affinity, and whether that is so for its whole gang.
func (h Hold) Narrowing() (n Narrowing, withGang bool) { return h.narrowing, h.withGang }

func (h Hold) is(other Hold) bool { return h.serial == other.serial }

// Check returns the reason why a write cannot replace base with a state of this cost, or nil if it can.
// Only the growth over what the object or its instance holds has to fit. Such a write cannot wait in the queue, so
// it goes ahead of all but a reservation.
func (l *Ledger) Check(id ID, base Version, cost Cost) *Reason {
	ns := l.namespaces[id.Namespace]
	if ns == nil {
		return nil
	}
	e := l.entry(id)
	instanceName := cost.Instance
	if ns.entries[id] != nil {
		instanceName = e.instanceName()
	}
	siblings, owner := ns.siblings(e, instanceName), ns.keptFor(e, base, cost)
	d, place := demand{lifetime: cost.Lifetime}, lastPlace
	if !cost.Scope.Pod || cost.Instance != "" || owner != nil {
		place = firstPlace
	}
	for _, q := range ns.quotas {
		if !q.covers(cost.Scope) {
			continue
		}
		growth, unstated := q.asks(ns, cost, append(siblings, e).priceIn(q), owner.keptIn(q))
		// A create may take the room of another of its name, unless that room is past a lowered limit.
		if base.Revision == 0 && ns.entries[id] != nil {
			if whole, _ := q.asks(ns, cost, siblings.priceIn(q), nil); slices.ContainsFunc(whole, ask.overdrawn) {
				growth = whole
			}
		}
		d.add(q, growth, unstated)
	}
	d.addUnlent(ns, func(q *quotaState) (growth []ask) {
		if q.covers(cost.Scope) {
			growth, _ = q.asks(ns, cost, append(siblings, e).priceIn(q), owner.keptIn(q))
		}
		return growth
	})
	// A pod with an unknown price holds back no other kind of object, nor the write that gives it a price.
	return d.refusal(place, func(o obstacle) bool {
		return o.unknown != nil && (!cost.Scope.Pod || o.unknown.ID == id && l.quotas[o.cause.Quota].unpriced.size == 1)
	})
}

// Try runs a change that observes objects of one namespace, and returns what it adds to any quota, or
// the reason why that does not fit. After a reason the caller must undo the change before the next Decide.
func (l *Ledger) Try(namespace string, change func()) (Price, *Reason) {
	var before []limit
	if ns := l.namespaces[namespace]; ns != nil {
		for _, q := range ns.quotas {
			before = q.appendLimits(before)
		}
		for _, q := range ns.quotas {
			if len(q.guarantees) > 0 {
				before = q.nonPreemptible.appendLimits(before)
			}
		}
	}
	change()
	var d demand
	added := Amounts{}
	for i := range before {
		old := &before[i]
		now := old.quota.limits[old.key]
		// What a team takes of its own guarantee was not free before either.
		growth := now.used.Plus(now.unlent().now).Minus(old.used.Plus(old.unlent().now))
		if growth.IsZero() {
			continue
		}
		// A claim that was kept stops being so once something holds it.
		covered := growth.AtMost(old.kept.Minus(now.kept))
		d.add(old.quota, []ask{{limit: old, amount: growth.Minus(covered), kept: covered}}, nil)
		if old.lending == nil {
			added.Raise(old.key, growth)
		}
	}
	if reason := d.refusal(firstPlace, func(obstacle) bool { return false }); reason != nil {
		return nil, reason
	}
	return NewPrice(added), nil
}

// appendLimits appends a copy of each of a quota's limits, in a fixed order.
func (q *quotaState) appendLimits(limits []limit) []limit {
	for _, key := range slices.Sorted(maps.Keys(q.limits)) {
		m := *q.limits[key]
		if m.lending != nil {
			m.lending = new(*m.lending)
		}
		limits = append(limits, m)
	}
	return limits
}

// TakeRoom sets room aside for a write that would replace base with a state of the given cost, or
// returns the reason why there is none. The caller must Cancel the hold if the write is
// never observed.
func (l *Ledger) TakeRoom(id ID, base Version, cost Cost) (Hold, *Reason) {
	e := l.entry(id)
	if e.object.Version.Follows(base) {
		// The write will conflict, and its next attempt will ask again.
		return Hold{ID: id, Base: base}, nil
	}
	if reason := l.Check(id, base, cost); reason != nil {
		return Hold{}, reason
	}
	return l.addHold(e, Hold{Base: base, cost: cost}), nil
}

// Assume is TakeRoom for a write that another ledger has let through, whether or not it fits in this one.
// Call it before the object is observed.
func (l *Ledger) Assume(id ID, base Version, cost Cost) Hold {
	return l.addHold(l.entry(id), Hold{Base: base, cost: cost})
}

func (l *Ledger) addHold(e *entry, h Hold) Hold {
	l.serial++
	h.ID, h.serial = e.id, l.serial
	if o := l.namespace(e.id.Namespace).keptFor(e, h.Base, h.cost); o != nil {
		h.replaces, h.draws = true, o.draws(h.cost)
	}
	l.update(e, func() { e.holds = append(e.holds, h) })
	return h
}

// Holds reports whether a hold still has its room.
func (l *Ledger) Holds(h Hold) bool {
	return slices.ContainsFunc(l.entry(h.ID).holds, h.is)
}

// HasHold reports whether room is set aside for some write that would replace base.
func (l *Ledger) HasHold(id ID, base Version) bool {
	return slices.ContainsFunc(l.entry(id).holds, func(h Hold) bool { return h.Base == base })
}

// Releasing reports whether a pod's release has been decided, and has not been observed or given up.
func (l *Ledger) Releasing(id ID) bool { return l.entry(id).releasing() }

// Release returns the hold of such a release.
func (l *Ledger) Release(id ID) Hold { return l.entry(id).release() }

// Outdated reports whether the cost of a release's pod, its quotas or their members have changed
// since it was decided. Cancelling one that has not been sent has the pod judged anew.
func (l *Ledger) Outdated(h Hold) bool {
	if h.serial <= l.repriced {
		return true
	}
	ns, now := l.namespaces[h.ID.Namespace], l.entry(h.ID).object
	joined := func(q *quotaState) bool { return h.serial <= q.joined }
	return ns != nil && (h.serial <= ns.relinked || slices.ContainsFunc(ns.quotas, joined) || now.Unknown != h.unknown || !now.Cost.narrowed(h.narrowing).equal(h.cost))
}

// OutdateReleases makes every release that has been decided Outdated. Call it when the way of pricing changes,
// since other pods may then need the room of one whose own price stays the same.
func (l *Ledger) OutdateReleases() { l.repriced = l.serial }

// Cancel gives back the room of a write that is known never to land. If the write was a release,
// the pod returns to its place in the queue.
func (l *Ledger) Cancel(h Hold) {
	if l.Holds(h) {
		e := l.entry(h.ID)
		l.update(e, func() { e.holds = slices.DeleteFunc(e.holds, h.is) })
	}
}

// Refuse cancels a release that was turned down. The pod holds neither room nor a place until it
// changes or Retry is called.
func (l *Ledger) Refuse(h Hold, refusal string) {
	if l.Holds(h) {
		e := l.entry(h.ID)
		l.update(e, func() {
			e.holds = slices.DeleteFunc(e.holds, h.is)
			e.refusal, e.inBackoff = refusal, true
		})
	}
}

// Retry returns the pod of a refused release to its place in the queue.
func (l *Ledger) Retry(h Hold) {
	if e := l.entry(h.ID); e.inBackoff && e.object.Version == h.Base {
		l.update(e, func() { e.inBackoff = false })
	}
}
