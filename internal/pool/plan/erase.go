package plan

import (
	"maps"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Erase plans taking the named machines' hosts back to before they joined or, without names, those of
// the whole file. With noBackup it asks nothing of the cluster, so it works on one that is broken.
func Erase(pool *berth.Pool, seen *facts.Pool, named []string, noBackup bool) *Plan {
	p := newPlanner(pool, supply.Offer{}, seen)
	for _, name := range named {
		if p.Nodes[name] == nil {
			p.refuse("", "the pool has no machine %q; it has %v", name, slices.Sorted(maps.Keys(p.Nodes)))
		}
	}
	p.Final = true
	var erased, unjoined []*machine
	for _, m := range slices.Concat(p.machines, p.absent, p.departed) {
		switch has, departed := m.host.Membership, slices.Contains(p.departed, m); {
		case len(named) > 0 && !slices.Contains(named, m.Name):
		case len(named) == 0 && departed:
			p.warn(m.Name, "it is in the cluster but not in the file, and is not erased")
		case !m.reachable():
			p.leaveOut([]*machine{m})
		case departed && !p.isItself(m):
		case has == nil:
			if !m.host.HasKubernetes() {
				unjoined = append(unjoined, m)
			}
		case p.checkOwn(m, len(named) > 0):
			erased = append(erased, m)
		}
	}
	p.checkOneCluster()
	if len(named) > 0 && len(p.Problems) == 0 {
		p.checkSilencing(erased)
	}
	if !noBackup && len(p.Problems) == 0 {
		p.backUpLastMember(erased)
	}
	// All are marked first, so that no apply takes those that are left for a cluster.
	var marks, erasures []Step
	for _, m := range erased {
		if m.host.In(facts.Joined) {
			marks = append(marks, m.step(MarkLeaving, "mark it as leaving the cluster at %s", m.host.Membership.Endpoint))
		}
		erasures = append(erasures, p.eraseForGood(m))
	}
	cleanings := slices.DeleteFunc(each(unjoined, p.cleanUp), func(step Step) bool { return step.Title == "" })
	p.stage(marks...)
	p.stage(append(erasures, cleanings...)...)
	return p.done()
}

// backUpLastMember plans a backup if no master that stays has the cluster's data.
func (p *planner) backUpLastMember(erased []*machine) {
	holders := only(p.machines, func(m *machine) bool { return m.host.In(facts.Joined) && m.host.EtcdData })
	stays := func(m *machine) bool { return !slices.Contains(erased, m) }
	// Once a restore has started its first master, the data is that of a backup.
	restored := func(m *machine) bool { return m.host.Restoring != "" }
	if len(holders) == 0 || slices.ContainsFunc(holders, stays) || slices.ContainsFunc(holders, restored) {
		return
	}
	if !p.backUpFromBest() {
		p.refuse("", "this erases the last copy of the cluster's data, and no etcd member answers for a backup. berth pool apply starts stopped control-plane nodes; to erase without a backup, add --no-backup")
	}
}

// erase removes a host's part in the cluster, and leaves it ready to join again.
func erase(m *machine) Step {
	if m.host.Membership.Master {
		return m.step(Reset, "erase its Kubernetes files and etcd data").harming(Removes)
	}
	return m.step(Reset, "erase its Kubernetes files").harming(Removes)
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
		p.refuse("", "that would cost etcd its quorum, leaving %d of %d members. Remove machines by taking them out of the file, or erase the whole pool with --all", left, voters)
	}
}
