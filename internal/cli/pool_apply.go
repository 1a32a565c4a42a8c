package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// poolChange has the flags of a command that plans and then changes hosts.
type poolChange struct {
	pool.Options
	yes bool
}

func newPoolChange(cmd *cobra.Command) *poolChange {
	c, flags := &poolChange{}, cmd.Flags()
	flags.BoolVar(&c.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.BoolVarP(&c.yes, "yes", "y", false, "consent to steps that evict pods or erase data")
	flags.IntVar(&c.Parallel, "parallel", 25, "how many machines to work on at once")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if c.Parallel < 1 {
			return fmt.Errorf("--parallel is %d; it must be at least 1", c.Parallel)
		}
		return nil
	}
	return c
}

// do shows the work, and ends with an error if a machine had to be left out.
func (c *poolChange) do(console *console, work func(pool.Options) (pool.Result, error), closing func(pool.Result) string) error {
	shown := &progress{console: console, yes: c.yes}
	c.Observer = shown
	stop := console.animate()
	result, err := work(c.Options)
	stop()
	switch _, refused := errors.AsType[*pool.Refusal](err); {
	case err != nil && !refused && shown.begun > 0:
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

func newPoolApply(self string) *cobra.Command {
	var bundle string
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the hosts of a pool file into a cluster with Berth on it",
		Long: `Apply asks each host what it has, shows a plan, and runs it. A machine that is new in the file joins, and one
that has left the file is drained and taken out, after consent. It is safe to repeat, and to interrupt: the
next apply goes on from there.`,
		Example: fmt.Sprintf("  %[1]s pool apply\n  %[1]s pool apply -f lab.yaml --dry-run\n  %[1]s pool apply --bundle pool-bundle.zip", self),
	}
	access, change := newPoolAccess(cmd, self), newPoolChange(cmd)
	cmd.Flags().StringVar(&bundle, "bundle", "", "take programs and images from a file that pool bundle wrote, and none from the internet")
	cmd.Flags().DurationVar(&change.DrainTimeout, "drain-timeout", 5*time.Minute, "how long the pods of a machine that leaves may take")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if change.DrainTimeout <= 0 {
			return fmt.Errorf("--drain-timeout is %s; it must be more than zero", change.DrainTimeout)
		}
		// As from a script's unset variable, which must not send the hosts to the internet.
		if cmd.Flags().Changed("bundle") && bundle == "" {
			return errors.New("--bundle is empty")
		}
		return access.with(cmd, func(p *pool.Pool, file *poolfile.File, console *console) (err error) {
			var source supply.Source
			if bundle == "" {
				source, err = supply.Online(&file.Pool.Spec)
			} else {
				source, err = supply.OpenBundle(bundle, &file.Pool.Spec)
			}
			if err != nil {
				return err
			}
			defer source.Close()
			return change.do(console, func(options pool.Options) (pool.Result, error) { return p.Apply(cmd.Context(), source, options) },
				func(result pool.Result) string {
					if result.Steps == 0 {
						return "Nothing to do: the pool is as the file says."
					}
					return fmt.Sprintf("The pool is as the file says, with its API at %s. To use it:\n  (umask 077; %s pool kubeconfig%s > kubeconfig)",
						result.Last.Pool.Endpoint, self, access.flags())
				})
		})
	}
	return cmd
}

// flags are those with which another command reaches the same pool.
func (a *poolAccess) flags() (text string) {
	if a.path != poolfile.DefaultPath {
		text += " -f " + a.path
	}
	if a.ssh.ConfigFile != "" {
		text += " --ssh-config " + a.ssh.ConfigFile
	}
	return text
}
