package gang

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// adopt has the ledger finish the releases that an earlier leader has begun.
func (t *Tracker) adopt(tx *engine.Tx) {
	var (
		gangs []*Gang
		begun []ledger.BegunGang
	)
	terminating, changed := t.terminatingMembers(tx), map[*Gang]uint64{}
	for _, namespace := range slices.Sorted(maps.Keys(t.gangs)) {
		for _, g := range sorted(t.gangs[namespace]) {
			if revision, hasBegun := g.lastReleasedChange(tx); hasBegun {
				gangs, changed[g] = append(gangs, g), revision
			}
		}
	}
	// The longer a gang's released members have not changed, the likelier it is that its room has gone to others.
	slices.SortStableFunc(gangs, func(a, b *Gang) int { return cmp.Compare(changed[b], changed[a]) })
	recent := recentGangs(gangs)
	for _, g := range gangs {
		begun = append(begun, ledger.BegunGang{Namespace: g.namespace, Name: g.name, Terminating: terminating[g], Recent: recent[g]})
	}
	tx.Ledger.AdoptGangs(begun)
	for _, g := range gangs {
		t.Requeuer.adopt(tx, g)
	}
}

// lastReleasedChange returns the highest revision among the released members, if there are any. A release in flight is the
// latest. But a gang that has nothing else comes last, with zero, since it can still wait whole if that write fails.
func (g *Gang) lastReleasedChange(tx *engine.Tx) (revision uint64, found bool) {
	for p, m := range g.members {
		switch {
		case m.state == released || m.state == bound:
			revision, found = max(revision, p.Object.Version.Revision), true
		case m.state == waiting && len(tx.Writes.Of(p.Object.ID)) > 0:
			if g.count(released, bound) == 0 {
				return 0, true
			}
			return math.MaxUint64, true
		}
	}
	return revision, found
}

// recentGangs returns those for which ledger.BegunGang.Recent holds, given the order in which they are adopted.
func recentGangs(gangs []*Gang) map[*Gang]bool {
	recent := map[*Gang]bool{}
	// rivalsUntil is when the last released member was created among the later gangs that have waiting ones.
	var rivalsUntil int64
	for _, g := range slices.Backward(gangs) {
		first, lastReleased := int64(math.MaxInt64), int64(0)
		for p, m := range g.members {
			if first = min(first, p.Object.Created); m.state != waiting {
				lastReleased = max(lastReleased, p.Object.Created)
			}
		}
		recent[g] = first > rivalsUntil && time.Since(time.Unix(first, 0)) < g.timeout
		if g.count(waiting) > 0 {
			rivalsUntil = max(rivalsUntil, lastReleased)
		}
	}
	return recent
}

// terminatingMembers returns the pods that are no longer members of their gangs, but still hold room.
func (t *Tracker) terminatingMembers(tx *engine.Tx) map[*Gang][]ledger.FormerMember {
	pods := map[*Gang][]ledger.FormerMember{}
	for p := range tx.Pods.All() {
		if member := price.Detail[framework.Member](p.Record); member != nil && p.Ended() && !p.Finished && !p.Object.Waiting {
			name, object := t.Objects.gangOf(p.Record, member)
			if g := t.gangs[p.Namespace][name]; g != nil {
				pods[g] = append(pods[g], ledger.FormerMember{ID: p.Object.ID, Role: t.Objects.roleIn(object, member.Role)})
			}
		}
	}
	for _, members := range pods {
		slices.SortFunc(members, func(a, b ledger.FormerMember) int { return cmp.Compare(a.ID.Name, b.ID.Name) })
	}
	return pods
}
