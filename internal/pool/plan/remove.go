package plan

import (
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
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
	if node.Ready && !m.reachable() && !m.host.Silent {
		p.refuse(m.Name, "it still runs, and would go on running unless its host is erased: %s. If that cannot be mended, shut it down, and apply once its Node is not ready", m.host.Unreachable)
	}
	// Without a kubelet, evicted pods never end. They are collected once the Node is gone.
	if node.Ready && p.isItself(m) && m.host.Intact() && m.host.Runs(facts.Kubelet) {
		steps = append(steps, m.step(Drain, "drain it").harming(Removes))
	} else if node.Ready && !m.reachable() {
		steps = append(steps, m.step(Drain, "drain it, for as long as its Node is ready").harming(Removes))
	}
	if p.isItself(m) && m.Master() && m.host.Digests[render.KeepalivedConfig] != "" && p.Pool.Spec.VirtualIP != nil {
		steps = append(steps, m.step(StopKeepalived, "stop keepalived"))
	}
	for _, step := range etcd.remove(m) {
		steps = append(steps, step.harming(Removes))
	}
	if p.isItself(m) {
		steps = append(steps, p.eraseForGood(m))
	} else if !m.reachable() {
		danger := ""
		if m.Master() && p.Pool.Spec.VirtualIP != nil && p.Pool.Spec.Keepalived.Unicast {
			danger = ", or it will claim the virtual IP too"
		}
		p.warn(m.Name, "its host is not erased: %s. Wipe it before it comes back%s", m.host.Unreachable, danger)
	}
	if registered {
		steps = append(steps, m.step(DeleteNode, "delete its Node").harming(Removes))
	}
	p.stage(append(steps, m.step(Forget, "delete its record").harming(Removes))...)
}
