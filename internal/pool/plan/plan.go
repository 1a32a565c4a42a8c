// Package plan decides what each operation on a pool does. It is a pure function of the pool file, of what
// the source of programs offers, and of the facts.
//
// Every step can be cut off anywhere: the plan that is made from what it leaves finishes the work. No
// plan starts a second cluster, erases what Berth did not make, or costs etcd its quorum.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// A Plan may be only the first part of the work, so an apply plans again until nothing is left.
type Plan struct {
	// Problems keep all of it from running.
	Problems []Remark
	// Warnings do not.
	Warnings []Remark
	// Absent are the machines of the file that it leaves out, since they cannot be reached or are down.
	Absent []string
	// Stages run in order. In each, a machine's steps run in order, beside those of the other machines.
	Stages [][]Step
	// Final says that the operation ends with this plan. Planned again, it would start anew.
	Final bool

	// Pool and Nodes are what the steps are carried out with.
	Pool  *render.Pool
	Nodes map[string]*render.Node
	// Restoring is the id of the backup, in a plan that restores one.
	Restoring string
}

// A Remark is about a machine or, without one, about the pool.
type Remark struct{ Machine, Text string }

// An Action is a kind of step.
type Action string

// The actions on a host.
const (
	Install           Action = "install"
	InstallKeepalived Action = "install-keepalived"
	Configure         Action = "configure"
	LoadImages        Action = "load-images"
	Start             Action = "start"
	Claim             Action = "claim"
	Found             Action = "found"
	Join              Action = "join"
	Yield             Action = "yield"
	MarkLeaving       Action = "mark-leaving"
	Reset             Action = "reset"
	Fetch             Action = "fetch"
	MarkChanging      Action = "mark-changing"
	UpgradeCluster    Action = "upgrade-cluster"
	UpgradeNode       Action = "upgrade-node"
	UpdateAddons      Action = "update-addons"
	MarkChanged       Action = "mark-changed"
	BackUp            Action = "back-up"
	Unpack            Action = "unpack"
	CopyData          Action = "copy-data"
	ForceQuorum       Action = "force-quorum"
	Conclude          Action = "conclude"
	RenewMaster       Action = "renew-master"
	RenewKubelet      Action = "renew-kubelet"
	Restart           Action = "restart"
	Confirm           Action = "confirm"
)

// The actions on the cluster.
const (
	AwaitAPI     Action = "await-api"
	DefineKind   Action = "define-kind"
	Enrol        Action = "enrol"
	Record       Action = "record"
	AwaitNode    Action = "await-node"
	Drain        Action = "drain"
	CheckHealth  Action = "check-health"
	Vacate       Action = "vacate"
	RemoveMember Action = "remove-member"
	DeleteNode   Action = "delete-node"
	DeletePods   Action = "delete-pods"
	Forget       Action = "forget"
	ApplyFlannel Action = "apply-flannel"
	InstallBerth Action = "install-berth"
)

// A Step is one line of a plan.
type Step struct {
	Action Action
	// Machine is empty for a step of the whole cluster.
	Machine string
	Title   string
	// Harm is set if it needs consent.
	Harm Harm

	// Some actions need one of these.
	Component supply.Component
	Part      render.Part
	Images    []string
	Member    uint64
	Changes   []facts.Change
	// Aside makes a reset keep etcd's data. Ready makes a health check ask for a ready Node.
	Aside, Ready bool
	// Signer is the master whose CA signs for a kubelet.
	Signer string
}

// A Harm says what a step costs, with %s for its machines.
type Harm string

// The harms.
const (
	Removes  Harm = "takes %s out of the cluster, and what is stored there is lost"
	Evicts   Harm = "evicts the pods of %s, and their emptyDir data is lost"
	Rebuilds Harm = "ends the pods of %s, and their emptyDir data is lost; etcd's data is set aside"
	Rewinds  Harm = "takes the cluster back to the backup, on %s, which undoes all that has changed since"
	Forces   Harm = "makes %s the only member of etcd, and what it had not yet received is lost"
)

// Steps returns all of them, in an order in which they could run.
func (p *Plan) Steps() []Step { return slices.Concat(p.Stages...) }

// Lanes splits a stage by machine.
func Lanes(stage []Step) (lanes [][]Step) {
	index := map[string]int{}
	for _, step := range stage {
		if _, known := index[step.Machine]; !known {
			index[step.Machine], lanes = len(lanes), append(lanes, nil)
		}
		lanes[index[step.Machine]] = append(lanes[index[step.Machine]], step)
	}
	return lanes
}

// Lines has the steps for people. Machines that do the same in a stage share their lines.
func (p *Plan) Lines() (lines []string) {
	for i, stage := range p.Stages {
		var lanes []Remark
		for _, lane := range Lanes(stage) {
			var titles []string
			for _, step := range lane {
				titles = append(titles, step.Title)
			}
			lanes = append(lanes, Remark{lane[0].Machine, strings.Join(titles, "\n")})
		}
		number := fmt.Sprintf("%2d.", i+1)
		for _, lane := range gather(lanes) {
			titles := strings.Split(lane.Text, "\n")
			if len(titles) > 1 && lane.Machine != "" {
				lines, number = append(lines, fmt.Sprintf("%s %s:", number, lane.Machine)), "   "
				for _, title := range titles {
					lines = append(lines, "      "+title)
				}
				continue
			}
			for _, title := range titles {
				lines, number = append(lines, number+" "+Remark{lane.Machine, title}.String()), "   "
			}
		}
	}
	return lines
}

// Lines has remarks for people. Machines of which the same is said share a line.
func Lines(remarks []Remark) (lines []string) {
	for _, remark := range gather(remarks) {
		lines = append(lines, remark.String())
	}
	return lines
}

func (r Remark) String() string {
	if r.Machine == "" {
		return r.Text
	}
	return r.Machine + ": " + r.Text
}

func gather(remarks []Remark) (shared []Remark) {
	for _, remark := range remarks {
		i := slices.IndexFunc(shared, func(r Remark) bool { return r.Text == remark.Text && (r.Machine == "") == (remark.Machine == "") })
		if i < 0 {
			shared = append(shared, remark)
		} else if remark.Machine != "" {
			shared[i].Machine += ", " + remark.Machine
		}
	}
	return shared
}

func (p *Plan) refuse(machine, format string, args ...any) {
	p.Problems = append(p.Problems, Remark{machine, fmt.Sprintf(format, args...)})
}

func (p *Plan) warn(machine, format string, args ...any) {
	p.Warnings = append(p.Warnings, Remark{machine, fmt.Sprintf(format, args...)})
}

func (p *Plan) stage(steps ...Step) {
	if len(steps) > 0 {
		p.Stages = append(p.Stages, steps)
	}
}

// A machine is one of the file, or one that has left it and that the cluster still has a record of.
type machine struct {
	*render.Node
	host *facts.Host
}

func (m *machine) reachable() bool { return m.host.Unreachable == "" }

func (m *machine) step(action Action, format string, args ...any) Step {
	return Step{Action: action, Machine: m.Name, Title: fmt.Sprintf(format, args...)}
}

func (s Step) harming(harm Harm) Step {
	s.Harm = harm
	return s
}

func each(machines []*machine, step func(*machine) Step) (steps []Step) {
	for _, m := range machines {
		steps = append(steps, step(m))
	}
	return steps
}

func not(test func(*machine) bool) func(*machine) bool {
	return func(m *machine) bool { return !test(m) }
}

func only(machines []*machine, keep func(*machine) bool) []*machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return !keep(m) })
}

func names(machines []*machine) string {
	var list []string
	for _, m := range machines {
		list = append(list, m.Name)
	}
	return strings.Join(list, ", ")
}
