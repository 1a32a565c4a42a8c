package plan

import (
	"slices"

	"github.com/berth-dev/berth/internal/pool/render"
)

// The actions on spec.manifests.
const (
	ApplyManifest   Action = "apply-manifest"
	ForgetManifests Action = "forget-manifests"
)

// splitManifests returns the files that go before any wait for the network, since they may bring it, and
// those that go after Berth's controller. With flannel and kube-proxy all go after, when all that they
// could need is there. Otherwise those do from the first that needs Berth.
func (p *planner) splitManifests() (early, late []render.UserManifest) {
	all := p.Pool.UserManifests()
	if BringsNetwork(p.Pool.Spec) {
		return nil, all
	}
	if first := slices.IndexFunc(all, render.UserManifest.NeedsBerth); first >= 0 {
		return all[:first], all[first:]
	}
	return all, nil
}

func (p *planner) applyEarlyManifests() {
	early, _ := p.splitManifests()
	p.applyManifests(early)
}

// applyLateManifests also forgets files that have left the list, so that one is applied if it comes back.
func (p *planner) applyLateManifests() {
	early, late := p.splitManifests()
	if waitsForBerth := p.berthImage != "" && p.cluster.BerthImage == "" && !p.plans(InstallBerth); !waitsForBerth {
		p.applyManifests(late)
	}
	listed := slices.Concat(early, late)
	isUnlisted := func(digest string) bool {
		return !slices.ContainsFunc(listed, func(m render.UserManifest) bool { return m.Digest == digest })
	}
	if !p.plans(ApplyManifest) && slices.ContainsFunc(p.cluster.Manifests, isUnlisted) {
		p.stage(Step{Action: ForgetManifests, Title: "forget the manifests that are no longer listed, and leave their objects"})
	}
}

func (p *planner) applyManifests(manifests []render.UserManifest) {
	var steps []Step
	for _, manifest := range manifests {
		if !slices.Contains(p.cluster.Manifests, manifest.Digest) {
			steps = append(steps, Step{Action: ApplyManifest, Title: "apply " + manifest.Name, Manifest: manifest})
		}
	}
	p.stage(steps...)
}

// plans reports whether the plan so far has an action.
func (p *planner) plans(action Action) bool {
	return slices.ContainsFunc(p.Steps(), func(step Step) bool { return step.Action == action })
}
