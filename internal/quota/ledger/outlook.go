package ledger

import (
	"math"
	"slices"
)

// An Outlook is how a pod that waits for room or for its turn stands in the queue. That of a gang's member is the gang's.
type Outlook struct {
	Reason *Reason
	// Place is only for Ahead, since it may not be compared while the ledger is in use.
	Place Place
	// Gang is that of the pod's Waiter.
	Gang string
	// Limits has those of the Reason, in the same order.
	Limits []LimitOutlook
	// CannotBorrow is set if it is not preemptible, and too little is free of the room that is not guaranteed to other teams.
	CannotBorrow bool
	// LatestStart, if not zero, is when the holders' deadlines leave room for it, in seconds since 1970.
	LatestStart int64

	// shapes is empty unless it waits for room on other nodes. avoids has the labels that it stays away from in any case.
	shapes []Shape
	avoids NodeLabels
}

// MayAvoid reports whether the pod would go to nodes with none of some labels, once those have room.
func (o *Outlook) MayAvoid(labels NodeLabels) bool {
	return allAllow(o.shapes, Narrowing{Avoids: o.avoids.Union(labels)})
}

// A LimitOutlook is how a waiting workload stands under one limit.
type LimitOutlook struct {
	LimitUsage
	Order Order
	// Nodes is that of the quota.
	Nodes NodeLabels
	// Reserved is set if it has the limit's reservation. ReservedFrom, if not zero, is when it can have that at the earliest.
	Reserved     bool
	ReservedFrom int64
}

// Outlook returns that of a pod, or nil unless its reason is NoRoom, Reserved, Reclaimed or Behind.
func (l *Ledger) Outlook(id ID) *Outlook {
	pod := l.entry(id)
	e := pod.queuedAs()
	c := e.class
	if c == nil || c.inadmissible != nil {
		return nil
	}
	place := c.placeOf(e)
	reason := c.reason(c.head)
	if reason.Kind == Unjudged {
		reason = c.reason(place)
	}
	if !slices.Contains([]Kind{NoRoom, Reserved, Reclaimed, Behind}, reason.Kind) {
		return nil
	}
	outlook := &Outlook{Reason: reason, Place: place, Gang: pod.waiter(reason).Gang, avoids: c.avoids}
	if c.stuck {
		outlook.shapes = slices.Clone(c.shapes)
	}
	for i, k := range c.ordinaryAsks() {
		m := k.limit
		limit := LimitOutlook{LimitUsage: reason.Limits[i], Order: m.quota.Order, Nodes: m.quota.Nodes}
		limit.Reserved = m.reservation.isHeld() && m.reservation.holder == c && c.first() == e
		if from := m.quota.reservesFrom(place); from != math.MaxInt64 && !k.whole().Exceeds(m.withoutServices()) {
			limit.ReservedFrom = max(from, e.lapsedUntil)
		}
		outlook.Limits = append(outlook.Limits, limit)
	}
	outlook.CannotBorrow = slices.ContainsFunc(c.asks[len(outlook.Limits):], ask.short)
	if slices.ContainsFunc(c.asks, ask.short) {
		outlook.LatestStart = l.latestStart(c.asksAfterPromoted())
	}
	return outlook
}

// asksAfterPromoted adds to a class's asks those of the promoted workloads, if they go first.
func (c *class) asksAfterPromoted() []ask {
	asks := slices.Clone(c.asks)
	for i, k := range asks {
		if p := k.limit.promotions; p != nil && !c.head.Guaranteed && !c.head.Urgent && !k.amount.IsZero() {
			asks[i].amount = k.amount.Plus(p.asked)
		}
	}
	return asks
}

// A Rival is a waiting pod, or a waiting gang, that asks for the same limit as another.
type Rival struct {
	// ID is that of the pod, or of one member of the gang.
	ID   ID
	Gang string
	Pods int
	Ask  Amount
	// InTurn is set if it is ahead because it is its team's turn.
	InTurn bool
}

// Ahead returns the workloads of one namespace that wait before a place and ask for a limit, in no order. It leaves out
// those that no amount of room would release.
func (l *Ledger) Ahead(id QuotaID, key Key, namespace string, place Place) (ahead []Rival) {
	ns := l.namespaces[namespace]
	if ns == nil {
		return nil
	}
	for _, c := range ns.classes {
		i := slices.IndexFunc(c.asks, func(k ask) bool { return k.limit.name() == limitName{quota: id, key: key} })
		if i < 0 || c.inadmissible != nil {
			continue
		}
		for e := range c.pods.all() {
			if c.placeOf(e).Compare(place) >= 0 {
				break
			}
			rival := Rival{ID: e.id, Pods: 1, Ask: c.asks[i].whole(), InTurn: c.placeOf(e).takesTurnsWith(place)}
			if e.gang != nil {
				rival.Gang, rival.Pods = e.gang.name, e.pods
			}
			ahead = append(ahead, rival)
		}
	}
	return ahead
}

// WouldSplit reports whether a sweep that asks so much would be released pod by pod: see Gang.MaySplit.
func (l *Ledger) WouldSplit(asks []LimitUsage) bool {
	return slices.ContainsFunc(asks, func(f LimitUsage) bool {
		q := l.quotas[f.Quota]
		return q != nil && q.limits[f.Key] != nil && f.Ask.Exceeds(q.limits[f.Key].withoutServices())
	})
}

func (p Place) takesTurnsWith(q Place) bool {
	return p.Guaranteed == q.Guaranteed && p.team != q.team && p.team != nil && q.team != nil
}

// TeamOrder returns a number for each namespace that has waiting pods and takes turns with others. The lowest is next,
// and the namespaces of one team have the same.
func (l *Ledger) TeamOrder() map[string]int {
	var waiting []*namespace
	for _, ns := range l.namespaces {
		if ns.team != nil && len(ns.waiting) > 0 {
			waiting = append(waiting, ns)
		}
	}
	slices.SortFunc(waiting, func(a, b *namespace) int { return compareTurns(a.team, b.team) })
	order, turn := make(map[string]int, len(waiting)), 0
	for i, ns := range waiting {
		if i == 0 || ns.team != waiting[i-1].team {
			turn++
		}
		order[ns.name] = turn
	}
	return order
}
