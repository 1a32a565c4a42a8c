package ledger

import "slices"

// Kind is a sort of reason for waiting.
type Kind string

// The reasons for waiting.
const (
	// NoRoom: a limit has less free than the pod asks.
	NoRoom Kind = "NoRoom"
	// NeverFits: the pod asks more than a whole limit.
	NeverFits Kind = "NeverFits"
	// Behind: an earlier pod in a strict quota does not fit.
	Behind Kind = "Behind"
	// Reserved: the free room of a limit is reserved for an earlier workload that has waited long.
	Reserved Kind = "Reserved"
	// Reclaimed: the free room of a limit is kept for work that is within its team's guarantee.
	Reclaimed Kind = "KeptForGuarantee"
	// NotPreemptible: the free room of a limit is guaranteed to other teams, and the pod cannot be evicted to give it back.
	NotPreemptible Kind = "NotPreemptible"
	// OtherNodesFull: the pod could never fit in the quota on some nodes, and no other node has free room for it.
	OtherNodesFull Kind = "OtherNodesFull"
	// Incomplete: some pods of the pod's gang do not exist yet.
	Incomplete Kind = "GangIncomplete"
	// Paused: the pod's gang may not be released now, as when its Job is suspended.
	Paused Kind = "GangPaused"
	// Unstated: a quota requires amounts that the pod leaves out.
	Unstated Kind = "Unstated"
	// Unpriced: the pod's cost is not known or, if a quota is named, that of a pod which holds room there.
	Unpriced Kind = "Unpriced"
	// Refused: the pod fitted, and its release was turned down.
	Refused Kind = "Refused"
	// Yielding: a waiting pod is next for the room that a write asks for, if the writes in flight fail.
	Yielding Kind = "Yielding"
	// Failing: writes from the same namespace keep failing, and have held room that another's write needs.
	Failing Kind = "Failing"
	// Unjudged: nothing is known to stop the pod, and it has not been released yet.
	Unjudged Kind = "Unjudged"
)

// A Cause is the part of a reason that stays the same while use goes up and down.
type Cause struct {
	Kind  Kind
	Quota QuotaID
	Key   Key
}

// A Reason says why a pod waits or a write is turned down.
type Reason struct {
	Cause
	// Limits has every limit that is asked of, short or not, in every quota.
	Limits []LimitUsage
	// Nodes is that of the quota. OtherNodesFull is set if the pod could go to other nodes, but none has room for it.
	Nodes          NodeLabels
	OtherNodesFull bool
	// AlsoTooSmall, if it has a name, is a quota on other nodes in which the pod can never fit either.
	AlsoTooSmall QuotaID
	// Unlent is set for NotPreemptible.
	Unlent Unlent
	// Guarantee, if it has a name, is the quota whose guarantee the pod is within. Room is being reclaimed for it, unless Blocked is set.
	Guarantee QuotaID
	Blocked   Blocked
	// Unstated has the keys that are left out.
	Unstated []Key
	// Ahead is the earlier pod that this one is behind, or a pod of the workload that has the reservation.
	Ahead ID
	// Gang is set for Incomplete and Paused.
	Gang GangWait
	// Pods, if not zero, says that Limits has what a gang asks as a whole, and for how many pods it asks that.
	Pods int
	// Refusal is the error that the release met.
	Refusal string
	// Unknown is why a cost is not known. It has no ID if the cost is this pod's own.
	Unknown UnknownCost
}

// Unlent says how much of a limit a workload that cannot be evicted asks, may have now, and may ever have.
type Unlent struct{ Ask, Free, Most Amount }

// NeverFits reports whether the workload asks more than it may ever have.
func (u Unlent) NeverFits() bool { return u.Ask.Exceeds(u.Most) }

// addFigures completes a reason whose cause is set.
func (d *demand) addFigures(r *Reason) {
	r.Limits = limitUsages(d.ordinaryAsks())
	for _, k := range d.asks[len(r.Limits):] {
		if m, own := k.limit, k.ownUnused(); r.Cause == k.cause(NotPreemptible) {
			r.Unlent = Unlent{k.whole(), m.free().Plus(own.now).Plus(k.kept), m.hard.Minus(m.unlent().whenEmpty).Plus(own.whenEmpty)}
		}
	}
}

// A LimitUsage is what is asked of one limit, beside the state of that limit.
type LimitUsage struct {
	Quota           QuotaID
	Key             Key
	Ask, Used, Hard Amount
	// Kept is the part of Used that is kept for the replacements of other pods, and InFlight the part that
	// is held by writes which may yet fail.
	Kept, InFlight Amount
}

// Free returns what is left of the limit.
func (f LimitUsage) Free() Amount { return f.Hard.Minus(f.Used) }

// FitsWithoutWrites reports whether there would be room if every write in flight failed.
func (f LimitUsage) FitsWithoutWrites() bool {
	return !f.Ask.Exceeds(f.Hard.Minus(f.Used.Minus(f.InFlight)))
}

// Decisive returns the limits that bear out the cause.
func (r *Reason) Decisive() (decisive []LimitUsage) {
	for _, f := range r.Limits {
		if f.Quota == r.Quota &&
			(r.Kind == Behind || slices.Contains([]Kind{Reserved, Reclaimed, NotPreemptible, OtherNodesFull}, r.Kind) && f.Key == r.Key ||
				r.Kind == NoRoom && f.Ask.Exceeds(f.Free()) || r.Kind == NeverFits && f.Ask.Exceeds(f.Hard)) {
			decisive = append(decisive, f)
		}
	}
	return decisive
}

func limitUsages(asks []ask) []LimitUsage {
	figures := make([]LimitUsage, len(asks))
	for i, a := range asks {
		m := a.limit
		kept := m.unused().Minus(a.kept.Plus(m.free()))
		if a.forLater {
			kept = m.kept.Minus(a.kept)
		}
		figures[i] = LimitUsage{Quota: m.quota.ID, Key: m.key, Ask: a.whole(), Used: m.used.Plus(kept), Hard: m.hard, Kept: kept, InFlight: m.inFlight}
	}
	return figures
}

// A Waiter is a waiting pod. Waiters may share a Reason.
type Waiter struct {
	Name string
	// Created is the pod's own time of creation. Its Place has that of its workload.
	Created int64
	Place   Place
	Reason  *Reason
	// Gang names the pod's gang, if it is released together with that.
	Gang string
}

func (e *entry) waiter(reason *Reason) Waiter {
	w := Waiter{Name: e.id.Name, Created: e.object.Created, Place: e.place(), Reason: reason}
	if queued := e.queuedAs(); queued != e {
		w.Place, w.Gang = queued.place(), queued.gang.name
		w.Place.Within, w.Place.UID = e.arrival, e.object.Version.UID
	}
	w.Place.Guaranteed = reason.Guarantee.Name != ""
	return w
}

// Sort puts waiters in release order.
func Sort(waiters []Waiter) {
	slices.SortFunc(waiters, func(a, b Waiter) int { return a.Place.Compare(b.Place) })
}

// Waiters returns the pods that wait in a namespace, in no order: see Sort. A pod that is
// being released is left out, unless an earlier release of it was refused.
func (l *Ledger) Waiters(namespace string) []Waiter {
	ns := l.namespaces[namespace]
	if ns == nil {
		return nil
	}
	shared := make(map[*class]*Reason, len(ns.classes))
	for _, c := range ns.classes {
		shared[c] = c.reason(c.head)
	}
	ofGangs := map[*entry]*Reason{}
	waiters := make([]Waiter, 0, len(ns.waiting))
	for e := range ns.waiting {
		queued := e.queuedAs()
		reason := shared[queued.class]
		switch {
		case e.object.Placeholder || reason == nil && e.refusal == "":
			continue
		case reason == nil:
			reason = &Reason{Cause: Cause{Kind: Refused}, Refusal: e.refusal}
		case queued != e:
			if ofGangs[queued] == nil {
				ofGangs[queued] = new(*reason)
				ofGangs[queued].Pods = queued.gang.askingPods()
			}
			reason = ofGangs[queued]
		case reason.Kind == Unjudged:
			reason = e.class.reason(e.class.placeOf(e))
		}
		waiters = append(waiters, e.waiter(reason))
	}
	return waiters
}

// BeingReleased returns the waiting pods of a namespace that Waiters leaves out, in no order. Their reason is Unjudged.
func (l *Ledger) BeingReleased(namespace string) (waiters []Waiter) {
	ns := l.namespaces[namespace]
	if ns == nil {
		return nil
	}
	reason := &Reason{Cause: Cause{Kind: Unjudged}}
	for e := range ns.waiting {
		if e.queuedAs().class == nil && e.refusal == "" && !e.object.Placeholder {
			waiters = append(waiters, e.waiter(reason))
		}
	}
	return waiters
}

// Waiting counts the pods that wait in a namespace and are not being released.
func (l *Ledger) Waiting(namespace string) int {
	if ns := l.namespaces[namespace]; ns != nil {
		return ns.heldBack
	}
	return 0
}

func (c *class) reason(place Place) *Reason {
	reason := Reason{Cause: Cause{Kind: Unjudged}}
	var found *obstacle
	if c.inadmissible != nil {
		reason = *c.inadmissible
	} else if obstacle, stopped := c.obstacle(place); stopped {
		found, reason.Cause = &obstacle, obstacle.cause
		if obstacle.ahead != nil {
			reason.Ahead = obstacle.ahead.first().id
		}
		if obstacle.unknown != nil {
			reason.Unknown = *obstacle.unknown
		}
	}
	c.addFigures(&reason)
	c.addNodes(&reason, found)
	if q := c.key.promotedBy; q != nil && c.inadmissible == nil {
		reason.Guarantee, reason.Blocked = q.ID, c.first().reclaim.blocked
	}
	return &reason
}
