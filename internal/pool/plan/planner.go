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
	// kept is the backup that a restored cluster has started from.
	kept *Kept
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

// joinedMasters are those of this pool that can be reached and have their data.
func (p *planner) joinedMasters() []*machine {
	return only(p.machines, func(m *machine) bool {
		has := m.host.Membership
		return m.joinedIntact() && has.Master && has.Pool == p.Pool.Name
	})
}

func (p *planner) leaveOut(machines []*machine) {
	for _, m := range machines {
		p.warn(m.Name, "it is left out: %s", m.host.Unreachable)
		p.Absent = append(p.Absent, m.Name)
	}
}
