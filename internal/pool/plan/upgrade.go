package plan

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// A Rollout is how machines that have joined are brought to new versions and settings.
type Rollout struct {
	// Batch is how many workers are changed at once, or what share of them. It is at least one.
	Batch    intstr.IntOrString
	NoBackup bool
}

// kubeletOf falls back on the Node for a host that has lost a program.
func (p *planner) kubeletOf(m *machine) string {
	return cmp.Or(m.host.Installed[supply.Kubernetes], p.cluster.Nodes[m.Name].Version)
}

// settingsOf returns those of a member that differ from the file's and matter to it.
func (p *planner) settingsOf(m *machine) []string {
	return slices.DeleteFunc(differences(m.host.Membership.Settings, p.Pool.SettingsOf(m.Node)), func(name string) bool { return !m.Master() && !isOfKubelet(name) })
}

func isOfKubelet(setting string) bool { return slices.Contains(render.KubeletSettings, setting) }

// changes returns what a member is due for. Those that were begun are done again in full, also if the
// file has since been changed back, for the host may have any part of them.
func (p *planner) changes(m *machine) []facts.Change {
	differs := func(has, wanted string) bool { return has != "" && has != wanted }
	settings := p.settingsOf(m)
	due := map[facts.Change]bool{
		facts.OfVersion:  differs(m.host.ControlPlane, m.Versions.Kubernetes) || differs(p.kubeletOf(m), m.Versions.Kubernetes),
		facts.OfSettings: len(settings) > 0,
	}
	due[facts.OfNode] = due[facts.OfVersion] || slices.ContainsFunc(settings, isOfKubelet) ||
		slices.ContainsFunc(supply.Components, func(c supply.Component) bool { return differs(m.host.Installed[c], c.In(m.Versions)) })
	return slices.DeleteFunc([]facts.Change{facts.OfVersion, facts.OfSettings, facts.OfNode}, func(change facts.Change) bool {
		return !due[change] && !slices.Contains(m.host.Membership.Changing, change)
	})
}

// outdated returns the members that are due for a change. Those that were begun go first, so that no
// more are out of use at once than was asked, and those that are not ready go late, as they may fail. The
// holder of the virtual IP goes last, so that it moves only once.
func (p *planner) outdated(members []*machine) []*machine {
	outdated := only(members, func(m *machine) bool { return len(p.changes(m)) > 0 })
	turn := func(m *machine) int {
		if node := p.cluster.Nodes[m.Name]; m.host.Changing() || node.Drained {
			return 0
		} else if p.holdsVirtualIP(m) {
			return 3
		} else if node.Ready {
			return 1
		}
		return 2
	}
	slices.SortStableFunc(outdated, func(a, b *machine) int { return turn(a) - turn(b) })
	return outdated
}

// backUpFirst plans a backup unless the upgrade has begun, and so has had one.
func (p *planner) backUpFirst(members, outdated []*machine) {
	begun := func(m *machine) bool { return m.Master() && (m.host.Changing() || !slices.Contains(outdated, m)) }
	if !p.rollout.NoBackup && len(outdated) > 0 && !slices.ContainsFunc(members, begun) {
		p.stage(backUp(p.cluster.Via))
		p.checkRestorable()
	}
}

func (p *planner) upgradeMasters(members, outdated []*machine, etcd *etcd) {
	masters, due := only(members, (*machine).Master), only(outdated, (*machine).Master)
	if len(outdated) == 0 {
		p.catchUpAddons(masters)
		return
	}
	p.checkSkew(masters, outdated)
	p.checkAllServe(masters, etcd)
	leads := !slices.ContainsFunc(masters, func(m *machine) bool { return !slices.Contains(p.changes(m), facts.OfVersion) })
	for i, m := range due {
		p.stage(p.upgrade(m, leads && i == 0, i == len(due)-1)...)
	}
}

// checkAllServe refuses to take a master out of use while another is, or to leave one behind.
func (p *planner) checkAllServe(masters []*machine, etcd *etcd) {
	const advice = "Nothing is upgraded until every control-plane node serves; bring it back, or remove it from the file"
	for _, m := range masters {
		if trouble := p.trouble(m); trouble != "" && !m.host.Changing() {
			p.refuse(m.Name, "%s. %s", trouble, advice)
		}
	}
	for _, s := range etcd.seats {
		if slices.ContainsFunc(p.absent, func(m *machine) bool { return m.Name == s.machine }) {
			p.refuse(s.machine, "it cannot be reached. %s", advice)
		}
	}
}

func (p *planner) upgradeWorkers(outdated []*machine) {
	p.stageInBatches(only(outdated, not((*machine).Master)), func(m *machine) []Step { return p.upgrade(m, false, false) })
}

// stageInBatches takes workers through their steps, as many at once as the rollout allows.
func (p *planner) stageInBatches(workers []*machine, steps func(*machine) []Step) {
	listed := only(slices.Concat(p.machines, p.absent), not((*machine).Master))
	size, _ := intstr.GetScaledValueFromIntOrPercent(&p.rollout.Batch, len(listed), false) // the command has checked it
	for batch := range slices.Chunk(workers, max(1, size)) {
		p.stage(stepsOf(batch, steps)...)
	}
}

// upgrade drains first, so that a machine whose drain fails is as it was. kubeadm goes before the
// kubelet, which may not start with the flags that the old one had.
func (p *planner) upgrade(m *machine, leads, last bool) (steps []Step) {
	changes, settings := p.changes(m), p.settingsOf(m)
	due := func(change facts.Change) bool { return slices.Contains(changes, change) }
	with := func(step Step) Step { step.Changes = changes; return step }

	if due(facts.OfNode) && p.isOnlyHome(m) {
		p.warn(m.Name, "it is not drained, since its pods have nowhere else to go; they may be restarted")
	} else if due(facts.OfNode) {
		steps = append(steps, m.step(Drain, "drain it").harming(Evicts))
	}
	if due(facts.OfVersion) || due(facts.OfSettings) {
		steps = append(steps, p.handOver(m)...)
	}
	steps = append(steps, with(m.step(MarkChanging, "mark it as changing")))
	what := "the kubelet's configuration"
	if m.Master() {
		what = "its control plane"
	}
	switch {
	case leads:
		steps = append(steps, with(m.step(UpgradeCluster, "upgrade the cluster to %s with kubeadm%s", m.Versions.Kubernetes, inBrackets("also ", settings))))
	case due(facts.OfVersion):
		steps = append(steps, with(m.step(UpgradeNode, "upgrade %s to %s%s", what, m.Versions.Kubernetes, inBrackets("also ", settings))))
	case due(facts.OfSettings):
		steps = append(steps, with(m.step(UpgradeNode, "bring %s to the file's settings%s", what, inBrackets("", settings))))
	}
	steps = append(steps, p.preparation(m)...)
	if due(facts.OfNode) {
		steps = append(steps, with(restartKubelet(m)))
	}
	check := with(m.step(CheckHealth, "check its health"))
	check.Ready = p.hasFlannel() || p.cluster.Nodes[m.Name].Ready
	steps = append(steps, check)
	if last && slices.ContainsFunc(settings, func(name string) bool { return slices.Contains(render.AddonSettings, name) }) {
		steps = append(steps, updateAddons(m))
		p.reportSkipped(settings)
	}
	return append(steps, m.step(MarkChanged, "mark it as up to date"), m.step(Record, "open it again, unless a person has cordoned it, and record it"))
}

func inBrackets(lead string, settings []string) string {
	if len(settings) == 0 {
		return ""
	}
	return " (" + lead + strings.Join(settings, ", ") + ")"
}

// isOnlyHome reports whether a drain would only stop all work, and wait for ever on any disruption budget.
func (p *planner) isOnlyHome(m *machine) bool {
	// New machines join after the masters' turns, and before the workers'.
	joined := only(p.machines, func(other *machine) bool { return p.isMember(other) || !m.Master() })
	alone := func(home func(*machine) bool) bool { return slices.Equal(only(joined, home), []*machine{m}) }
	return alone((*machine).takesPods) || alone(func(m *machine) bool { return m.Has(berth.RoleNode) })
}

func updateAddons(m *machine) Step { return m.step(UpdateAddons, "update kubeadm's add-ons") }

// catchUpAddons is for when the last master left before its turn, with which kubeadm would have moved them.
func (p *planner) catchUpAddons(masters []*machine) {
	if has := p.cluster.KubeProxy; !p.Pool.Spec.Kubeadm.SkipKubeProxy && minor(has) > 0 && compare(has, p.Pool.Versions.Kubernetes) < 0 {
		p.stage(each(only(masters, func(m *machine) bool { return m.Name == p.cluster.Via }), updateAddons)...)
	}
}

func (p *planner) reportSkipped(changed []string) {
	if p.Pool.Spec.Kubeadm.SkipCoreDNS && slices.Contains(changed, "kubeadm.skipCoreDNS") {
		p.warn("", "CoreDNS is no longer upgraded, and is left for you to delete")
	}
	if p.Pool.Spec.Kubeadm.SkipKubeProxy && slices.Contains(changed, "kubeadm.skipKubeProxy") {
		p.warn("", "kube-proxy is no longer upgraded, and is left for you to delete")
	}
}
