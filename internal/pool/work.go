package pool

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// An Observer is told of the work. Begin and End are called for many machines at once.
type Observer interface {
	// Show is called for each plan that has something to say, before any of it runs.
	Show(*plan.Plan)
	// Consent returns why steps that do harm may not run.
	Consent([]plan.Step) error
	Begin(plan.Step)
	End(plan.Step, error)
	Say(string)
}

// Options are for every operation that has a plan.
type Options struct {
	Observer Observer
	DryRun   bool
	// Parallel is how many machines are worked on at once.
	Parallel     int
	DrainTimeout time.Duration
	Rollout      plan.Rollout
	// Seal is called once, before a plan with a backup runs. BackupPath is empty for a new name in the
	// file's folder for backups.
	Seal       func() (backup.Seal, error)
	BackupPath string
}

// A Result is of work that has ended without an error.
type Result struct {
	// Steps is how many ran, or in a dry run would.
	Steps int
	// Last is the plan that had no more to do, or that of a dry run.
	Last *plan.Plan
}

const mostDrops = 3

// A work is one operation, from its first look at the hosts to its last plan.
type work struct {
	*Pool
	Options
	source supply.Source
	decide func(*facts.Pool) *plan.Plan
	// restored is the backup to restore.
	restored  *backup.Backup
	rebooting RebootRequest

	held      *hold
	seal      *backup.Seal
	result    Result
	shown     []string
	consented []plan.Step
	// disturbedBerth says that a plan has had a step which can end the term of Berth's leader.
	disturbedBerth bool
}

// do takes no lock until there is something to do, and consent to it.
func (w *work) do(ctx context.Context) (Result, error) {
	seen, err := w.Look(ctx)
	if err != nil {
		return w.result, err
	}
	busy := false
	for _, name := range slices.Sorted(maps.Keys(seen.Hosts)) {
		host := seen.Hosts[name]
		if host.LockedBy != "" {
			return w.result, lockedError(name, host.LockedBy)
		}
		busy = busy || host.Busy
		if host.Busy && w.DryRun {
			w.Observer.Say(name + ": a step of an earlier run goes on, so the plan may change")
		}
	}
	if !busy || w.DryRun {
		if done, err := w.propose(w.decide(seen)); done || err != nil {
			return w.result, err
		}
	}
	for holder, drops := whoAmI(), 1; ; drops++ {
		err := w.locked(ctx, seen, holder)
		if err == nil && w.disturbedBerth {
			w.awaitBerth(ctx)
		}
		if !errors.Is(err, remote.ErrDropped) || drops == mostDrops || ctx.Err() != nil {
			return w.result, err
		}
		w.Observer.Say(err.Error() + "; looking again")
		if seen, err = w.Look(ctx); err != nil {
			return w.result, err
		}
	}
}

func (w *work) locked(ctx context.Context, seen *facts.Pool, holder string) error {
	ctx, lose := context.WithCancelCause(ctx)
	held := &hold{lose: lose, holder: holder, hosts: map[string]bool{}, locks: map[string][]*remote.Lock{}}
	w.held = held
	defer held.release()
	if _, err := w.take(ctx, held, seen); err != nil {
		return err
	}
	for past := new(rounds); ; {
		seen, err := w.lookAlone(ctx, held)
		if err != nil {
			return err
		}
		next := w.decide(seen)
		if err := past.admit(next, seen); err != nil {
			return err
		}
		if done, err := w.propose(next); done || err != nil {
			return err
		}
		w.disturbedBerth = w.disturbedBerth || slices.ContainsFunc(next.Steps(), plan.Step.DisturbsBerth)
		if err := w.run(ctx, next, seen); err != nil || next.Final {
			return err
		}
	}
}

// lookAlone returns facts that were gathered while every host was locked and at rest.
func (w *work) lookAlone(ctx context.Context, held *hold) (*facts.Pool, error) {
	for {
		seen, err := w.Look(ctx)
		if err != nil {
			return nil, err
		}
		took, err := w.take(ctx, held, seen)
		if err != nil {
			return nil, err
		}
		if waited, err := w.outwait(ctx, seen, w.Observer); err != nil || !took && !waited {
			return seen, err
		}
	}
}

// propose shows a plan unless it has just been shown, and gets consent to what is new in it.
func (w *work) propose(next *plan.Plan) (done bool, err error) {
	w.result.Last = next
	if lines := slices.Concat(plan.Lines(next.Problems), plan.Lines(next.Warnings), next.Lines()); len(lines) > 0 && !slices.Equal(lines, w.shown) {
		w.Observer.Show(next)
		w.shown = lines
	}
	if problems := plan.Lines(next.Problems); len(problems) > 0 {
		return true, &Refusal{Problems: problems, Started: w.result.Steps > 0}
	}
	if w.DryRun || len(next.Stages) == 0 {
		if w.DryRun {
			w.result.Steps = len(next.Steps())
		}
		return true, nil
	}
	unasked := slices.DeleteFunc(next.Steps(), func(step plan.Step) bool {
		return step.Harm == "" || slices.ContainsFunc(w.consented, func(given plan.Step) bool { return given.Machine == step.Machine && given.Action == step.Action })
	})
	if len(unasked) > 0 {
		w.consented = append(w.consented, unasked...)
		if err := w.Observer.Consent(unasked); err != nil {
			return false, err
		}
	}
	if w.seal == nil && slices.ContainsFunc(next.Steps(), func(step plan.Step) bool { return step.Action == plan.BackUp }) {
		seal, err := w.Seal()
		w.seal = &seal
		return false, err
	}
	return false, nil
}

// A Refusal has all that keeps a plan from running.
type Refusal struct {
	Problems []string
	// Started says that an earlier plan has run.
	Started bool
}

func (r *Refusal) Error() string {
	heading := "nothing was changed, because:"
	if r.Started {
		heading = "the rest cannot be done, because:"
	}
	return heading + "\n  - " + strings.Join(r.Problems, "\n  - ")
}
