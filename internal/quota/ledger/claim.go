package ledger

import (
	"maps"
	"slices"
)

// A Claim is something in a namespace that many objects may use, as pods use a ResourceClaim. A quota
// charges it once while it covers any object that holds it: for each key, the most that one of those says.
type Claim struct {
	Name  string
	Price Price
}

func (s Claim) equal(other Claim) bool {
	return s.Name == other.Name && slices.Equal(s.Price, other.Price)
}

// A claimState is all that is known under the name of a Claim.
type claimState struct {
	uses []claimUse
	// queued has the pods whose ask depends on the uses.
	queued map[*entry]struct{}
	// keptBy has the owners for which the claim is kept while nobody holds it.
	keptBy map[string]struct{}
}

// A claimUse counts the costs that have a claim at one price and in one scope.
type claimUse struct {
	scope Scope
	price Price
	count int
}

func (s *claimState) held() bool { return s != nil && len(s.uses) > 0 }

// pods counts the pods that hold a claim.
func (s *claimState) pods() (pods int) {
	for _, use := range s.uses {
		if use.scope.Pod {
			pods += use.count
		}
	}
	return pods
}

func (s *claimState) priceIn(q *quotaState) (price Price) {
	if s != nil {
		for _, h := range s.uses {
			if q.covers(h.scope) {
				price = price.Max(h.price)
			}
		}
	}
	return price
}

func (ns *namespace) claim(name string) *claimState {
	if ns.claims[name] == nil {
		ns.claims[name] = &claimState{queued: map[*entry]struct{}{}, keptBy: map[string]struct{}{}}
	}
	return ns.claims[name]
}

func (ns *namespace) pruneClaim(name string) {
	if s := ns.claims[name]; s != nil && len(s.uses) == 0 && len(s.queued) == 0 && len(s.keptBy) == 0 {
		delete(ns.claims, name)
	}
}

// followClaims has a waiting entry queued anew whenever the uses of one of its claims change.
func (ns *namespace) followClaims(e *entry) {
	for _, claim := range e.object.Cost.Claims {
		ns.claim(claim.Name).queued[e] = struct{}{}
	}
}

// unfollowClaims undoes followClaims.
func (ns *namespace) unfollowClaims(e *entry) {
	for _, claim := range e.object.Cost.Claims {
		if s := ns.claims[claim.Name]; s != nil {
			delete(s.queued, e)
			ns.pruneClaim(claim.Name)
		}
	}
}

// costsWithClaims returns the costs through which an entry holds claims.
func (e *entry) costsWithClaims() (costs []Cost) {
	if held := e.held(); len(held.Claims) > 0 {
		costs = append(costs, held)
	}
	for _, h := range e.holds {
		if len(h.cost.Claims) > 0 {
			costs = append(costs, h.cost)
		}
	}
	return costs
}

// countUses adds the claims of some costs, or takes them away. Only the first and the last of
// equal uses change a total or a queue.
func (l *Ledger) countUses(ns *namespace, costs []Cost, delta int) {
	for _, cost := range costs {
		for _, part := range cost.Claims {
			s := ns.claim(part.Name)
			switch i := slices.IndexFunc(s.uses, func(h claimUse) bool { return h.scope == cost.Scope && slices.Equal(h.price, part.Price) }); {
			case i < 0:
				l.setUses(ns, part.Name, append(slices.Clip(s.uses), claimUse{cost.Scope, part.Price, delta}))
			case s.uses[i].count+delta == 0:
				l.setUses(ns, part.Name, slices.Concat(s.uses[:i], s.uses[i+1:]))
			default:
				s.uses[i].count += delta
			}
		}
	}
}

func (l *Ledger) setUses(ns *namespace, name string, uses []claimUse) {
	queued := slices.Collect(maps.Keys(ns.claims[name].queued))
	for _, e := range queued {
		l.dequeue(e)
	}
	s := ns.claim(name)
	for _, q := range ns.counted {
		l.giveBack(ns, q, s.priceIn(q))
	}
	hadPods := s.pods() > 0
	s.uses = uses
	l.followUnusedClaim(ns, s, hadPods)
	for _, q := range ns.counted {
		l.take(ns, q, s.priceIn(q))
	}
	for name := range s.keptBy {
		l.changeOwner(ns, name, func(*owner) {})
	}
	for _, e := range queued {
		l.enqueue(ns, e)
		l.queueChanged(ns)
	}
	ns.pruneClaim(name)
}

// anonymous returns a cost without the names of the claims that nobody holds, so that pods with
// claims of their own are judged as one.
func (ns *namespace) anonymous(cost Cost) Cost {
	cost.Claims = slices.Clone(cost.Claims)
	for i, part := range cost.Claims {
		if !ns.claims[part.Name].held() {
			cost.Claims[i].Name = ""
		}
	}
	return cost
}
