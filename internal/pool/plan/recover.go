package plan

import (
	"maps"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Recover plans a quorum of one surviving master, which from names or else is the one that has got furthest.
//
// It has etcd drop the other members, where a restored snapshot would make a new cluster: so one that
// comes back is told that it was removed, and stops, in place of forming a second cluster with its like.
func Recover(pool *berth.Pool, seen *facts.Pool, from string) *Plan {
	p := newPlanner(pool, supply.Offer{}, seen)
	p.checkRestored()
	if len(p.Problems) > 0 {
		return p.done()
	}
	p.checkOneCluster()
	able := p.joinedMasters()
	begun := only(able, func(m *machine) bool { return m.host.Recovering })
	switch {
	case len(begun) > 0 && from != "" && from != begun[0].Name:
		p.refuse("", "a recovery from %s was cut off, and must be finished; leave out --from", begun[0].Name)
	case len(begun) > 0 && seen.Cluster == nil:
		p.force(begun[0])
	case len(begun) > 0:
		p.finishRecovery(begun[0])
	case seen.Cluster != nil:
	default:
		if survivor := p.chooseSurvivor(able, from); survivor != nil {
			p.force(survivor)
		}
	}
	return p.done()
}

// checkRecovered keeps other work off a cluster whose etcd may still drop its members at each start.
func (p *planner) checkRecovered() {
	for _, m := range p.machines {
		if m.host.Recovering && m.joinedIntact() {
			p.refuse(m.Name, "a recovery was cut off there; run berth pool recover again")
		}
	}
}

func (p *planner) chooseSurvivor(able []*machine, from string) *machine {
	// A first master that has lost its data starts again as a cluster of one.
	if votersSeenBy(able) > 1 || from != "" {
		able = only(able, func(m *machine) bool { return m.Name == from || !m.answers() || len(m.host.Serving.Members) > 1 })
	}
	for _, m := range only(able, func(m *machine) bool { return m.host.Serving != nil && m.host.Serving.Quorum }) {
		p.refuse(m.Name, "its etcd has a quorum, so there is none to recover: %s", m.host.Serving.Trouble)
	}
	for _, m := range only(p.absent, func(m *machine) bool { return m.Master() && !m.host.Silent }) {
		p.refuse(m.Name, "it may well be running: %s. Mend that or, if it is lost, shut it down and remove it from the file", m.host.Unreachable)
	}
	named := only(able, func(m *machine) bool { return m.Name == from })
	switch silent := only(able, not((*machine).answers)); {
	case len(able) == 0:
		p.refuse("", "no control-plane node that can be reached has etcd data of this pool. If it had a cluster, run berth pool restore with a backup")
	case from != "" && len(named) == 0:
		p.refuse("", "--from is %q, and the control-plane nodes that can be reached with their data are: %s", from, names(able))
	case from != "":
		return named[0]
	case len(able) == 1:
		return able[0]
	case len(able) >= facts.Majority(p.voters(able)):
		p.refuse("", "%s have their data, and are enough for a quorum. berth pool apply starts them, and berth pool status says what ails them. If they cannot be mended, name the one to go on from with --from", names(able))
	case len(silent) > 0:
		p.refuse("", "of %s, which has the latest data is not known, since the etcd of %s does not answer; name the one to go on from with --from", names(able), names(silent))
	default:
		return furthest(able)
	}
	return nil
}

func (p *planner) force(m *machine) {
	if lapse := Lapse(m.host, p.seen.Now); lapse != "" {
		p.refuse(m.Name, "%s first", lapse)
	}
	var steps []Step
	if !m.host.Recovering {
		steps = append(steps, m.step(CopyData, "set a copy of its etcd data aside"))
	}
	if m.host.Stopped() {
		steps = append(steps, start(m))
	}
	p.stage(append(steps, m.step(ForceQuorum, "make it the only member of etcd").harming(Forces), restart(m), confirm(m))...)
}

// finishRecovery restarts the kubelets, which may have seen later revisions than the survivor had.
func (p *planner) finishRecovery(survivor *machine) {
	p.Final = true
	if survivor.host.Forced || slices.Contains(survivor.host.Pending, facts.PendingCertificates) {
		p.stage(restart(survivor), confirm(survivor))
	}
	var steps []Step
	for _, name := range slices.Sorted(maps.Keys(p.cluster.Records)) {
		m := &machine{p.Nodes[name], p.seen.Hosts[name]}
		_, inEtcd := p.member(m)
		switch runs := p.isItself(m) && m.joinedIntact(); {
		case m.Master() && !inEtcd && runs:
			p.warn(name, "it is no longer in etcd; berth pool apply sets its data aside and joins it again")
		case m.Master() && !inEtcd:
			p.warn(name, "it is no longer in etcd. Remove it from the file or bring it back, and run berth pool apply")
			steps = append(steps, m.step(MarkNodeNotReady, "mark its Node as not ready"))
		case runs:
			steps = append(steps, restartKubelet(m))
		case !m.reachable():
			p.warn(name, "restart its kubelet when it is back: %s", m.host.Unreachable)
		}
	}
	p.stage(steps...)
	p.stage(survivor.step(FinishRestore, "mark the recovery as finished"))
}
