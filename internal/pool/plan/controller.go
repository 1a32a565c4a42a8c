package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/pool/render"
)

// chooseBerthImage leaves a controller that runs alone if this program cannot supply its own, as one
// built for another system cannot.
func (p *planner) chooseBerthImage() {
	runs := p.cluster.BerthImage
	lacking := slices.ContainsFunc(p.machines, func(m *machine) bool { return p.offer.Lacks[m.Arch] != "" })
	if p.offer.BerthImage != runs && (runs == "" || !lacking || p.Pool.Spec.Berth.Image != "") {
		p.berthImage = p.offer.BerthImage
	}
}

// takesPods reports whether those without tolerations can run on it.
func (m *machine) takesPods() bool {
	return !slices.ContainsFunc(render.Taints(&m.Machine), func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
}

func (p *planner) installBerth() {
	if p.berthImage == "" {
		return
	}
	open := only(p.machines, (*machine).takesPods)
	switch {
	case len(open) == 0 && p.cluster.BerthImage == "" && len(p.absent) == 0:
		p.refuse("", "no machine takes ordinary pods, so Berth's controller has nowhere to run; give one the role Node and no taint, or set berth.skip")
	case !p.hasFlannel() && !slices.ContainsFunc(open, func(m *machine) bool { return p.cluster.Nodes[m.Name].Ready }):
		p.warn("", "Berth's controller needs a ready Node; install your network plugin, and apply again")
	default:
		p.stage(Step{Action: InstallBerth, Title: "install Berth from " + p.berthImage, Images: []string{p.berthImage}})
	}
}
