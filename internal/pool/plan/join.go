package plan

import (
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

// join records each machine before it joins, so that it can be found and removed however far it got.
// keepalived starts after the join, or a master could take the virtual IP with nothing behind it.
func (p *planner) join(joiners []*machine) {
	var workers []Step
	for _, m := range joiners {
		var steps []Step
		if _, recorded := p.cluster.Records[m.Name]; !recorded || p.hasMoved(m) {
			steps = append(steps, m.step(RecordJoining, "record that it joins"))
		}
		if !m.Master() {
			workers = append(append(workers, steps...), m.step(Join, "join as a worker"), record(m))
			continue
		}
		steps = append(steps, m.step(Join, "join the control plane and etcd"))
		if p.Pool.RunsKeepalived(m.Node) {
			steps = append(steps, configure(m, render.Keepalived))
		}
		p.stage(append(steps, record(m))...)
	}
	p.stage(workers...)
}

// clear removes what is left of a machine that was wiped, damaged or cut off, so that it can join.
// A member goes before its data, since its vote may be needed to remove it.
func (p *planner) clear(joiners []*machine, etcd *etcd) {
	// Those that are down go first, as they only count against the quorum.
	up := func(m *machine) bool { return p.cluster.Votes(m.host) }
	for _, m := range slices.Concat(only(joiners, func(m *machine) bool { return !up(m) }), only(joiners, up)) {
		for _, step := range etcd.remove(m) {
			p.stage(step.harming(p.displaces(m)))
		}
	}
	var steps []Step
	for _, m := range joiners {
		if m.host.In(facts.Joined) && m.host.EtcdData && !p.knowsItself() && p.Restoring == "" {
			p.refuse(m.Name, "it has etcd data, but is not in the cluster that %[1]s serves, which has no record of this pool. If %[1]s has lost its data, take it out with berth pool reset %[1]s", p.cluster.Via)
		}
		if was := p.cluster.Records[m.Name].Spec; p.displaces(m) != "" && p.cluster.Nodes[m.Name].Ready {
			p.refuse(m.Name, "it is a new host at %s, and the machine of this name still runs at %s. To replace that one, give the new one another name", m.Address, was.Address)
		} else if p.displaces(m) != "" {
			p.warn(m.Name, "it takes the place of the host at %s, which is not erased. Wipe that before it comes back", was.Address)
		}
		if m.host.Membership != nil {
			steps = append(steps, reset(m))
		}
		if _, registered := p.cluster.Nodes[m.Name]; registered {
			if _, recorded := p.cluster.Records[m.Name]; !recorded && m.host.Membership == nil {
				p.refuse(m.Name, "the cluster has a Node of this name that is no machine of the pool; delete that Node, or choose another name")
			}
			if was := p.cluster.Records[m.Name].Spec; p.Restoring != "" && was.Has(berth.RoleMaster) == m.Master() {
				steps = append(steps, m.step(MarkNodeNotReady, "keep its Node for it to take over"))
			} else {
				steps = append(steps, m.step(DeleteNode, "delete its old Node").harming(p.displaces(m)))
			}
		}
	}
	p.stage(steps...)
}

// hasMoved reports whether a machine's name was another host's.
func (p *planner) hasMoved(m *machine) bool {
	record, recorded := p.cluster.Records[m.Name]
	return recorded && record.Spec.Address != m.Address
}

// displaces is the harm of taking another host's place. A restore has consent to that.
func (p *planner) displaces(m *machine) Harm {
	if p.hasMoved(m) && p.Restoring == "" {
		return Removes
	}
	return ""
}

// reset asks again about a reset that was cut off, as this may be the last copy of the cluster's data.
func (p *planner) reset(machines []*machine) {
	var steps []Step
	for _, m := range machines {
		if m.host.In(facts.Leaving) && m.host.EtcdData {
			steps = append(steps, erase(m))
		} else {
			steps = append(steps, reset(m))
		}
	}
	p.stage(steps...)
}

// reset needs consent only where the host had joined, and so may have pods. It keeps the data of a
// member that had, which may hold what the cluster has lost.
func reset(m *machine) Step {
	step := m.step(Reset, "erase what it left while %s", m.host.Membership.State)
	if m.host.In(facts.Joined) {
		step = m.step(Reset, "erase its Kubernetes files, which no longer fit the cluster").harming(Rebuilds)
	}
	step.Aside = m.host.EtcdData && (m.host.In(facts.Joined) || m.host.In(facts.Leaving))
	if step.Aside {
		step.Title = "set its etcd data aside, and " + step.Title
	}
	return step
}
