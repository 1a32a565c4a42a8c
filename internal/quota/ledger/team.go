package ledger

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
)

// A TeamID names a namespace, or a cluster quota that is nested in another.
type TeamID struct{ Namespace, ClusterQuota string }

// Compare puts the IDs of teams in a fixed order.
func (id TeamID) Compare(other TeamID) int {
	return cmp.Or(cmp.Compare(id.Namespace, other.Namespace), cmp.Compare(id.ClusterQuota, other.ClusterQuota))
}

// A team takes turns with the others that have its parent. There is one order for all quotas, since a pod can be under
// several, so the teams are one tree:
//
//   - A namespace under a fair cluster quota is a team.
//   - So is a fair cluster quota inside a wider one, unless it overlaps another without nesting. Its teams are its children.
//   - The namespaces under a cluster quota that is not fair are one team with no children, since their work must be in order
//     of priority and age.
type team struct {
	id     TeamID
	parent *team
	depth  int
	weight float64
	// outer has the cluster quotas that it is under together with other teams.
	outer []*quotaState

	rank rank
	// children is sorted by rank.
	children []*team
	// classes counts those that are queued with it or one of its children, and oldest is the age of the oldest that it has had.
	classes int
	oldest  age
	// waiting is its element in turns.waiting, while it has classes.
	waiting *list.Element
	// ranked is the time of its rank. stale is set while it is in turns.stale.
	ranked int64
	stale  bool
}

func (l *Ledger) newTeam(id TeamID, parent *team) *team {
	t := &team{id: id, parent: parent, depth: parent.depth + 1, oldest: noAge}
	l.turns.serial++
	t.rank = rank{oldest: noAge, team: id, serial: l.turns.serial}
	parent.addChild(t)
	return t
}

// formTeamsOfQuotas gives each cluster quota the team that it is or, failing that, that it lies in.
func (l *Ledger) formTeamsOfQuotas() {
	quotas := slices.DeleteFunc(slices.Collect(maps.Values(l.clusterQuotas)), func(q *quotaState) bool { return len(q.members) == 0 })
	slices.SortFunc(quotas, func(a, b *quotaState) int { return compareWidth(b, a) })
	before, teams := l.turns.ofQuotas, make(map[*quotaState]*team, len(quotas))
	l.turns.ofQuotas = map[TeamID]*team{}
	for _, q := range quotas {
		if _, done := teams[q]; done {
			continue
		}
		same := q.sameTeam()
		t := l.teamOfQuotas(same, teams, before)
		for _, member := range same {
			teams[member] = t
		}
	}
	for q, t := range teams {
		if q.team != t {
			q.team = t
			for ns := range q.members {
				l.regroup[ns] = struct{}{}
			}
		}
	}
	for id, t := range before {
		if l.turns.ofQuotas[id] != t {
			t.parent.removeChild(t)
		}
	}
}

// sameTeam returns the cluster quotas that cannot be in different teams: those with the same namespaces or, if one of them
// is not fair, all such quotas that are joined to it by their namespaces.
func (q *quotaState) sameTeam() []*quotaState {
	same := []*quotaState{q}
	for i := 0; i < len(same); i++ {
		for other := range same[i].shared {
			joined := same[i].Order != Fair && other.Order != Fair || other.within(same[i]) && same[i].within(other)
			if joined && !slices.Contains(same, other) {
				same = append(same, other)
			}
		}
	}
	slices.SortFunc(same, func(a, b *quotaState) int { return compareWidth(b, a) })
	return same
}

// teamOfQuotas returns the team for the result of sameTeam, given those of the wider quotas. That is the root if they are
// no team and lie in none.
func (l *Ledger) teamOfQuotas(same []*quotaState, wider map[*quotaState]*team, before map[TeamID]*team) *team {
	var (
		parent = &l.turns.root
		outer  []*quotaState
		fair   = !slices.ContainsFunc(same, func(q *quotaState) bool { return q.Order != Fair })
		nested = true
	)
	for _, q := range same {
		for other := range q.shared {
			if slices.ContainsFunc(same, other.within) || slices.Contains(outer, other) {
				continue
			}
			outer = append(outer, other)
			if slices.ContainsFunc(same, func(q *quotaState) bool { return !q.within(other) }) {
				nested = false
			} else if t := wider[other]; t != nil && t.depth > parent.depth {
				parent = t
			}
		}
	}
	if len(outer) == 0 || fair && (!nested || slices.ContainsFunc(outer, func(q *quotaState) bool { return q.Order != Fair })) {
		return parent
	}
	id := TeamID{ClusterQuota: slices.MinFunc(same, compareQuotas).ID.Name}
	t := before[id]
	if t == nil || t.parent != parent {
		t = l.newTeam(id, parent)
	}
	l.turns.ofQuotas[id] = t
	l.describeTeam(t, outer, same)
	return t
}

// describeTeam gives a team the lowest weight that its own quotas set.
func (l *Ledger) describeTeam(t *team, outer, own []*quotaState) {
	weight := 0.0
	for _, q := range own {
		if q.Weight > 0 && (weight == 0 || q.Weight < weight) {
			weight = q.Weight
		}
	}
	t.outer, t.weight = outer, cmp.Or(weight, 1)
	l.outdateRank(t)
}

// assignTeam puts a namespace into the team that follows from its quotas.
func (l *Ledger) assignTeam(ns *namespace) {
	var (
		own, outer []*quotaState
		parent     = &l.turns.root
		fair       = true
	)
	for _, q := range ns.quotas {
		switch {
		case !q.ID.IsCluster():
			own = append(own, q)
		case q.Order != Fair:
			parent, fair = q.team, false
		default:
			outer = append(outer, q)
			if fair && q.team.depth > parent.depth {
				parent = q.team
			}
		}
	}
	t, id := parent, TeamID{Namespace: ns.name}
	if fair && len(outer) > 0 {
		if t = ns.team; t == nil || t.id != id || t.parent != parent {
			t = l.newTeam(id, parent)
		}
		l.describeTeam(t, outer, own)
	}
	if t == &l.turns.root {
		t = nil
	}
	if old := ns.team; t != old {
		l.relinkClasses(slices.Collect(maps.Values(ns.classes)), func() { ns.team = t })
		if old != nil && old.id == id {
			old.parent.removeChild(old)
		}
	}
	l.useChanged(ns)
}
