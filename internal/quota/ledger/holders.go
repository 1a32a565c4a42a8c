package ledger

import "strings"

// A Holder is an object that holds room in a quota, or for which a write in flight does.
type Holder struct {
	ID ID
	// Cost is not narrowed to the quota's keys. Its Instance and its Claims may be shared with other holders.
	Cost Cost
	// Gang names the gang of a pod that is in one.
	Gang string
}

// KeptRoom is what a quota sets aside for the pods that a service or a gang is yet to make.
type KeptRoom struct {
	Namespace string
	// Either Owner is that of Keep, or Gang names a gang.
	Owner, Gang string
	Price       Price
}

// Holders returns who holds room of a quota in one namespace, in no order. Its cost grows with the namespace's objects.
func (l *Ledger) Holders(id QuotaID, namespace string) (holders []Holder, kept []KeptRoom) {
	q, ns := l.quotas[id], l.namespaces[namespace]
	if q == nil || q.members[ns] == nil {
		return nil, nil
	}
	holders = make([]Holder, 0, len(ns.entries)-ns.heldBack)
	for _, e := range ns.entries {
		cost := e.held()
		for _, h := range e.holds {
			held := cost.Price
			cost = h.cost
			cost.Price = cost.Price.Max(held)
		}
		if len(cost.Price)+len(cost.Claims) == 0 || !q.covers(cost.Scope) {
			continue
		}
		holder := Holder{ID: e.id, Cost: cost}
		if member := e.object.Member; member != nil {
			holder.Gang = member.Gang
		}
		holders = append(holders, holder)
	}
	for _, o := range ns.owners {
		room := KeptRoom{Namespace: namespace, Owner: o.name, Price: o.keptIn(q)}
		if gang, isGang := strings.CutPrefix(o.name, GangOwner("")); isGang {
			room.Owner, room.Gang = "", gang
		}
		if len(room.Price) > 0 {
			kept = append(kept, room)
		}
	}
	return holders, kept
}

// Hard returns the limits of a quota, which must not be changed, and whether there is such a quota.
func (l *Ledger) Hard(id QuotaID) (Amounts, bool) {
	if q := l.quotas[id]; q != nil {
		return q.Hard, true
	}
	return nil, false
}
