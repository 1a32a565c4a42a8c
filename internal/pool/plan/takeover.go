package plan

import (
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
)

// takeOver asks for consent before Berth changes a host that is in use for something else.
func (p *planner) takeOver(m *machine) []Step {
	h := m.host
	if h.Membership != nil {
		return nil
	}
	var uses []string
	if !h.TakenOver {
		uses = otherSoftware(h)
	}
	// containerd loads the first file by name, whoever wrote it. Without flannel, they may be the pool's own.
	var networks []string
	if p.hasFlannel() {
		networks = h.CNIFiles
	}
	uses = append(uses, networks...)
	if len(uses) == 0 {
		return nil
	}
	step := m.step(TakeOver, "take over a host that is in use: it has %s", strings.Join(uses, ", ")).harming(TakesOver)
	step.Paths = networks
	return []Step{step}
}

func otherSoftware(h *facts.Host) []string {
	names := slices.Clone(h.OtherSoftware)
	if h.Runs(facts.Docker) {
		names = append(names, "Docker")
	}
	if h.Runs(facts.Containerd) && !h.Prepared {
		names = append(names, facts.Containerd)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
