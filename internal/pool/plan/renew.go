package plan

import (
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Renew plans new certificates for every master, and for each kubelet that has failed to renew its own.
// It needs no API server until it confirms the result.
func Renew(pool *berth.Pool, seen *facts.Pool) *Plan {
	p := newPlanner(pool, supply.Offer{}, seen)
	p.Final = true
	p.checkRestored()
	if len(p.Problems) > 0 {
		return p.done()
	}
	p.settle()
	p.checkOneCluster()
	p.leaveOut(p.absent)
	masters := p.joinedMasters()
	if len(masters) == 0 {
		p.refuse("", "no control-plane node that can be reached is in this pool's cluster, so there is nothing to sign with; see berth pool status")
		return p.done()
	}
	for _, m := range masters {
		if m.host.Forced {
			p.warn(m.Name, "a recovery was cut off there; afterwards, run berth pool recover again")
		}
		if ca, due := m.host.First(func(c facts.Certificate) bool { return c.CA && c.Due(seen.Now) }); due && ca.Expires.Before(seen.Now) {
			p.refuse(m.Name, "%s", describe(ca, seen.Now))
		} else if due {
			p.warn(m.Name, "%s", describe(ca, seen.Now))
		}
	}

	p.stage(each(masters, func(m *machine) Step { return m.step(RenewMaster, "renew its certificates with kubeadm") })...)
	var kubelets []Step
	for _, m := range only(p.machines, func(m *machine) bool { return m.joinedIntact() && p.checkPool(m) }) {
		if _, due := m.host.First(func(c facts.Certificate) bool { return c.Name == facts.KubeletCertificate && c.Due(seen.Now) }); due {
			step := m.step(RenewKubelet, "give its kubelet a new certificate, and restart that")
			step.Signer = masters[0].Name
			kubelets = append(kubelets, step)
		} else if m.Master() && m.host.Stopped() {
			kubelets = append(kubelets, start(m))
		}
	}
	p.stage(kubelets...)

	// Those that are down lose nothing by restarting together, and may need each other for a quorum.
	serves := func(m *machine) bool { return m.host.Serves() }
	down := only(masters, not(serves))
	p.stage(each(down, restart)...)
	voters := p.voters(masters)
	if seen.Cluster == nil && len(masters) < facts.Majority(voters) {
		p.warn("", "what is served cannot be confirmed, since etcd needs %d of its %d members. Bring another back and renew again or, if they are lost, run berth pool recover", facts.Majority(voters), voters)
	} else {
		p.stage(each(down, confirm)...)
	}
	if seen.Cluster != nil && len(masters) <= facts.Majority(voters) {
		p.warn("", "etcd has no member to spare, so the API pauses while each control-plane node restarts")
	}
	for _, m := range p.holderLast(only(masters, serves)) {
		p.stage(append(p.handOver(m), restart(m), confirm(m))...)
	}
	return p.done()
}

func restart(m *machine) Step { return m.step(Restart, "restart its control plane") }

func confirm(m *machine) Step {
	return m.step(Confirm, "wait until it serves, and confirm its certificates' dates")
}

// voters is etcd's own count or, while no member answers, the file's.
func (p *planner) voters(masters []*machine) int {
	if counted := votersSeenBy(masters); counted > 0 {
		return counted
	}
	return len(p.listedMasters())
}
