package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// The actions on kube-network-policies.
const (
	ApplyNetworkPolicy  Action = "apply-network-policy"
	RemoveNetworkPolicy Action = "remove-network-policy"
)

// changesBackend reports whether the file has another backend than the one that carries the pods' traffic.
// One with which flannel cannot start, or has come up nowhere, carries none and may be corrected.
func (p *planner) changesBackend() bool {
	running := p.cluster.Flannel.Backend
	isUp := slices.ContainsFunc(slices.Collect(maps.Values(p.cluster.Nodes)), func(n facts.Node) bool { return !n.Unconnected })
	return p.cluster.Flannel.Digest != "" && isUp && render.BackendCanRun(running) && !maps.Equal(running, p.Pool.FlannelBackend())
}

// keepBackend only warns in a restore, which has erased hosts by the time that it can read the backup's.
func (p *planner) keepBackend() {
	running, wanted := p.cluster.Flannel.Backend, p.Pool.FlannelBackend()
	var differences []string
	for _, name := range sets.List(sets.KeySet(running).Union(sets.KeySet(wanted))) {
		if has, wants := cmp.Or(running[name], "the default"), cmp.Or(wanted[name], "the default"); has != wants && name == "psk" {
			differences = append(differences, "another PSK")
		} else if has != wants {
			differences = append(differences, fmt.Sprintf("%s %s in place of %s", name, wants, has))
		}
	}
	text := "network.backend has " + strings.Join(differences, ", ")
	if p.Restoring != "" {
		p.warn("", "%s. flannel stays as it is in the backup; change the file back before the next apply", text)
		return
	}
	p.refuse("", "%s. flannel's backend cannot change on a running cluster, whose pods would lose each other; change it back", text)
}

// settleNetworkPolicy takes a cluster for new until flannel has been applied. kube-network-policies is
// applied before flannel, so a first apply that is cut off between the two loses nothing.
func (p *planner) settleNetworkPolicy() {
	asked := p.Pool.Spec.Security.EnforceNetworkPolicy
	switch {
	case !p.hasFlannel():
	case asked != nil:
		p.Pool.EnforcesNetworkPolicy = *asked
	case p.cluster.NetworkPolicy.Digest != "":
		p.Pool.EnforcesNetworkPolicy = true
	case p.cluster.Flannel.Digest == "":
		p.Pool.EnforcesNetworkPolicy = len(p.lackNetworkPolicyImage()) == 0
	}
}

// lackNetworkPolicyImage returns the machines that neither have that image nor can get it.
func (p *planner) lackNetworkPolicyImage() []*machine {
	image := supply.NetworkPolicyImage(p.Pool.Spec)
	return only(p.machines, func(m *machine) bool {
		return !slices.Contains(m.host.Images, image) && !p.offer.Provides(image, m.Arch)
	})
}

func (p *planner) applyNetworkPolicy() {
	has, asked, lacking := p.cluster.NetworkPolicy, p.Pool.Spec.Security.EnforceNetworkPolicy, p.lackNetworkPolicyImage()
	switch {
	case !p.hasFlannel():
		// It goes with flannel's namespace, when the user deletes that.
	case !p.Pool.EnforcesNetworkPolicy:
		if has.Installed {
			p.stage(Step{Action: RemoveNetworkPolicy, Title: "remove kube-network-policies, after which NetworkPolicies are not enforced"})
		}
		if asked == nil && p.cluster.Flannel.Digest == "" {
			p.warn("", "NetworkPolicies will not be enforced, since the bundle lacks %s; bundle again, and set security.enforceNetworkPolicy to true", supply.NetworkPolicyImage(p.Pool.Spec))
		}
	case len(lacking) > 0:
		// Where it already runs, it stays as it is. A new machine would enforce nothing.
		if has.Digest == "" || slices.ContainsFunc(lacking, not(p.isMember)) {
			p.refuse("", "enforcing NetworkPolicies needs %s, which the bundle lacks; bundle again, or set security.enforceNetworkPolicy to false", supply.NetworkPolicyImage(p.Pool.Spec))
		}
	case has.Digest != p.Pool.NetworkPolicyDigest():
		// Without its modules it would run, and let everything pass. Preflight has checked the new hosts.
		for _, m := range only(p.machines, p.isMember) {
			p.checkModules(m)
		}
		p.stage(Step{Action: ApplyNetworkPolicy, Title: "apply kube-network-policies, which enforces NetworkPolicies"})
	}
}
