package ledger

import (
	"maps"
	"slices"
)

// A Share is something in a namespace that many objects may use, as pods use a ResourceClaim. A quota
// charges it once while it covers any object that holds it: for each key, the most that one of those says.
type Share struct {
	Name  string
	Price Price
}

func (s Share) equal(other Share) bool {
	return s.Name == other.Name && slices.Equal(s.Price, other.Price)
}

// A share is all that is known under the name of a Share.
type share struct {
	holds []hold
	// queued has the pods whose ask depends on the holds.
	queued map[*entry]struct{}
	// keptBy has the owners for which the share is kept while nobody holds it.
	keptBy map[string]struct{}
}

// A hold counts the costs that have a share at one price and in one scope.
type hold struct {
	scope Scope
	price Price
	count int
}

func (s *share) held() bool { return s != nil && len(s.holds) > 0 }

func (s *share) priceIn(a *account) (price Price) {
	if s != nil {
		for _, h := range s.holds {
			if a.covers(h.scope) {
				price = price.Max(h.price)
			}
		}
	}
	return price
}

func (ns *namespace) share(name string) *share {
	if ns.shares[name] == nil {
		ns.shares[name] = &share{queued: map[*entry]struct{}{}, keptBy: map[string]struct{}{}}
	}
	return ns.shares[name]
}

func (ns *namespace) pruneShare(name string) {
	if s := ns.shares[name]; s != nil && len(s.holds) == 0 && len(s.queued) == 0 && len(s.keptBy) == 0 {
		delete(ns.shares, name)
	}
}

// sharing returns the costs through which an entry holds shares.
func (e *entry) sharing() (costs []Cost) {
	if held := e.held(); len(held.Shares) > 0 {
		costs = append(costs, held)
	}
	for _, r := range e.promised {
		if len(r.cost.Shares) > 0 {
			costs = append(costs, r.cost)
		}
	}
	return costs
}

// countHolds adds the shares of some costs, or takes them away. Only the first and the last of
// equal holds change a total or a queue.
func (l *Ledger) countHolds(ns *namespace, costs []Cost, delta int) {
	for _, cost := range costs {
		for _, part := range cost.Shares {
			s := ns.share(part.Name)
			switch i := slices.IndexFunc(s.holds, func(h hold) bool { return h.scope == cost.Scope && slices.Equal(h.price, part.Price) }); {
			case i < 0:
				l.setHolds(ns, part.Name, append(s.holds, hold{cost.Scope, part.Price, delta}))
			case s.holds[i].count+delta == 0:
				l.setHolds(ns, part.Name, slices.Concat(s.holds[:i], s.holds[i+1:]))
			default:
				s.holds[i].count += delta
			}
		}
	}
}

func (l *Ledger) setHolds(ns *namespace, name string, holds []hold) {
	queued := slices.Collect(maps.Keys(ns.shares[name].queued))
	for _, e := range queued {
		l.dequeue(e)
	}
	s := ns.share(name)
	for _, a := range ns.accounts {
		l.giveBack(ns, a, s.priceIn(a))
	}
	s.holds = holds
	for _, a := range ns.accounts {
		l.take(ns, a, s.priceIn(a))
	}
	for name := range s.keptBy {
		l.changeOwner(ns, name, func(*owner) {})
	}
	for _, e := range queued {
		l.enqueue(ns, e)
		l.queueChanged(ns)
		l.regrouped = true
	}
	ns.pruneShare(name)
}

// anonymous returns a cost without the names of the shares that nobody holds, so that pods with
// claims of their own are judged as one.
func (ns *namespace) anonymous(cost Cost) Cost {
	cost.Shares = slices.Clone(cost.Shares)
	for i, part := range cost.Shares {
		if !ns.shares[part.Name].held() {
			cost.Shares[i].Name = ""
		}
	}
	return cost
}
