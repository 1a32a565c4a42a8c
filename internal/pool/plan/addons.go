package plan

import (
	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/render"
)

func (p *planner) defineKind() {
	if p.cluster.Records == nil {
		p.stage(Step{Action: DefineKind, Title: "define the kind ProvisionedMachine"})
	}
}

func (p *planner) hasFlannel() bool { return p.Pool.Spec.Network.Plugin == berth.NetworkFlannel }

func (p *planner) applyFlannel() {
	p.applyNetworkPolicy()
	switch has := p.cluster.Flannel; {
	case p.hasFlannel() && p.changesBackend():
		p.keepBackend()
	case p.hasFlannel() && has.Digest != p.Pool.FlannelDigest():
		if p.offer.Bundled && p.offer.Versions.Flannel != p.Pool.Versions.Flannel {
			p.refuse("", "the cluster needs flannel %s, which the bundle lacks; set versions.flannel and bundle again", p.Pool.Versions.Flannel)
		}
		p.stage(Step{Action: ApplyFlannel, Title: "apply flannel " + p.Pool.Versions.Flannel})
	case !p.hasFlannel() && has.Digest != "":
		p.warn("", "flannel still runs; once another network is in place, delete the namespace %s", render.FlannelNamespace)
	}
}

// awaitNodes waits only for flannel. Another network is waited for once its manifests are applied.
func (p *planner) awaitNodes(joiners []*machine) {
	var steps []Step
	for _, m := range joiners {
		if p.hasFlannel() {
			steps = append(steps, m.step(AwaitNode, "wait until its Node is ready"))
		}
	}
	p.stage(steps...)
}

// BringsNetwork reports whether an apply installs all that pods need for their network. flannel reaches
// the API through its Service, so without kube-proxy it waits for what the user puts in its place.
func BringsNetwork(spec *berth.PoolSpec) bool {
	return spec.Network.Plugin == berth.NetworkFlannel && !spec.Kubeadm.SkipKubeProxy
}

// awaitNetwork goes on with the wait for machines that an earlier apply has joined.
func (p *planner) awaitNetwork(members []*machine) {
	p.stage(each(only(members, func(m *machine) bool {
		node := p.cluster.Nodes[m.Name]
		return BringsNetwork(p.Pool.Spec) && node.Ready && node.Unconnected
	}), func(m *machine) Step { return m.step(AwaitNode, "wait until flannel is up") })...)
}
