package plan

import (
	"maps"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Erase plans taking the named machines' hosts back to before they joined or, without names, those of
// the whole file. It asks nothing of the cluster, so it works on one that is broken.
func Erase(pool *berth.Pool, seen *facts.Pool, named []string) *Plan {
	p := newPlanner(pool, supply.Offer{}, seen)
	for _, name := range named {
		if p.Nodes[name] == nil {
			p.refuse("", "the pool has no machine %q; it has %v", name, slices.Sorted(maps.Keys(p.Nodes)))
		}
	}
	p.Final = true
	var erased, marked []*machine
	for _, m := range slices.Concat(p.machines, p.absent, p.departed) {
		switch has, departed := m.host.Membership, slices.Contains(p.departed, m); {
		case len(named) > 0 && !slices.Contains(named, m.Name):
		case len(named) == 0 && departed:
			p.warn(m.Name, "it is in the cluster but not in the file, and is not erased")
		case !m.reachable():
			p.leaveOut([]*machine{m})
		case has == nil && m.host.Restoring != "" && !departed:
			marked = append(marked, m)
		case has == nil || departed && !p.isItself(m):
		case has.Pool != pool.Name:
			p.refuse(m.Name, "it is in the pool %q, at %s", has.Pool, has.Endpoint)
		default:
			erased = append(erased, m)
		}
	}
	if len(named) > 0 {
		p.checkSilencing(erased)
	} else {
		p.checkOneCluster()
	}
	if len(p.Problems) > 0 {
		return p.Plan
	}
	// All are marked first, so that no apply takes those that are left for a cluster.
	var marks, erasures []Step
	for _, m := range erased {
		if m.host.In(facts.Joined) {
			marks = append(marks, m.step(MarkLeaving, "mark it as leaving the cluster at %s", m.host.Membership.Endpoint))
		}
		erasures = append(erasures, erase(m))
	}
	p.stage(marks...)
	p.stage(append(erasures, each(marked, func(m *machine) Step { return m.step(Conclude, "give up its restore") })...)...)
	return p.Plan
}

// checkSilencing refuses to erase members that the cluster needs. Where etcd's own list cannot be had,
// or is that of a master which has lost its data, it counts the masters that still have theirs.
func (p *planner) checkSilencing(erased []*machine) {
	stays := func(name string) bool {
		return !slices.ContainsFunc(erased, func(m *machine) bool { return m.Name == name })
	}
	able := only(p.machines, hasMemberData)
	left := len(only(able, func(m *machine) bool { return stays(m.Name) }))
	voters := max(votersSeenBy(able), len(p.listedMasters()))
	loses := left < len(able)
	if p.knowsItself() {
		e := p.newEtcd()
		loses, left, voters = false, 0, facts.Voters(p.cluster.Members)
		for _, s := range e.seats {
			if s.up && stays(s.machine) {
				left++
			}
			loses = loses || !stays(s.machine)
		}
	}
	if loses && left < facts.Majority(voters) {
		p.refuse("", "that would cost etcd its quorum, leaving %d of %d members. Remove machines by taking them out of the file, or name none to erase the whole pool", left, voters)
	}
}
