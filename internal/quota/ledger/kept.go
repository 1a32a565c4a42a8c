package ledger

import (
	"maps"
	"slices"
)

// An owner is something in a namespace that replaces its pods when they go, as a Deployment does. Room
// that is kept for it is free for its own new pods, and taken for everything else.
type owner struct {
	name string
	// kept has the cost of each pod whose room is kept, under the caller's name for it. prices and claims
	// sum those costs.
	kept   map[string]Cost
	prices map[Scope]Amounts
	claims map[string]*keptClaim
	// largest has, for each key, the most that one room has had since the owner last had none.
	largest Price
	// replacing counts the holds that draw on the kept room, and drawn sums what they take.
	replacing int
	drawn     map[Scope]Amounts
	// set has what is set aside in each quota at present.
	set     map[*quotaState]Price
	classes map[*class]struct{}
}

// A keptClaim is a claim that some of an owner's kept costs have.
type keptClaim struct {
	scope Scope
	price Price
	count int
}

// Keep sets room aside for the pod that will replace one of an owner's, or changes the amount of the room
// that has this name. Kept room never takes a quota past its limit: a replacement must still fit beside
// all that is really in use. A claim is kept as far as nobody holds it.
//
// Room stays kept until GiveUp, which the caller must also call once a replacement is stored: see Replaces.
func (l *Ledger) Keep(namespace, ownerName, name string, cost Cost) {
	ns := l.namespace(namespace)
	if old, found := ns.owner(ownerName).kept[name]; found && old.equal(cost) {
		return
	}
	l.changeOwner(ns, ownerName, func(o *owner) {
		ns.dropKept(o, name)
		ns.addKept(o, name, cost)
		o.largest = o.largest.Max(cost.Total())
	})
}

// GiveUp undoes Keep.
func (l *Ledger) GiveUp(namespace, ownerName, name string) {
	ns := l.namespace(namespace)
	l.changeOwner(ns, ownerName, func(o *owner) {
		ns.dropKept(o, name)
		if len(o.kept) == 0 {
			o.largest = nil
		}
	})
	l.prune(ns)
}

// Replaces reports whether a write in flight lets a pod into room that was kept for its owner.
func (l *Ledger) Replaces(id ID, uid string) bool {
	h := l.entry(id).replacement()
	return h.replaces && h.Base.UID == uid
}

// replacement returns the entry's hold that draws on kept room, or the zero one.
func (e *entry) replacement() Hold {
	if i := slices.IndexFunc(e.holds, func(h Hold) bool { return h.replaces }); i >= 0 {
		return e.holds[i]
	}
	return Hold{}
}

// keptFor returns the owner whose kept room a write may draw on, or nil. Only a pod's create and its
// release may, and no more of them at a time than there are pods whose room is kept.
func (ns *namespace) keptFor(e *entry, base Version, cost Cost) *owner {
	if base.Revision > 0 && !e.object.Waiting || e.replacement().replaces {
		return nil
	}
	return ns.ownerWithRoom(cost.Owner)
}

func (ns *namespace) ownerWithRoom(name string) *owner {
	if o := ns.owners[name]; o != nil && len(o.kept) > o.replacing {
		return o
	}
	return nil
}

// keptIn returns what is set aside for an owner, which may be nil, in a quota.
func (o *owner) keptIn(q *quotaState) Price {
	if o == nil {
		return nil
	}
	return o.set[q]
}

// draws returns what a replacement takes out of the kept room. A claim that is kept under the same name
// is left out, because it stops being kept as soon as the replacement holds it.
func (o *owner) draws(cost Cost) Price {
	price := cost.Price
	for _, claim := range cost.Claims {
		if o.claims[claim.Name] == nil {
			price = price.Plus(claim.Price)
		}
	}
	return price
}

// followReplacement updates the kept room after an entry's replacement has changed from one hold to another.
func (l *Ledger) followReplacement(ns *namespace, before, after Hold) {
	if before.is(after) {
		return
	}
	if before.replaces {
		l.changeOwner(ns, before.cost.Owner, func(o *owner) {
			o.replacing--
			subtractIn(o.drawn, before.cost.Scope, before.draws)
		})
	}
	if after.replaces {
		l.changeOwner(ns, after.cost.Owner, func(o *owner) {
			o.replacing++
			addIn(o.drawn, after.cost.Scope, after.draws)
		})
	}
}

func (ns *namespace) owner(name string) *owner {
	if ns.owners[name] == nil {
		ns.owners[name] = &owner{
			name: name, kept: map[string]Cost{}, prices: map[Scope]Amounts{}, claims: map[string]*keptClaim{},
			drawn: map[Scope]Amounts{}, set: map[*quotaState]Price{}, classes: map[*class]struct{}{},
		}
	}
	return ns.owners[name]
}

func (ns *namespace) pruneOwner(o *owner) {
	if len(o.kept) == 0 && o.replacing == 0 && len(o.classes) == 0 {
		delete(ns.owners, o.name)
	}
}

func (ns *namespace) addKept(o *owner, name string, cost Cost) {
	o.kept[name] = cost
	addIn(o.prices, cost.Scope, cost.Price)
	for _, claim := range cost.Claims {
		if o.claims[claim.Name] == nil {
			o.claims[claim.Name] = &keptClaim{scope: cost.Scope, price: claim.Price}
			ns.claim(claim.Name).keptBy[o.name] = struct{}{}
		}
		o.claims[claim.Name].count++
	}
}

func (ns *namespace) dropKept(o *owner, name string) {
	cost := o.kept[name]
	delete(o.kept, name)
	subtractIn(o.prices, cost.Scope, cost.Price)
	for _, claim := range cost.Claims {
		o.claims[claim.Name].count--
		if o.claims[claim.Name].count == 0 {
			delete(o.claims, claim.Name)
			delete(ns.claims[claim.Name].keptBy, o.name)
			ns.pruneClaim(claim.Name)
		}
	}
}

// changeOwner is the one way to change an owner. It works out again what is set aside for it, and has its
// waiting pods judged again.
func (l *Ledger) changeOwner(ns *namespace, name string, change func(*owner)) {
	o := ns.owner(name)
	l.relinkClasses(slices.Collect(maps.Keys(o.classes)), func() {
		change(o)
		for _, q := range ns.counted {
			l.setKept(ns, q, o, o.priceIn(ns, q))
		}
	})
	l.queueChanged(ns)
	ns.pruneOwner(o)
}

// priceIn returns what a quota must set aside for an owner.
func (o *owner) priceIn(ns *namespace, q *quotaState) Price {
	kept := coveredSum(q, o.prices)
	for name, claim := range o.claims {
		if q.covers(claim.scope) {
			for _, charge := range claim.price.Minus(ns.claims[name].priceIn(q)) {
				kept.Add(charge.Key, charge.Amount)
			}
		}
	}
	return NewPrice(kept).Minus(NewPrice(coveredSum(q, o.drawn)))
}

func coveredSum(q *quotaState, byScope map[Scope]Amounts) Amounts {
	sum := Amounts{}
	for scope, amounts := range byScope {
		if q.covers(scope) {
			for key, amount := range amounts {
				sum.Add(key, amount)
			}
		}
	}
	return sum
}

// setKept replaces what a quota sets aside for an owner.
func (l *Ledger) setKept(ns *namespace, q *quotaState, o *owner, price Price) {
	old := o.set[q]
	if slices.Equal(old, price) {
		return
	}
	for _, charge := range old {
		if m := q.limits[charge.Key]; m != nil {
			m.kept = m.kept.Minus(charge.Amount)
			l.judging.recheck(m)
			l.quotaEased(q)
			l.followRoom(m)
		}
	}
	for _, charge := range price {
		if m := q.limits[charge.Key]; m != nil {
			m.kept = m.kept.Plus(charge.Amount)
			l.roomShrank(m)
			l.followRoom(m)
			// The pod that would have had this room has a new reason to wait, and may be in another namespace.
			if next := m.blocked.firstWithin(m.unused()); next != nil {
				l.queueChanged(next.value.ns)
			}
		}
	}
	if len(price) == 0 {
		delete(o.set, q)
	} else {
		o.set[q] = price
	}
	l.recheckFIFOs(q)
	l.usageChanged(ns, q)
}
