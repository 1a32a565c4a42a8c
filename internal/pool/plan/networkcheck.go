package plan

import (
	"fmt"
	"slices"

	"github.com/berth-dev/berth/internal/pool/render"
)

// The actions that check the pod network.
const (
	CheckNetwork      Action = "check-network"
	ClearNetworkCheck Action = "clear-network-check"
)

// A NetworkCheck says which Nodes are checked, and against which others.
type NetworkCheck struct {
	// Digests has, for each Node to check, what it is marked with once it has passed.
	Digests map[string]string
	// Paths lead from and to each of them once, so there are at most as many as Nodes.
	Paths []Path
}

// A Path is from a pod on one Node to a pod on another, or on the same if there is no other.
type Path struct{ From, To string }

// awaitsNetwork reports whether the plan has all that the Nodes need to be ready: flannel with kube-proxy,
// or manifests that look like a network plugin.
func (p *planner) awaitsNetwork() bool {
	early, _ := p.splitManifests()
	return BringsNetwork(p.Pool.Spec) || slices.ContainsFunc(early, render.UserManifest.UsesHostNetwork)
}

// checkNetwork waits for new Nodes, checks those that have not passed with what they now have, and then
// spreads CoreDNS. A restore checks all, since what they have passed is the backup's.
func (p *planner) checkNetwork() {
	isNew := func(m *machine) bool {
		node := p.cluster.Nodes[m.Name]
		return !p.isMember(m) || p.Restoring != "" || node.Unconnected && !node.PassedNetworkCheck()
	}
	awaited := func(m *machine) bool { return p.awaitsNetwork() && isNew(m) }
	p.awaitRemaining(only(p.machines, awaited))
	ring := only(p.machines, func(m *machine) bool {
		node := p.cluster.Nodes[m.Name]
		return awaited(m) || p.isMember(m) && node.Ready && (!node.Unconnected || !p.hasFlannel() || BringsNetwork(p.Pool.Spec))
	})

	digest := p.networkDigest()
	due := only(ring, func(m *machine) bool { return isNew(m) || p.cluster.Nodes[m.Name].NetworkCheck != digest(m) })
	check := NetworkCheck{Digests: map[string]string{}}
	for _, m := range due {
		check.Digests[m.Name] = digest(m)
	}
	// A firewall may let replies through and no request, so each Node is tried both ways.
	for i, from := range ring {
		if to := ring[(i+1)%len(ring)]; check.Digests[from.Name] != "" || check.Digests[to.Name] != "" {
			check.Paths = append(check.Paths, Path{from.Name, to.Name})
		}
	}
	if len(due) > 0 {
		p.stage(Step{Action: CheckNetwork, Title: p.checkTitle(due, ring), Check: check})
	} else if p.cluster.NetworkCheckLeftover {
		p.stage(Step{Action: ClearNetworkCheck, Title: "delete the pods of a network check that was cut off"})
	}
	p.spreadDNS()
}

// awaitRemaining waits for those machines that no earlier step waits for. A restore does not wait for
// workers that keep running: one that is in trouble fails the check, which does not keep the restore from ending.
func (p *planner) awaitRemaining(machines []*machine) {
	earlier := p.Steps()
	p.stage(each(only(machines, func(m *machine) bool {
		ready := p.isMember(m) && (p.cluster.Nodes[m.Name].Ready || p.Restoring != "" && !m.Master())
		return !ready && !slices.ContainsFunc(earlier, func(step Step) bool { return step.Action == AwaitNode && step.Machine == m.Name })
	}), func(m *machine) Step { return m.step(AwaitNode, "wait until its Node is ready") })...)
}

func (p *planner) checkTitle(due, ring []*machine) string {
	where := names(due)
	if len(due) == len(p.Pool.Spec.Machines) {
		where = "every host"
	}
	what := "reaches a pod on another host"
	if len(ring) == 1 {
		what = "reaches another pod"
	}
	if !p.Pool.Spec.Kubeadm.SkipCoreDNS {
		what += " and gets answers from DNS"
	}
	return fmt.Sprintf("check that a pod on %s %s", where, what)
}

// networkDigest returns a function for the digest of all that an apply changes and that could break a
// machine's pod network.
func (p *planner) networkDigest() func(*machine) string {
	shared := []string{string(p.Pool.Spec.Network.Plugin)}
	if p.hasFlannel() {
		shared = append(shared, p.Pool.FlannelDigest(), fmt.Sprint(p.Pool.EnforcesNetworkPolicy))
	}
	early, _ := p.splitManifests()
	for _, manifest := range early {
		shared = append(shared, manifest.PublicDigest())
	}
	return func(m *machine) string {
		// A restore leaves such a machine for the next apply to upgrade, which then checks it again.
		outdated := p.Restoring != "" && p.isMember(m) && len(p.changes(m)) > 0
		own, settings := []string{m.Address, m.Versions.Kubernetes, m.Versions.Containerd, m.Versions.CNI}, p.Pool.SettingsOf(m.Node)
		for _, name := range slices.Concat(render.KubeletSettings, render.AddonSettings) {
			own = append(own, settings[name])
		}
		return render.Digest(fmt.Sprintf("%q %q %t", shared, own, outdated))[:16]
	}
}
