package plan

import (
	"slices"

	"github.com/berth-dev/berth/internal/pool/facts"
)

// hasMemberData reports whether a master may have a vote in etcd, as one can whose join was cut off.
func hasMemberData(m *machine) bool {
	return m.Master() && m.host.Intact() && m.host.Entered()
}

// isStoppedMaster leaves out one that has lost its data: started, a first master would be a new cluster.
func (p *planner) isStoppedMaster(m *machine) bool {
	return hasMemberData(m) && m.host.Stopped() && (p.seen.Cluster == nil || p.isMember(m))
}

// revive plans as far as a control plane that answers. The rest depends on what it then says.
func (p *planner) revive(stopped []*machine) {
	// The advice below is for the pool's own cluster, and a host that was refused may be another's.
	if slices.ContainsFunc(p.machines, p.isOfAnotherCluster) {
		return
	}
	able := only(p.machines, hasMemberData)
	if !slices.ContainsFunc(able, func(m *machine) bool { return m.host.In(facts.Joined) }) {
		p.refuse("", "hosts are in the cluster, but no control-plane node that can be reached still has its data. Bring one back or list it in the file, or else run berth pool restore with a backup; to start again from nothing, run berth pool reset --all")
		return
	}
	if voters := votersSeenBy(able); len(stopped) == 0 && len(able) < facts.Majority(voters) {
		p.refuse("", "etcd has no quorum: it needs %d of its %d members, and only %s can be reached with its data. Bring another back or, if they are lost, run berth pool recover",
			facts.Majority(voters), voters, names(able))
		return
	}
	p.stage(each(stopped, start)...)
	// kubeadm's upgrade needs an API server, so it cannot take back a setting that has cost the only one.
	p.stage(each(only(able, func(m *machine) bool {
		return p.seen.Cluster == nil && slices.Contains(m.host.Membership.Changing, facts.OfSettings) && m.host.Serving != nil && m.host.Serving.Quorum
	}), func(m *machine) Step {
		return m.step(RewriteManifests, "write its control plane anew, with the file's settings")
	})...)
	p.stage(Step{Action: AwaitAPI, Title: "wait for the control plane, and plan again"})
}

func start(m *machine) Step { return m.step(Start, "start the kubelet") }

func restartKubelet(m *machine) Step { return m.step(Start, "restart the kubelet") }

func votersSeenBy(masters []*machine) (most int) {
	for _, m := range masters {
		if m.host.Serving != nil {
			most = max(most, facts.Voters(m.host.Serving.Members))
		}
	}
	return most
}

// reportDown names the masters that run and yet do not serve, which no step is known to mend.
func (p *planner) reportDown(members []*machine) {
	for _, m := range only(members, (*machine).Master) {
		if trouble := p.trouble(m); trouble != "" && !m.host.Changing() {
			p.warn(m.Name, "it does not serve: %s. If that lasts, remove it from the file, apply, and add it again", trouble)
			p.Absent = append(p.Absent, m.Name)
		}
	}
}

// trouble says why a master does not serve the cluster.
func (p *planner) trouble(m *machine) string {
	switch {
	case m.host.Serves() && p.cluster.Votes(m.host):
		return ""
	case m.host.Serving != nil && m.host.Serving.Trouble != "":
		return m.host.Serving.Trouble
	}
	return "its etcd is not in the cluster of " + p.cluster.Via
}
