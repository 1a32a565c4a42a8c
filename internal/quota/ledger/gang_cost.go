package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

// A gangTotal sums the members that a gang needs, so that they can be judged like one pod.
type gangTotal struct {
	// prices has the members' prices and most of their claims. It leaves out the claims in listed, because what they add
	// depends on the quota: they are held already, or the members that share them differ in scope or price.
	prices    map[Scope]Amounts
	claims    map[string][]claimUse
	listed    map[string]struct{}
	owners    map[string]int
	unstated  map[scopedKey]int
	unknown   map[unknownPrice]int
	lifetimes map[Lifetime]int
	shapes    map[Shape]int
}

type scopedKey struct {
	scope Scope
	key   Key
}

type unknownPrice struct {
	why  string
	keys KeyFilter
}

func newGangTotal() gangTotal {
	return gangTotal{
		prices: map[Scope]Amounts{}, claims: map[string][]claimUse{}, listed: map[string]struct{}{}, owners: map[string]int{},
		unstated: map[scopedKey]int{}, unknown: map[unknownPrice]int{}, lifetimes: map[Lifetime]int{}, shapes: map[Shape]int{},
	}
}

// count adds a member if delta is 1, and takes it out if it is -1.
func (t *gangTotal) count(ns *namespace, member Object, delta int) {
	cost := member.Cost
	if delta > 0 {
		addIn(t.prices, cost.Scope, cost.Price)
	} else {
		subtractIn(t.prices, cost.Scope, cost.Price)
	}
	for _, claim := range cost.Claims {
		t.countClaim(claim.Name, claimUse{cost.Scope, claim.Price, delta}, ns.claims[claim.Name].held())
	}
	if cost.Owner != "" {
		count(t.owners, cost.Owner, delta)
	}
	for _, key := range cost.Unstated {
		count(t.unstated, scopedKey{cost.Scope, key}, delta)
	}
	if member.Unknown != "" {
		count(t.unknown, unknownPrice{member.Unknown, member.UnknownKeys}, delta)
	}
	count(t.lifetimes, cost.Lifetime, delta)
	if cost.Shape != nil {
		count(t.shapes, *cost.Shape, delta)
	}
}

func (t *gangTotal) countClaim(name string, use claimUse, held bool) {
	uses := t.claims[name]
	if _, listed := t.listed[name]; !listed && len(uses) > 0 {
		subtractIn(t.prices, uses[0].scope, uses[0].price)
	}
	delete(t.listed, name)
	if i := slices.IndexFunc(uses, func(u claimUse) bool { return u.scope == use.scope && slices.Equal(u.price, use.price) }); i < 0 {
		uses = append(uses, use)
	} else {
		uses[i].count += use.count
	}
	uses = slices.DeleteFunc(uses, func(u claimUse) bool { return u.count == 0 })
	t.claims[name] = uses
	switch {
	case len(uses) == 0:
		delete(t.claims, name)
	case held || len(uses) > 1:
		t.listed[name] = struct{}{}
	default:
		addIn(t.prices, uses[0].scope, uses[0].price)
	}
}

// withClaim adds a claim to a list that is sorted by name, or raises the price of the one with its name.
func withClaim(claims []Claim, claim Claim) []Claim {
	i, found := slices.BinarySearchFunc(claims, claim.Name, func(c Claim, name string) int { return cmp.Compare(c.Name, name) })
	if !found {
		return slices.Insert(claims, i, claim)
	}
	claims[i].Price = claims[i].Price.Max(claim.Price)
	return claims
}

// describeEntry makes the entry that stands in the queue for a gang, and for so many waiting pods.
func (g *gang) describeEntry(pods int) {
	e := &g.entry
	costs := g.costs()
	e.pods, e.object, g.otherCosts = pods, Object{Version: Version{UID: GangOwner(g.ns.name + "/" + g.name)}, Waiting: true, Cost: costs[0]}, costs[1:]
	e.object.Cost.Lifetime, e.object.Urgent = g.lifetime(), g.goesFirst()
	if len(g.kept) > 0 {
		e.object.Cost.Owner = GangOwner(g.name)
	}
	for unknown := range g.needed.unknown {
		if e.object.Unknown == "" || unknown.why < e.object.Unknown {
			e.object.Unknown = unknown.why
		}
		if len(g.needed.unknown) == 1 {
			e.object.UnknownKeys = unknown.keys
		}
	}

	// It has the age of its oldest member and the priority of its lowest, so that one small pod cannot lift the rest.
	e.object.Priority, e.object.Created = math.MaxInt32, math.MaxInt64
	for _, r := range g.roles {
		members := &r.needed
		if len(g.needed.lifetimes) == 0 {
			members = &r.extra
		}
		first := members.first()
		if first == nil {
			continue
		}
		e.object.Priority = min(e.object.Priority, members.last().place.Priority)
		if cmp.Or(cmp.Compare(first.place.Created, e.object.Created), cmp.Compare(first.place.Arrival, e.arrival)) < 0 {
			e.id, e.object.Created, e.arrival = first.value.id, first.place.Created, first.place.Arrival
		}
	}
}

// askingPods counts the members that costs sums, or those that wait if it sums none.
func (g *gang) askingPods() (pods int) {
	for _, r := range g.roles {
		pods += r.needed.size + r.askedAhead()
	}
	return cmp.Or(pods, g.entry.pods)
}

// askedAhead counts the members that a gang asks room for before they exist. A sweep's size is known from its first pod, so
// a large one is split without waiting for the rest.
func (r *role) askedAhead() int {
	if r.gang.running() || !r.Later && !r.gang.MaySplit {
		return 0
	}
	return r.absent()
}

// restartsWithLaterMembers reports whether a gang would start again in its kept room, with members still to come. It leaves
// out the gangs of services, whose room is also kept by those, and would seem to be contested.
func (g *gang) restartsWithLaterMembers() bool {
	return len(g.kept) > 0 && len(g.needed.owners) == 0 && slices.ContainsFunc(g.roles, func(r *role) bool { return r.askedAhead() > 0 })
}

// costs returns what a gang asks, with one cost for each scope and at least one in all.
func (g *gang) costs() []Cost {
	byScope := map[Scope]Cost{}
	change := func(scope Scope, change func(*Cost)) {
		cost := byScope[scope]
		cost.Scope = scope
		change(&cost)
		byScope[scope] = cost
	}
	for scope, amounts := range g.needed.prices {
		change(scope, func(c *Cost) { c.Price = NewPrice(amounts) })
	}
	for _, name := range slices.Sorted(maps.Keys(g.needed.listed)) {
		for _, use := range g.needed.claims[name] {
			change(use.scope, func(c *Cost) { c.Claims = withClaim(c.Claims, Claim{name, use.price}) })
		}
	}
	for unstated := range g.needed.unstated {
		change(unstated.scope, func(c *Cost) { c.Unstated = append(c.Unstated, unstated.key) })
	}
	for _, r := range g.roles {
		if absent := r.askedAhead(); absent > 0 {
			change(r.Cost.Scope, func(c *Cost) { c.Price = c.Price.Plus(r.Cost.Total().Times(absent)) })
		}
	}
	if len(byScope) == 0 {
		return []Cost{{}}
	}
	costs := slices.Collect(maps.Values(byScope))
	slices.SortFunc(costs, func(a, b Cost) int { return cmp.Compare(fmt.Sprint(a.Scope), fmt.Sprint(b.Scope)) })
	for _, cost := range costs {
		slices.Sort(cost.Unstated)
	}
	return costs
}

// lifetime returns that of the members that a gang needs. Nobody knows when those that come later will start.
func (g *gang) lifetime() (all Lifetime) {
	first := true
	for lifetime := range g.needed.lifetimes {
		if first {
			all, first = lifetime, false
		}
		all = all.with(lifetime)
	}
	if !g.running() && slices.ContainsFunc(g.roles, func(r *role) bool { return r.Later && r.absent() > 0 }) {
		all.Lasts, all.Ends = 0, 0
	}
	return all
}

// goesFirst reports whether a gang runs, and only asks for members that it lacks, at most twice as large as it had.
func (g *gang) goesFirst() bool {
	if !g.running() {
		return false
	}
	var allowed Price
	for _, r := range g.roles {
		if r.needed.size > r.missing() {
			return false
		}
		lacks, most := r.lacks, r.largest.Times(r.needed.size)
		allowed = allowed.Plus(lacks.Minus(lacks.Minus(most)).Times(2)) // twice the smaller of the two
	}
	for _, amounts := range g.needed.prices {
		asked := NewPrice(amounts)
		if len(asked.Minus(allowed)) > 0 {
			return false
		}
		allowed = allowed.Minus(asked)
	}
	return true
}
