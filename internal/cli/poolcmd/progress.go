package poolcmd

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool/plan"
)

// progress shows a pool's work: on a terminal as a live line for each machine, and elsewhere as a line
// when each step begins. Its fields are guarded by the console.
type progress struct {
	console *prompt.Console
	yes     bool

	// begun counts over all plans, and the others over the one that runs.
	begun, started, total int
	running               []runningStep
}

type runningStep struct {
	machine, text string
	since         time.Time
}

func (p *progress) Say(text string) { p.console.Say(text) }

func (p *progress) Show(next *plan.Plan) {
	var lines []string
	for _, warning := range plan.Lines(next.Warnings) {
		lines = append(lines, display.WarningLine(warning))
	}
	if len(next.Stages) > 0 {
		lines = append(lines, "Plan:")
		for _, line := range next.Lines() {
			lines = append(lines, line[:len(line)-len(strings.TrimLeft(line, " "))]+display.Plain(line))
		}
	}
	p.console.Print(lines...)
	p.console.Update(func(io.Writer) { p.started, p.total = 0, len(next.Steps()) })
	p.console.SetLiveLines(p.lines)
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
	if !p.console.Attended() {
		return errors.New("stopped for consent. " + what + " To consent, add --yes")
	}
	if agreed, err := p.console.Confirm(what + " Go on?"); err != nil || !agreed {
		return errors.Join(errors.New("stopped, without consent"), err)
	}
	return nil
}

func (p *progress) Begin(step plan.Step) {
	p.console.Update(func(out io.Writer) {
		p.begun, p.started = p.begun+1, p.started+1
		text := fmt.Sprintf("[%d/%d] %s", p.started, max(p.total, p.started),
			display.Plain(plan.Remark{Machine: step.Machine, Text: step.Title}.String()))
		p.running = append(p.running, runningStep{step.Machine, text, time.Now()})
		if !p.console.ShowsLiveLines() {
			fmt.Fprintln(out, text)
		}
	})
}

func (p *progress) End(step plan.Step, err error) {
	p.console.Update(func(out io.Writer) {
		i := slices.IndexFunc(p.running, func(r runningStep) bool { return r.machine == step.Machine })
		switch ended := p.running[i]; {
		case p.console.ShowsLiveLines() && err == nil:
			fmt.Fprintln(out, display.Good.Render("✓"), ended)
		case p.console.ShowsLiveLines():
			fmt.Fprintln(out, display.Bad.Render("✗"), ended)
		case err != nil:
			fmt.Fprintln(out, ended.text+": failed")
		}
		p.running = slices.Delete(p.running, i, i+1)
	})
}

func (p *progress) lines() (lines []string) {
	spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	for _, r := range p.running {
		lines = append(lines,
			display.Caution.Render(string(spinner[int(time.Since(r.since)/(250*time.Millisecond))%len(spinner)]))+" "+r.String())
	}
	return lines
}

func (r runningStep) String() string {
	if took := time.Since(r.since).Round(time.Second); took > time.Second {
		return fmt.Sprintf("%s (%s)", r.text, took)
	}
	return r.text
}
