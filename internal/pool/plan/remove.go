package plan

import (
	"maps"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// isItself reports whether the host of a departed machine can be reached, and has not become another.
func (p *planner) isItself(m *machine) bool {
	has, via := m.host.Membership, p.seen.Hosts[p.cluster.Via]
	return has != nil && has.Pool == p.Pool.Name && has.Machine == m.Name && (m.host.CA == "" || m.host.CA == via.CA)
}

// isAlive reports whether a departed machine still does its part.
func (p *planner) isAlive(m *machine) bool {
	if _, inEtcd := p.member(m); inEtcd {
		return p.isItself(m) && p.cluster.Votes(m.host)
	}
	return p.cluster.Nodes[m.Name].Ready && (!m.reachable() || p.isItself(m))
}

// remove takes a machine out. Its record goes last, as that is how the next apply would know of it.
func (p *planner) remove(m *machine, etcd *etcd) {
	var steps []Step
	node, registered := p.cluster.Nodes[m.Name]
	// Without a kubelet, evicted pods never end. They are collected once the Node is gone.
	if node.Ready && p.isItself(m) && m.host.Intact() && m.host.Runs(facts.Kubelet) {
		steps = append(steps, m.step(Drain, "drain it").destroying(true))
	} else if node.Ready && !m.reachable() {
		steps = append(steps, m.step(Drain, "drain it, for as long as its Node is ready").destroying(true))
	}
	if p.isItself(m) && m.Master() && m.host.Digests[render.KeepalivedConfig] != "" && p.Pool.Spec.VirtualIP != nil {
		steps = append(steps, m.step(Yield, "stop keepalived"))
	}
	for _, step := range etcd.remove(m) {
		steps = append(steps, step.destroying(true))
	}
	if p.isItself(m) {
		steps = append(steps, erase(m))
	} else if !m.reachable() {
		p.warn(m.Name, "its host is not erased: %s. Wipe it before it comes back", m.host.Unreachable)
	}
	if registered {
		steps = append(steps, m.step(DeleteNode, "delete its Node").destroying(true))
	}
	p.stage(append(steps, m.step(Forget, "delete its record").destroying(true))...)
}

func erase(m *machine) Step {
	if m.host.Membership.Master {
		return m.step(Reset, "erase its Kubernetes files and etcd data").destroying(true)
	}
	return m.step(Reset, "erase its Kubernetes files").destroying(true)
}

// Erase plans taking the named machines' hosts back to before they joined or, without names, the whole
// pool's. It asks nothing of the cluster, so it works on one that is broken.
func Erase(pool *berth.Pool, seen *facts.Pool, named []string) *Plan {
	p := newPlanner(pool, supply.Offer{}, seen)
	for _, name := range named {
		if p.Nodes[name] == nil {
			p.refuse("", "the pool has no machine %q; it has %v", name, slices.Sorted(maps.Keys(p.Nodes)))
		}
	}
	var marks, erasures []Step
	var erased []*machine
	for _, m := range slices.Concat(p.machines, p.absent, p.departed) {
		switch has := m.host.Membership; {
		case len(named) > 0 && !slices.Contains(named, m.Name):
		case !m.reachable():
			p.warn(m.Name, "it is left out: %s", m.host.Unreachable)
			p.Absent = append(p.Absent, m.Name)
		case has == nil || slices.Contains(p.departed, m) && !p.isItself(m):
		case has.Pool != pool.Name:
			p.refuse(m.Name, "it is in the pool %q, at %s", has.Pool, has.Endpoint)
		default:
			// All are marked first, so that no apply takes those that are left for a cluster.
			marks, erasures = append(marks, m.step(MarkLeaving, "mark it as leaving the cluster at %s", has.Endpoint)), append(erasures, erase(m))
			erased = append(erased, m)
		}
	}
	if len(named) > 0 {
		p.checkSilencing(erased)
	}
	if len(p.Problems) == 0 {
		p.stage(marks...)
		p.stage(erasures...)
	}
	return p.Plan
}

// checkSilencing refuses to stop members that a working cluster needs. One that serves a cluster with
// no record of the pool, beside masters that have their data, has lost its own.
func (p *planner) checkSilencing(machines []*machine) {
	_, knowsItself := p.cluster.Records[p.cluster.Via]
	if p.seen.Cluster == nil || !knowsItself {
		return
	}
	e := p.newEtcd()
	for i, s := range e.seats {
		e.seats[i].up = s.up && !slices.ContainsFunc(machines, func(m *machine) bool { return m.Name == s.machine })
	}
	if voters, down := e.census(); voters-len(down) < majority(voters) {
		p.refuse("", "that would cost etcd its quorum, leaving %d of %d members. Remove machines by taking them out of the file, or name none to erase the whole pool", voters-len(down), voters)
	}
}
