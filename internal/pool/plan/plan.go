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

	"github.com/berth-dev/berth/internal/pool/render"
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
		for _, lane := range merge(lanes) {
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
	for _, remark := range merge(remarks) {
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

// merge makes one remark of those that say the same of several machines.
func merge(remarks []Remark) (shared []Remark) {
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
