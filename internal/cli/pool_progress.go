package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/plan"
)

// progress shows a pool's work: on a terminal as a live line for each machine, and elsewhere as a line
// when each step begins. Its fields are guarded by the console.
type progress struct {
	*console
	yes bool

	// begun counts over all plans, and the others over the one that runs.
	begun, started, total int
	running               []runningStep
}

type runningStep struct {
	machine, text string
	since         time.Time
}

func (p *progress) Show(next *plan.Plan) {
	var lines []string
	for _, warning := range plan.Lines(next.Warnings) {
		lines = append(lines, warningLine(warning))
	}
	if len(next.Stages) > 0 {
		lines = append(lines, "Plan:")
		for _, line := range next.Lines() {
			lines = append(lines, line[:len(line)-len(strings.TrimLeft(line, " "))]+plain(line))
		}
	}
	p.print(lines...)
	p.change(func() { p.started, p.total, p.live = 0, len(next.Steps()), p.lines })
}

func (p *progress) Consent(steps []plan.Step) error {
	if p.yes {
		return nil
	}
	var (
		harms    []plan.Harm
		machines = map[plan.Harm][]string{}
		costs    []string
	)
	for _, step := range steps {
		if machines[step.Harm] == nil {
			harms = append(harms, step.Harm)
		}
		if !slices.Contains(machines[step.Harm], step.Machine) {
			machines[step.Harm] = append(machines[step.Harm], step.Machine)
		}
	}
	for _, harm := range harms {
		costs = append(costs, fmt.Sprintf(string(harm), strings.Join(machines[harm], ", ")))
	}
	what := "The plan " + strings.Join(costs, ". It ") + "."
	if !p.attended() {
		return errors.New("stopped for consent. " + what + " To consent, add --yes")
	}
	if agreed, err := p.Confirm(what + " Go on?"); err != nil || !agreed {
		return errors.Join(errors.New("stopped, without consent"), err)
	}
	return nil
}

func (p *progress) Begin(step plan.Step) {
	p.change(func() {
		p.begun, p.started = p.begun+1, p.started+1
		text := fmt.Sprintf("[%d/%d] %s", p.started, max(p.total, p.started), plain(plan.Remark{Machine: step.Machine, Text: step.Title}.String()))
		if p.running = append(p.running, runningStep{step.Machine, text, time.Now()}); p.screen == nil {
			fmt.Fprintln(p.out, text)
		}
	})
}

func (p *progress) End(step plan.Step, err error) {
	p.change(func() {
		i := slices.IndexFunc(p.running, func(r runningStep) bool { return r.machine == step.Machine })
		switch ended := p.running[i]; {
		case p.screen != nil && err == nil:
			fmt.Fprintln(p.out, good.Render("✓"), ended)
		case p.screen != nil:
			fmt.Fprintln(p.out, bad.Render("✗"), ended)
		case err != nil:
			fmt.Fprintln(p.out, ended.text+": failed")
		}
		p.running = slices.Delete(p.running, i, i+1)
	})
}

func (p *progress) lines() (lines []string) {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	for _, r := range p.running {
		lines = append(lines, caution.Render(string(spinner[int(time.Since(r.since)/(250*time.Millisecond))%len(spinner)]))+" "+r.String())
	}
	return lines
}

func (r runningStep) String() string {
	if took := time.Since(r.since).Round(time.Second); took > time.Second {
		return fmt.Sprintf("%s (%s)", r.text, took)
	}
	return r.text
}
