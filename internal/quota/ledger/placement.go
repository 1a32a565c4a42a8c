package ledger

import (
	"cmp"
	"maps"
	"slices"
)

// A Placement says whether waiting pods could be scheduled. It is used for one plan, and must not call the ledger.
type Placement interface {
	// Unplaced counts the pods of the last workload that would find no node, if the gone pods left theirs and the workloads
	// were scheduled in order.
	Unplaced(workloads []Workload, gone []ID) int
	// UsefulNode returns the node of a running pod if a pod of the workload could run there, and otherwise nothing.
	UsefulNode(pod ID, w Workload) string
}

// mostNodesTried bounds the search for the nodes to clear, beyond one for each pod.
const mostNodesTried = 32

// mostVictimsSpared is up to how many victims each is tried again, to see whether it can stay. That costs their square.
const mostVictimsSpared = 256

// placeable returns victims after whose eviction a workload can be scheduled: the given ones if they will do, or else some
// that share their nodes.
func (s *search) placeable(taker Workload, cheapest []*victim) ([]*victim, Blocked) {
	if s.canPlace(taker, cheapest) {
		return cheapest, ""
	}
	if forNodes, found := s.clearNodes(taker); found {
		if victims := s.cheapest(forNodes); victims != nil {
			return victims, ""
		}
	}
	s.retryWhenOlder()
	s.withYoung = true
	if _, found := s.clearNodes(taker); found {
		return nil, ByMinimumRun
	}
	return nil, ByNodes
}

// canPlace reports whether a workload could be scheduled once some victims have gone.
func (s *search) canPlace(taker Workload, victims []*victim) bool {
	newPlacement := s.ledger.reclaim.newPlacement
	if s.placement == nil && newPlacement != nil {
		s.placement = newPlacement()
	}
	return s.placement == nil || s.unplaced(taker, victims) == 0
}

func (s *search) unplaced(taker Workload, victims []*victim) int {
	gone := slices.Clone(s.gone)
	for _, v := range victims {
		for _, e := range v.entries {
			gone = append(gone, e.id)
		}
	}
	s.cost += (cheapPlan+len(gone))/10 + len(s.covered)
	return s.placement.Unplaced(append(slices.Clip(s.covered), taker), gone)
}

// clearNodes takes the victims off one node after another, as long as that places more of a workload's pods.
func (s *search) clearNodes(taker Workload) (victims []*victim, found bool) {
	unplaced, tries := s.unplaced(taker, nil), mostNodesTried
	for _, onNode := range s.victimsByNode(taker) {
		if unplaced == 0 || tries == 0 {
			break
		}
		sel := s.selectionOf(victims)
		for _, v := range onNode {
			if !sel.has(v) && slices.ContainsFunc(s.shortages, func(short shortage) bool {
				return !v.kind.frees[short.limit].IsZero() && s.borrows(sel, v.kind, short.limit)
			}) {
				s.add(sel, v)
			}
		}
		now := s.unplaced(taker, sel.victims)
		if now >= unplaced {
			tries--
			continue
		}
		for i := len(sel.victims) - 1; i >= len(victims) && i < mostVictimsSpared; i-- {
			if fewer := slices.Delete(slices.Clone(sel.victims), i, i+1); s.unplaced(taker, fewer) == now {
				sel.victims = fewer
			}
		}
		victims, unplaced = sel.victims, now
	}
	return victims, unplaced == 0
}

// victimsByNode returns the victims on each node that could take a pod of a workload, the cheapest first. The nodes on
// which they free most come first, and among those the cheapest.
func (s *search) victimsByNode(taker Workload) [][]*victim {
	byNode := map[string][]*victim{}
	for _, kind := range s.kinds {
		for _, v := range kind.victims {
			for _, e := range v.entries {
				if node := s.placement.UsefulNode(e.id, taker); node != "" && s.mayTake(v) && !slices.Contains(byNode[node], v) {
					byNode[node] = append(byNode[node], v)
				}
			}
		}
	}
	type rated struct {
		victims    []*victim
		gain, cost float64
	}
	var nodes []rated
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		victims := byNode[name]
		slices.SortStableFunc(victims, func(a, b *victim) int { return cmp.Compare(s.costOf(a), s.costOf(b)) })
		sel := s.selectionOf(victims)
		gain, _ := s.gain(s.selectionOf(nil), &victimKind{ns: victims[0].kind.ns, frees: sel.frees})
		nodes = append(nodes, rated{victims, gain, sel.cost})
	}
	slices.SortStableFunc(nodes, func(a, b rated) int { return cmp.Or(cmp.Compare(b.gain, a.gain), cmp.Compare(a.cost, b.cost)) })
	sorted := make([][]*victim, len(nodes))
	for i, node := range nodes {
		sorted[i] = node.victims
	}
	return sorted
}
