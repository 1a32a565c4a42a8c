package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// The actions of a reboot.
const (
	MarkReboot   Action = "mark-reboot"
	RebootHost   Action = "reboot"
	AwaitBoot    Action = "await-boot"
	Uncordon     Action = "uncordon"
	UnmarkReboot Action = "unmark-reboot"
)

// Reboots is the harm of a reboot, with or without a drain.
const Reboots Harm = "reboots %s, which ends all that runs there"

// Reboot plans rebooting the named machines or, without names, all of the file. The names are sorted, and each
// is given once.
//
// Every host is first marked with its boot ID, and the marks stay until the last host is back. So the same
// command, run again after it was cut off, can tell which hosts have had their reboot.
func Reboot(pool *berth.Pool, seen *facts.Pool, named []string, batch intstr.IntOrString) *Plan {
	p := &rebootPlanner{planner: newPlanner(pool, supply.Offer{}, seen), named: named}
	p.rollout.Batch = batch
	p.checkRestored()
	p.checkRecovered()
	if len(p.Problems) > 0 {
		return p.done()
	}
	p.settle()
	p.checkOneCluster()
	p.checkCertificates()
	chosen := p.choose()
	back, due := only(chosen, p.hasRebooted), only(chosen, not(p.hasRebooted))
	if seen.Cluster == nil {
		if slices.ContainsFunc(back, (*machine).Master) {
			p.stage(Step{Action: AwaitAPI, Title: "wait for the control plane, and plan again"})
		} else {
			p.refuse("", "no control-plane node serves, so nothing can be drained; see berth pool status")
		}
		return p.done()
	}

	p.Final = true
	for _, m := range back {
		p.warn(m.Name, "it has rebooted since this command was first run, and is not rebooted again")
	}
	if len(back) > 0 && !slices.ContainsFunc(due, p.isMarked) {
		// Those without a mark have lost it at the very end.
		for _, m := range due {
			p.warn(m.Name, "the run that was cut off has finished with it, so it is not rebooted now")
		}
		chosen, due = back, nil
	}
	p.stage(each(only(due, not(p.isMarked)), func(m *machine) Step { return m.step(MarkReboot, "mark it as due for a reboot") })...)
	p.stage(stepsOf(back, p.returnToUse)...)

	masters := only(due, (*machine).Master)
	p.checkOthersServe(masters)
	for _, m := range p.inTurn(p.holderLast(masters)) {
		p.stage(p.reboot(m)...)
	}
	p.stageInBatches(p.inTurn(only(due, not((*machine).Master))), p.reboot)
	// With few hosts, the drains leave all replicas of CoreDNS on one.
	if p.canSpreadDNS() && slices.ContainsFunc(chosen, func(m *machine) bool { return p.cluster.Nodes[m.Name].PassedNetworkCheck() }) {
		p.stage(spreadDNS())
	}
	p.stage(each(chosen, func(m *machine) Step { return m.step(UnmarkReboot, "mark its reboot as finished") })...)
	return p.done()
}

type rebootPlanner struct {
	*planner
	named []string
}

// choose returns the machines that are asked for and can be rebooted, and says why the others cannot.
func (p *rebootPlanner) choose() (chosen []*machine) {
	listed := map[string]bool{}
	for _, m := range slices.Concat(p.machines, p.absent) {
		listed[m.Name] = true
		switch asked := len(p.named) == 0 || slices.Contains(p.named, m.Name); {
		case !asked:
		case !m.reachable() && p.cluster.Nodes[m.Name].Drained:
			// Going on would take down one more batch each time, if it is the reboot that hosts do not survive.
			p.refuse(m.Name, "it was drained, and cannot be reached: %s. If it is still booting, run the command again once it is up; to go on without it, name the machines that are still due", m.host.Unreachable)
		case !m.reachable():
			p.leaveOut([]*machine{m})
		case m.host.Membership != nil && !p.checkOwn(m, true):
		case m.host.Changing():
			p.refuse(m.Name, "it was getting new versions or settings; finish that with berth pool apply first")
		case m.joinedIntact() && (p.seen.Cluster == nil || p.isMember(m)):
			chosen = append(chosen, m)
		case len(p.named) > 0:
			p.refuse(m.Name, "it is not in the cluster; berth pool apply joins it")
		default:
			p.warn(m.Name, "it is not in the cluster, and is not rebooted")
		}
	}
	for _, name := range p.named {
		if !listed[name] {
			p.refuse("", "the pool has no machine %q; it has %s", name, strings.Join(slices.Sorted(maps.Keys(listed)), ", "))
		}
	}
	return chosen
}

// isMarked reports whether a run with the same names has marked the host. Other names ask for another reboot.
func (p *rebootPlanner) isMarked(m *machine) bool {
	return m.host.Reboot != nil && slices.Equal(m.host.Reboot.Named, p.named)
}

func (p *rebootPlanner) hasRebooted(m *machine) bool {
	return p.isMarked(m) && m.host.Reboot.BootID != m.host.BootID
}

// checkOthersServe refuses to reboot a master while another is out of use. One that does not serve may itself be
// rebooted, and one that has just booted is waited for.
func (p *rebootPlanner) checkOthersServe(due []*machine) {
	if len(due) == 0 {
		return
	}
	const advice = "A control-plane node is rebooted only while all others serve; bring it back, or remove it from the file and apply"
	inEtcd := func(m *machine) bool { _, is := p.member(m); return is }
	down := only(only(slices.Concat(p.machines, p.absent, p.departed), inEtcd), func(m *machine) bool { return p.trouble(m) != "" && !p.hasRebooted(m) })
	for _, m := range down {
		if !m.reachable() {
			p.refuse(m.Name, "it cannot be reached. %s", advice)
		} else if len(down) > 1 || !slices.Contains(due, m) {
			p.refuse(m.Name, "%s. %s", p.trouble(m), advice)
		}
	}
	if voters := facts.Voters(p.cluster.Members); voters == facts.Majority(voters) {
		p.warn("", "etcd has no member to spare, so the API is down while a control-plane node reboots")
	}
}

// inTurn puts first those that are out of use already, so that no more are at once than was asked.
func (p *rebootPlanner) inTurn(machines []*machine) []*machine {
	down := func(m *machine) bool { return m.Master() && p.trouble(m) != "" }
	drained := func(m *machine) bool { return p.cluster.Nodes[m.Name].Drained }
	up := only(machines, not(down))
	return slices.Concat(only(machines, down), only(up, drained), only(up, not(drained)))
}

func (p *rebootPlanner) reboot(m *machine) (steps []Step) {
	if p.isOnlyHome(m) {
		p.warn(m.Name, "it is not drained, since its pods have nowhere else to go")
	} else {
		steps = append(steps, m.step(Drain, "drain it").harming(Evicts))
	}
	steps = append(steps, p.handOver(m)...)
	steps = append(steps, m.step(RebootHost, "reboot it, and wait for its new boot ID").harming(Reboots))
	return append(steps, p.returnToUse(m)...)
}

func (p *rebootPlanner) returnToUse(m *machine) []Step {
	await := m.step(AwaitBoot, "wait for its Node")
	if m.Master() {
		await.Title += " and its control plane"
	}
	// Without a pod network, no Node is ever ready.
	await.Ready = p.hasFlannel() || slices.ContainsFunc(p.machines, func(other *machine) bool { return p.cluster.Nodes[other.Name].Ready })
	return []Step{await, m.step(Uncordon, "open it again, unless a person has cordoned it")}
}

// UnfinishedReboot returns what is to be said of a host that a reboot has marked, and is otherwise empty.
func UnfinishedReboot(h *facts.Host) string {
	if h.Reboot == nil {
		return ""
	}
	command := strings.Join(append([]string{"berth pool reboot"}, h.Reboot.Named...), " ")
	if h.Reboot.BootID == h.BootID {
		return "it is due for a reboot that has not finished; " + command + " goes on from there"
	}
	return "it has had its turn in a reboot that has not finished; " + command + " goes on from there"
}

func (p *planner) reportUnfinishedReboot() {
	for _, m := range p.machines {
		if warning := UnfinishedReboot(m.host); warning != "" {
			p.warn(m.Name, "%s", warning)
		}
	}
}
