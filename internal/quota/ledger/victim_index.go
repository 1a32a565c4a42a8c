package ledger

import (
	"maps"
	"math"
	"slices"
)

// fewNamespaces is how many a quota may have for a search to look at them all, which is then cheaper than an index.
const fewNamespaces = 32

// A victimIndex has the namespaces that have victims in a cluster quota, so that a search need not look at each.
// It only says where to look first. Whether a victim may go is judged on the ledger's present state.
type victimIndex struct {
	// bySize has, for each size of victim, the namespaces that have one which has run for long enough. The namespace with
	// the youngest is first. A size is what a victim frees in the quota's limits.
	bySize map[string]*tree[*namespace]
	// young has the namespaces with a victim that has not run for long enough, by the time at which it will have.
	young tree[*namespace]
	// places has where each namespace stands in those.
	places map[*namespace]indexPlaces
	// stale has the namespaces that must be entered again before the next search.
	stale map[*namespace]struct{}
}

type indexPlaces struct {
	bySize map[string]Place
	// young is zero if the namespace is not in that tree.
	young Place
}

// victimsChanged has a namespace entered again in the indexes of its quotas.
func (ns *namespace) victimsChanged() {
	for _, q := range ns.quotas {
		if q.victims != nil {
			q.victims.stale[ns] = struct{}{}
		}
	}
}

// remove may be called on nil, which is the index of a quota that no search has needed one for.
func (index *victimIndex) remove(ns *namespace) {
	if index == nil {
		return
	}
	places := index.places[ns]
	for size, place := range places.bySize {
		if index.bySize[size].remove(place); index.bySize[size].empty() {
			delete(index.bySize, size)
		}
	}
	if places.young != (Place{}) {
		index.young.remove(places.young)
	}
	delete(index.places, ns)
	delete(index.stale, ns)
}

// indexOf brings the index of a quota up to date.
func (p *plan) indexOf(q *quotaState) *victimIndex {
	if q.victims == nil {
		q.victims = &victimIndex{bySize: map[string]*tree[*namespace]{}, places: map[*namespace]indexPlaces{}, stale: map[*namespace]struct{}{}}
		for ns := range q.members {
			q.victims.stale[ns] = struct{}{}
		}
	}
	index := q.victims
	for first := index.young.first(); first != nil && first.place.Created <= p.ledger.clock.now; first = index.young.first() {
		index.remove(first.value)
		index.stale[first.value] = struct{}{}
	}
	stale := index.stale
	index.stale = map[*namespace]struct{}{} // a map that was once large stays slow to walk
	for ns := range stale {
		index.remove(ns)
		index.add(ns, q, p.victimsOf(ns), p.ledger.clock.now)
	}
	return index
}

func (index *victimIndex) add(ns *namespace, q *quotaState, kinds []*victimKind, now int64) {
	places := indexPlaces{bySize: map[string]Place{}}
	for _, kind := range kinds {
		size := kind.sizeIn(q)
		if size == "" || kind.withinOwnGuarantee(q) {
			continue
		}
		for _, v := range kind.victims {
			if at := v.started + q.MinimumRun; at > now {
				if places.young == (Place{}) || at < places.young.Created {
					places.young = Place{Created: at, UID: ns.name}
				}
			} else if place, known := places.bySize[size]; !known || -v.started < place.Created {
				places.bySize[size] = Place{Created: -v.started, UID: ns.name}
			}
		}
	}
	for size, place := range places.bySize {
		if index.bySize[size] == nil {
			index.bySize[size] = &tree[*namespace]{}
		}
		index.bySize[size].insert(place, Amount{}, ns)
	}
	if places.young != (Place{}) {
		index.young.insert(places.young, Amount{}, ns)
	}
	index.places[ns] = places
}

// sizeIn is equal for the victims that free the same room in a quota, and empty for those that free none.
func (k *victimKind) sizeIn(q *quotaState) string {
	freed := Amounts{}
	for m, amount := range k.frees {
		if m.quota == q {
			freed.Add(m.key, amount)
		}
	}
	return string(NewPrice(freed).appendTo(nil))
}

// withinOwnGuarantee reports whether a guarantee of the namespace itself protects the victims, whatever is short in a quota.
func (k *victimKind) withinOwnGuarantee(lender *quotaState) bool {
	return slices.ContainsFunc(k.ns.quotas, func(q *quotaState) bool {
		if q.ID.IsCluster() || !slices.Contains(q.lenders, lender) {
			return false
		}
		// It does not on a key that it lacks and that another team is guaranteed.
		for m := range k.frees {
			if m.quota == lender && q.guarantee.limits[m.key] == nil && !lender.nonPreemptible.limits[m.key].unlent().whenEmpty.IsZero() {
				return false
			}
		}
		uses := false
		for _, m := range q.guarantee.limits {
			if m.used.Plus(m.kept).Exceeds(m.hard) {
				return false
			}
			uses = uses || !k.frees[m].IsZero()
		}
		return uses
	})
}

// youngestKinds returns the victims of the namespaces that have the youngest of each size, as many as could be needed of
// that size. It returns none where the search had better look at all.
func (s *search) youngestKinds() (kinds []*victimKind) {
	namespaces, none := map[*namespace]struct{}{}, s.selectionOf(nil)
	for _, short := range s.shortages {
		q := short.limit.quota
		if len(q.members) <= fewNamespaces {
			return nil
		}
		for size, youngestFirst := range s.indexOf(q).bySize {
			needed := math.Inf(1)
			for ns := range youngestFirst.all() {
				own := s.victimsOf(ns)
				i := slices.IndexFunc(own, func(kind *victimKind) bool {
					return kind.sizeIn(q) == size && slices.ContainsFunc(kind.victims, s.mayTake)
				})
				if i < 0 {
					continue
				}
				if own[i].frees[short.limit].IsZero() {
					break
				}
				if s.borrows(none, own[i], short.limit) {
					namespaces[ns] = struct{}{}
					if needed = min(needed, short.amount.ShareOf(own[i].frees[short.limit])) - 1; needed <= 0 {
						break
					}
				}
			}
		}
	}
	for _, ns := range slices.SortedFunc(maps.Keys(namespaces), compareNamespaces) {
		kinds = append(kinds, s.victimsOf(ns)...)
	}
	return kinds
}
