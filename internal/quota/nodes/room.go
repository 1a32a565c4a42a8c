package nodes

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// room implements ledger.Nodes.
//
// Pods that are released and have no node yet will take some of the free room. Nobody knows where, so each is counted against
// every kind of node that it may go to, as its share of what that kind could take of such pods.
type room struct {
	kinds   *kinds
	devices *freeDevices
	// pending counts those pods, as far as they ask for something that a quota on nodes counts.
	pending map[pendingPods]int
}

// negligibleShare is ignored for pods without devices, or one small pod that is never scheduled would keep a large one from its node.
const negligibleShare = 0.05

type pendingPods struct {
	shape     string
	narrowing ledger.Narrowing
}

// Releasing implements ledger.Nodes.
func (r *room) Releasing(shape ledger.Shape, n ledger.Narrowing, delta int) {
	key := pendingPods{shape.ID, n}
	if r.pending[key] += delta; r.pending[key] == 0 {
		delete(r.pending, key)
	}
}

// roomFor returns how many pods of a shape some nodes could take, and whether that is known.
func (r *room) roomFor(id string, on func(kind ledger.NodeLabels) bool) (pods int, known bool) {
	s, known := r.kinds.shape(id), true
	for kind, counts := range s.counts {
		if on(kind) {
			pods, known = pods+counts.room, known && counts.uncounted == 0
		}
	}
	if !known {
		r.devices.want(s)
	}
	return pods, known
}

// load returns the share of the free room of some nodes that pods would take, together with the pending ones.
func (r *room) load(shapes []ledger.Shape, on func(kind ledger.NodeLabels) bool) (share float64, answer ledger.RoomAnswer) {
	allKnown := true
	for _, shape := range shapes {
		room, known := r.roomFor(shape.ID, on)
		if room < shape.Pods && known {
			return 0, ledger.RoomLacking
		}
		share, allKnown = share+float64(shape.Pods)/float64(room), allKnown && known
	}
	var pendingShare float64
	for _, pods := range slices.SortedFunc(maps.Keys(r.pending), comparePending) {
		other := r.kinds.shape(pods.shape)
		if !slices.ContainsFunc(shapes, func(own ledger.Shape) bool { return r.kinds.shape(own.ID).competesWith(other) }) {
			continue
		}
		room, known := r.roomFor(pods.shape, func(kind ledger.NodeLabels) bool { return on(kind) && pods.narrowing.Allows(kind) })
		if room > 0 {
			pendingShare += float64(r.pending[pods]) / float64(room)
		} else if !known {
			return 0, ledger.RoomUnknown
		}
	}
	if pendingShare > negligibleShare || slices.ContainsFunc(shapes, func(own ledger.Shape) bool { return len(r.kinds.shape(own.ID).scarce) > 0 }) {
		share += pendingShare
	}
	switch {
	case share <= 1+1e-9:
		return share, ledger.RoomFound
	case allKnown:
		return 0, ledger.RoomLacking
	}
	return 0, ledger.RoomUnknown
}

func comparePending(a, b pendingPods) int {
	return cmp.Or(cmp.Compare(a.shape, b.shape), cmp.Compare(a.narrowing.Avoids, b.narrowing.Avoids), cmp.Compare(a.narrowing.Requires, b.narrowing.Requires))
}

// FindRoom implements ledger.Nodes.
func (r *room) FindRoom(query ledger.RoomQuery) (ledger.Narrowing, ledger.RoomAnswer) {
	if query.OneKindOf != "" {
		if narrowing, answer := r.findOneKind(query); answer != ledger.RoomLacking {
			return narrowing, answer
		}
	}
	narrowing := ledger.Narrowing{Avoids: query.Avoids}
	_, answer := r.load(query.Shapes, narrowing.Allows)
	return narrowing, answer
}

// findOneKind chooses the kind that the pods fill most, so that the others stay for larger gangs.
func (r *room) findOneKind(query ledger.RoomQuery) (best ledger.Narrowing, answer ledger.RoomAnswer) {
	project := func(kind ledger.NodeLabels) ledger.NodeLabels {
		return ledger.NewNodeLabels(slices.DeleteFunc(kind.List(), func(own string) bool {
			return !slices.ContainsFunc(query.OneKindOf.List(), func(label string) bool { return keyOf(label) == keyOf(own) })
		})...)
	}
	choices := map[ledger.NodeLabels]struct{}{}
	for _, shape := range query.Shapes {
		for kind, counts := range r.kinds.shape(shape.ID).counts {
			if counts.suitable > 0 && !kind.Overlaps(query.Avoids) {
				choices[project(kind)] = struct{}{}
			}
		}
	}
	answer, bestScore := ledger.RoomLacking, 0.0
	if len(choices) < 2 {
		return best, answer // there is nothing to narrow
	}
	for _, choice := range slices.Sorted(maps.Keys(choices)) {
		score, own := r.load(query.Shapes, func(kind ledger.NodeLabels) bool { return project(kind) == choice })
		if choice.Overlaps(query.Preferred) {
			score++
		}
		switch {
		case own == ledger.RoomFound && score > bestScore:
			best, answer, bestScore = ledger.Narrowing{Avoids: query.OneKindOf.Without(choice), Requires: choice}, own, score
		case own == ledger.RoomUnknown && answer == ledger.RoomLacking:
			answer = own
		}
	}
	return best, answer
}
