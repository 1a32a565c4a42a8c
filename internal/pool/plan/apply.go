package plan

import (
	"cmp"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

type planner struct {
	*Plan
	// file is the pool as it was given. What the hosts settle goes into Plan.Pool.
	file  *berth.Pool
	offer supply.Offer
	seen  *facts.Pool
	// cluster is the one seen, or else an empty one.
	cluster *facts.Cluster
	// machines are those of the file that can be reached, absent the others, and departed those that have left it.
	machines, absent, departed []*machine
	// berthImage is what the controller is to run. It is empty if that stays as it is.
	berthImage string
	rollout    Rollout
	// settings are the file's, which every member is compared with.
	settings map[string]string
}

// Apply plans the work that makes the hosts into what a valid pool, with its defaults, describes.
func Apply(pool *berth.Pool, offer supply.Offer, seen *facts.Pool, rollout Rollout) *Plan {
	p := newPlanner(pool, offer, seen)
	p.rollout = rollout
	p.checkRestored()
	if p.checkRecovered(); len(p.Problems) > 0 {
		return p.Plan
	}
	p.settle()
	p.preflight()
	p.checkCertificates()
	if slices.ContainsFunc(p.machines, func(m *machine) bool { return m.host.Entered() }) {
		p.keep()
	} else {
		p.found()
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

func (p *planner) done() *Plan {
	if len(p.Problems) > 0 {
		p.Stages = nil
	}
	place := func(r Remark) int {
		return slices.IndexFunc(p.Pool.Spec.Machines, func(m berth.Machine) bool { return m.Name == r.Machine })
	}
	slices.SortStableFunc(p.Problems, func(a, b Remark) int { return place(a) - place(b) })
	return p.Plan
}

func newPlanner(pool *berth.Pool, offer supply.Offer, seen *facts.Pool) *planner {
	p := &planner{file: pool, offer: offer, seen: seen, cluster: seen.Cluster,
		Plan: &Plan{Pool: &render.Pool{Name: pool.Name, Spec: &pool.Spec}, Nodes: map[string]*render.Node{}}}
	p.settings = p.Pool.Settings()
	if p.cluster == nil {
		p.cluster = &facts.Cluster{}
	}
	add := func(m berth.Machine) *machine {
		host := cmp.Or(seen.Hosts[m.Name], &facts.Host{Unreachable: "it was not asked"})
		p.Nodes[m.Name] = &render.Node{Machine: m, Family: host.Family, Arch: host.Arch, PauseTag: host.PauseTag}
		return &machine{p.Nodes[m.Name], host}
	}
	for _, listed := range pool.Spec.Machines {
		if m := add(listed); m.reachable() {
			p.machines = append(p.machines, m)
		} else {
			p.absent = append(p.absent, m)
		}
	}
	for _, recorded := range p.cluster.Departed(pool.Spec.Machines) {
		p.departed = append(p.departed, add(recorded))
	}
	return p
}

// found plans a new cluster. No host is in one: each is new, or was cut off while founding or leaving.
func (p *planner) found() {
	if p.seen.EndpointAnswers {
		p.refuse("", "a cluster already answers at %s, and no machine of this file is in it. If it is this pool's, keep one of its masters in the file until the new ones have joined", p.Pool.Endpoint)
	}
	p.chooseBerthImage()
	p.prepare(p.machines)
	p.reset(only(p.machines, func(m *machine) bool { return m.host.Membership != nil }))
	first := slices.IndexFunc(p.machines, (*machine).Master)
	if first < 0 {
		return // every master is unreachable, which has been said
	}
	founder := p.machines[first]
	p.stage(append(p.claim(founder), founder.step(Found, "start the cluster with kubeadm init"))...)
	p.defineKind()
	p.stage(record(founder))
	p.applyFlannel()
	p.join(slices.Delete(slices.Clone(p.machines), first, first+1))
	p.awaitNodes(p.machines)
	p.installBerth()
}

// claim makes a master the one that starts the cluster.
func (p *planner) claim(founder *machine) []Step {
	steps := []Step{founder.step(Claim, "mark it as the first master")}
	if endpoint := SharedEndpoint(p.Pool.Spec); endpoint != "" {
		steps[0].Title = "check that no cluster answers at " + endpoint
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

	leavesFirst := func(m *machine) bool { return !p.isAlive(m) || m.Master() && len(outdated) > 0 }
	for _, m := range slices.Concat(only(p.departed, not(p.isAlive)), only(only(p.departed, p.isAlive), leavesFirst)) {
		p.remove(m, etcd)
	}
	p.clear(joiners, etcd)
	p.refresh(members)
	p.upgradeMasters(members, outdated, etcd)
	p.applyFlannel()
	etcd.admit(joiners)
	p.join(joiners)
	p.awaitNodes(joiners)
	p.upgradeWorkers(outdated)
	for _, m := range only(p.departed, not(leavesFirst)) {
		p.remove(m, etcd)
	}
	p.installBerth()
}

// listedMasters are those of the file, reached or not.
func (p *planner) listedMasters() []*machine {
	return only(slices.Concat(p.machines, p.absent), (*machine).Master)
}

// knowsItself reports whether the cluster has a record of the master that it was read through. One that a
// master has started anew, after losing its data, has none.
func (p *planner) knowsItself() bool {
	_, recorded := p.cluster.Records[p.cluster.Via]
	return recorded
}

// isMember reports whether a machine of the file is in the cluster, running or not.
func (p *planner) isMember(m *machine) bool {
	_, inEtcd := p.member(m)
	return m.joinedIntact() && (inEtcd || !m.Master())
}

func (p *planner) member(m *machine) (facts.Member, bool) {
	recorded := p.cluster.Records[m.Name].Spec
	for _, member := range p.cluster.Members {
		if member.Is(&m.Machine) || recorded.Name != "" && member.Is(&recorded) {
			return member, true
		}
	}
	return facts.Member{}, false
}
