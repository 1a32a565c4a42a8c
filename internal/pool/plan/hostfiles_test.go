package plan_test

import (
	"maps"
	"slices"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// These are the effects of the steps that replace what a host has, and put it back.

func (h *host) takeOver(step plan.Step) {
	h.TakenOver, h.CNIFiles, h.MovedCNIFiles = true, without(h.CNIFiles, step.Paths...), with(h.MovedCNIFiles, step.Paths...)
}

func (r *run) writeFiles(step plan.Step, n *render.Node, h *host) {
	files := map[string]facts.File{}
	maps.Copy(files, h.Files)
	maps.Copy(files, r.plan.Pool.HostFileStates(n))
	h.Files = files
	if slices.ContainsFunc(step.Paths, render.IsReadByContainerd) {
		h.Pending = with(h.Pending, string(render.Containerd))
	}
}

func (h *host) cleanUp(step plan.Step) {
	h.Restoring, h.Unpacked, h.Files, h.KubeadmCopies = "", "", nil, false
	if !step.KeepsAside {
		h.Aside, h.SetAside = nil, false
	}
	if h.TakenOver {
		h.TakenOver, h.Prepared, h.CNIFiles, h.MovedCNIFiles = false, false, h.MovedCNIFiles, nil
		h.Installed, h.Digests, h.PauseTag = map[supply.Component]string{}, map[string]string{}, ""
		h.Active = without(h.Active, facts.Containerd)
	}
}
