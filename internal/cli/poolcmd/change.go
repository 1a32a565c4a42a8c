package poolcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/interrupt"
	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// poolChange has the flags of a command that plans and then changes hosts.
type poolChange struct {
	pool.Options
	yes bool
}

// newPoolPlan is for a command that asks no consent, and works on one machine.
func newPoolPlan(cmd *cobra.Command) *poolChange {
	c := &poolChange{Options: pool.Options{Parallel: 1}}
	cmd.Flags().BoolVar(&c.DryRun, "dry-run", false, "show the plan, and change nothing")
	return c
}

func newPoolChange(cmd *cobra.Command) *poolChange {
	c, flags := newPoolPlan(cmd), cmd.Flags()
	flags.BoolVarP(&c.yes, "yes", "y", false, "consent to steps that evict pods, erase data or take over a host that is in use")
	flags.IntVar(&c.Parallel, "parallel", 25, "how many machines to work on at once")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if c.Parallel < 1 {
			return fmt.Errorf("--parallel is %d; it must be at least 1", c.Parallel)
		}
		return nil
	}
	return c
}

// takeMachineNames has a command take names, or --all. A script's unset variable gives an empty argument
// or, without quotes, none. So naming no machine means all only where the user sees the plan and is asked.
func (c *poolChange) takeMachineNames(cmd *cobra.Command, verb string) {
	all := cmd.Flags().Bool("all", false, verb+" every machine of the file; --yes needs this or names")
	cmd.Args = func(_ *cobra.Command, names []string) error {
		switch {
		case slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" }):
			return errors.New("a machine's name is empty")
		case *all && len(names) > 0:
			return errors.New("--all means every machine, so it takes no names")
		case !*all && len(names) == 0 && c.yes && !c.DryRun:
			return fmt.Errorf("no machine is named; to %s every machine without being asked, add --all", verb)
		}
		return nil
	}
}

// do shows the work, and ends with an error if a machine had to be left out.
func (c *poolChange) do(console *prompt.Console, work func(pool.Options) (pool.Result, error), closing func(pool.Result) string) error {
	interrupt.MustCleanUp(console.Context()) // the work takes locks on the hosts
	shown := &progress{console: console, yes: c.yes}
	c.Observer = shown
	stop := console.Animate()
	result, err := work(c.Options)
	stop()
	switch _, refused := errors.AsType[*pool.Refusal](err); {
	case err != nil && !refused && shown.begun > 0 && !errors.Is(err, pool.ErrRestored):
		return fmt.Errorf("%w\nIt is safe to run the command again, which goes on from here", err)
	case err != nil:
		return err
	case c.DryRun && result.Steps > 0:
		console.Say("This was a dry run: nothing was changed.")
	case len(result.Last.Absent) > 0:
		return fmt.Errorf("all else is done, but not for %s; see the warnings", strings.Join(result.Last.Absent, ", "))
	default:
		console.Say(closing(result))
	}
	return nil
}

// poolSupply has the flag of a command that may install programs and images.
type poolSupply struct {
	cmd    *cobra.Command
	bundle string
}

func newPoolSupply(cmd *cobra.Command) *poolSupply {
	s := &poolSupply{cmd: cmd}
	cmd.Flags().StringVar(&s.bundle, "bundle", "",
		"take programs and images from a file that pool bundle wrote, and none from the internet")
	return s
}

func (s *poolSupply) open(spec *berth.PoolSpec) (supply.Source, error) {
	if err := refuseEmptyFlags(s.cmd, "bundle"); err != nil {
		return nil, err
	} else if s.bundle != "" {
		return supply.OpenBundle(s.bundle, spec)
	}
	return supply.Online(spec), nil
}
