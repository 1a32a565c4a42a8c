package poolcmd

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newApply(self string) *cobra.Command {
	var batch string
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Make the hosts of a pool file into a cluster with Berth on it",
		Long: `Apply asks each host what it has, shows a plan, and runs it. A machine that is new in the file joins, and one
that has left the file is drained and taken out, after consent. Changed versions and settings are rolled out
after a backup: to one control-plane node at a time, and then to the workers in batches. It is safe to repeat,
and to interrupt: the next apply goes on from there.`,
		Example: fmt.Sprintf("  %[1]s pool apply\n"+
			"  %[1]s pool apply -f lab.yaml --dry-run\n  %[1]s pool apply --bundle pool-bundle.zip\n"+
			"  %[1]s pool apply --batch-size 5 -R team-keys.txt", self),
	}
	access, change, supply, sealing, flags := newPoolAccess(cmd,
		self), newPoolChange(cmd), newPoolSupply(cmd), newSealFlags(cmd), cmd.Flags()
	flags.DurationVar(&change.DrainTimeout, "drain-timeout", 5*time.Minute,
		"how long the pods of a machine that leaves or is upgraded may take")
	flags.StringVar(&batch, "batch-size", "10%", "how many workers to upgrade at once, or what share of them; at least one")
	flags.BoolVar(&change.Rollout.NoBackup, "no-backup", false, "upgrade without a backup first")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := change.checkRollout(batch); err != nil {
			return err
		}
		return access.with(cmd, func(p *pool.Pool, file *poolfile.File, console *prompt.Console) error {
			if err := validatePool(cmd, file); err != nil {
				return err
			}
			if err := sealing.forFirstStep(change, "an upgrade", file, console); err != nil {
				return err
			}
			source, err := supply.open(&file.Pool.Spec)
			if err != nil {
				return err
			}
			defer source.Close()
			return change.do(console, func(options pool.Options) (pool.Result, error) { return p.Apply(cmd.Context(), source, options) },
				func(result pool.Result) string {
					if result.Steps == 0 {
						return "Nothing to do: the pool is as the file says."
					}
					return fmt.Sprintf("The pool is as the file says, with its API at %s. To use it:\n%s", result.Last.Pool.Endpoint,
						access.kubeconfigHint())
				})
		})
	}
	return cmd
}

// checkRollout checks --drain-timeout, and takes the value of --batch-size.
func (c *poolChange) checkRollout(batch string) (err error) {
	if c.DrainTimeout <= 0 {
		return fmt.Errorf("--drain-timeout is %s; it must be more than zero", c.DrainTimeout)
	}
	c.Rollout.Batch, err = parseBatch(batch)
	return err
}

func parseBatch(text string) (intstr.IntOrString, error) {
	number, share := strings.CutSuffix(text, "%")
	switch size, err := strconv.ParseInt(number, 10, 32); {
	case err != nil || size < 1 || share && size > 100:
		return intstr.IntOrString{}, fmt.Errorf("--batch-size is %q; it must be a number from 1, or a share from 1%% to 100%%", text)
	case share:
		return intstr.FromString(text), nil
	default:
		return intstr.FromInt32(int32(size)), nil
	}
}
