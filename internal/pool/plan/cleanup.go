package plan

import (
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

// eraseForGood is for a host that may be handed on.
func (p *planner) eraseForGood(m *machine) Step {
	step, cleaning := erase(m), p.cleanUp(m)
	step.CleansUp, step.KeepsAside = true, cleaning.KeepsAside
	if awaitsSettingAside(m.host) {
		step.Aside, step.Title = true, "set its etcd data and keys aside, and erase its Kubernetes files"
	}
	if cleaning.Title != "" {
		step.Title += ", " + cleaning.Title
	}
	if folder := render.AuditLogFolder(p.Pool.Spec); folder != "" && m.host.Membership.Master {
		p.warn(m.Name, "its audit log stays in %s, since it is your record. It holds Secrets if the audit policy logs their bodies", folder)
	}
	return step
}

// awaitsSettingAside is true of a master whose restore was cut off while it still had the old cluster's data.
func awaitsSettingAside(h *facts.Host) bool {
	return h.Restoring != "" && h.In(facts.Leaving) && h.EtcdData
}

// cleanUp deletes what may hold a Secret or a key, and puts back what Berth has replaced.
func (p *planner) cleanUp(m *machine) Step {
	// While a restore is unfinished, what it has set aside is newer than any backup.
	h, step := m.host, m.step(CleanUp, "")
	step.KeepsAside = h.SetAside && p.seen.Restoring() || awaitsSettingAside(h)
	if step.KeepsAside {
		p.warn(m.Name, "the etcd data and keys in %s stay, since they may be the only copy of the cluster as it was before the restore. Another reset deletes them", facts.AsideFolder)
	}
	var parts []string
	if h.Restoring != "" {
		parts = append(parts, "give up its restore")
	}
	if h.SetAside && !step.KeepsAside {
		parts, step.Harm = append(parts, "delete the etcd data and keys that were set aside"), Deletes
	}
	if h.KubeadmCopies {
		parts, step.Harm = append(parts, "delete kubeadm's copies of etcd's data"), Deletes
	}
	if len(h.Files) > 0 || len(h.PrivateFiles) > 0 {
		parts = append(parts, "delete the files and credentials from the pool file")
	}
	if h.TakenOver || h.HasOriginals {
		parts = append(parts, "put back the programs and configuration that Berth replaced")
	}
	step.Title = strings.Join(parts, ", ")
	return step
}
