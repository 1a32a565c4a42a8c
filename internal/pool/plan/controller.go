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

// A ClientCertificate says what a step does to the webhooks' demand for one. The zero value leaves it as it is.
type ClientCertificate string

// The changes to that demand.
const (
	RequireCertificate       ClientCertificate = "require"
	StopRequiringCertificate ClientCertificate = "stop"
)

// requiresCertificate is false for a certificate that the user has set up with berth install.
func (p *planner) requiresCertificate() bool {
	return p.cluster.BerthClientName == render.WebhookClientName
}

// stopRequiringCertificate comes before any API server stops showing it.
func (p *planner) stopRequiringCertificate() {
	if !p.requiresCertificate() || p.Pool.Security.WebhookCertificate || !slices.ContainsFunc(p.mastersSecurity(), showsCertificate) {
		return
	}
	if p.Pool.Spec.Berth.Skip {
		p.refuse("", "Berth's webhooks require the client certificate that the API servers would stop showing, and berth.skip is set; first run berth install --webhook-client-ca=")
	}
	p.stage(Step{Action: InstallBerth, Title: "have Berth's webhooks stop requiring a client certificate", Images: []string{p.berthImage}, Certificate: StopRequiringCertificate})
}

// installBerth comes after the masters have their settings, so that all show the certificate before it is required.
func (p *planner) installBerth() {
	step := Step{Action: InstallBerth, Title: "install Berth from " + p.berthImage, Images: []string{p.berthImage}}
	if p.Pool.Security.WebhookCertificate && !p.requiresCertificate() && !p.Pool.Spec.Berth.Skip && !slices.ContainsFunc(p.absent, (*machine).Master) {
		step.Certificate = RequireCertificate
	}
	if p.berthImage == "" {
		if step.Certificate != "" && p.cluster.BerthImage != "" {
			step.Title = "have Berth's webhooks require the API servers' client certificate"
			p.stage(step)
		}
		return
	}
	open := only(p.machines, (*machine).takesPods)
	switch {
	case len(open) == 0 && p.cluster.BerthImage == "" && len(p.absent) == 0:
		p.refuse("", "no machine takes ordinary pods, so Berth's controller has nowhere to run; give one the role Node and no taint, or set berth.skip")
	case !p.hasFlannel() && !p.awaitsNetwork() && !slices.ContainsFunc(open, func(m *machine) bool { return p.cluster.Nodes[m.Name].Ready }):
		p.warn("", "Berth's controller needs a ready Node; install your network plugin, and apply again")
	default:
		p.stage(step)
	}
}
