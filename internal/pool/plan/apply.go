package plan

import (
	"slices"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Apply plans the work that makes the hosts into what a valid pool, with its defaults, describes.
func Apply(file *poolfile.File, offer supply.Offer, seen *facts.Pool, rollout Rollout) *Plan {
	p := newPlanner(file.Pool, offer, seen)
	p.Pool.File, p.rollout = file, rollout
	p.checkRestored()
	p.checkRecovered()
	if len(p.Problems) > 0 {
		return p.Plan
	}
	p.settle()
	p.preflight()
	p.checkCertificates()
	p.checkEncryption()
	p.checkSettings()
	p.reportUnfinishedReboot()
	if slices.ContainsFunc(p.machines, func(m *machine) bool { return m.host.Entered() }) {
		p.keep()
	} else {
		p.initCluster()
	}
	return p.done()
}

// keep plans for hosts that are in a cluster.
func (p *planner) keep() {
	if stopped := only(p.machines, p.isStoppedMaster); len(stopped) > 0 || p.seen.Cluster == nil {
		p.revive(stopped)
	} else if p.Restoring != "" {
		p.adopt()
	} else {
		p.grow()
	}
}

// initCluster plans a new cluster. No host is in one: each is new, or was cut off while founding or leaving.
func (p *planner) initCluster() {
	if p.seen.EndpointAnswers {
		p.refuse("", "a cluster already answers at %s, and no machine of this file is in it. If it is this pool's, keep one of its control-plane nodes in the file until the new ones have joined", p.Pool.Endpoint)
	}
	p.chooseBerthImage()
	p.prepare(p.machines)
	p.reset(only(p.machines, func(m *machine) bool { return m.host.Membership != nil }))
	first := slices.IndexFunc(p.machines, (*machine).Master)
	if first < 0 {
		return // every master is unreachable, which has been said
	}
	founder := p.machines[first]
	p.stage(append(p.claim(founder), founder.step(InitCluster, "start the cluster with kubeadm init"))...)
	p.defineKind()
	p.stage(record(founder))
	p.applyFlannel()
	p.join(slices.Delete(slices.Clone(p.machines), first, first+1))
	p.budgetDNS()
	p.applyEarlyManifests()
	p.awaitNodes(p.machines)
	p.checkNetwork()
	p.installBerth()
	p.applyLateManifests()
}

// claim makes a master the one that starts the cluster.
func (p *planner) claim(founder *machine) []Step {
	steps := []Step{founder.step(Claim, "mark it as the first control-plane node")}
	if endpoint := SharedEndpoint(p.Pool.Spec); endpoint != "" {
		steps[0].Title = "check that no cluster answers at " + endpoint
	}
	if p.Pool.RunsKeepalived(founder.Node) && !p.Pool.Ignores(VirtualIPCheck) {
		steps[0].Title = "check that nothing uses the virtual IP " + p.Pool.Spec.VirtualIP.Address
	}
	if p.Pool.RunsKeepalived(founder.Node) {
		steps = append(steps, configure(founder, render.Keepalived))
	}
	return steps
}

// grow plans for a cluster that answers. What is dead leaves first, since etcd takes no new member
// while one is down. What lives leaves last, so that its pods have somewhere to go; but a master leaves
// before an upgrade, which would pass it by. New machines join once the masters have their version.
func (p *planner) grow() {
	etcd := p.newEtcd()
	joiners, members := only(p.machines, not(p.isMember)), only(p.machines, p.isMember)
	outdated := p.outdated(members)
	p.reportDown(members)
	p.chooseBerthImage()
	p.backUpFirst(members, outdated)
	p.prepare(p.machines, outdated...)
	p.defineKind()
	p.budgetDNS()

	leavesFirst := func(m *machine) bool { return !p.isAlive(m) || m.Master() && len(outdated) > 0 }
	for _, m := range slices.Concat(only(p.departed, not(p.isAlive)), only(only(p.departed, p.isAlive), leavesFirst)) {
		p.remove(m, etcd)
	}
	p.clear(joiners, etcd)
	p.refresh(members)
	p.stopRequiringCertificate()
	p.beginEncryption()
	p.upgradeMasters(members, outdated, etcd)
	p.applyFlannel()
	etcd.admit(joiners)
	p.join(joiners)
	p.applyEarlyManifests()
	p.awaitNodes(joiners)
	p.upgradeWorkers(outdated)
	for _, m := range only(p.departed, not(leavesFirst)) {
		p.remove(m, etcd)
	}
	p.awaitNetwork(members)
	p.checkNetwork()
	p.installBerth()
	p.finishEncryption()
	p.applyLateManifests()
}
