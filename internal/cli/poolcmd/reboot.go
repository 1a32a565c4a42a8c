package poolcmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newReboot(self string) *cobra.Command {
	var (
		batch   string
		request pool.RebootRequest
	)
	cmd := &cobra.Command{
		Use:   "reboot [MACHINE...]",
		Short: "Drain and reboot a pool's hosts, a few at a time",
		Long: `Reboot drains each machine after consent, reboots its host, waits until its Node is ready, and opens it again.
Control-plane nodes go one at a time, and only while all others serve. The workers follow in batches. With
--all, it reboots every machine of the file.

If it is interrupted, run it again with the same names: it goes on, and reboots no host twice.`,
		Example: fmt.Sprintf("  %[1]s pool reboot --all --dry-run\n"+
			"  %[1]s pool reboot --all --batch-size 5\n  %[1]s pool reboot gpu-3 gpu-4", self),
	}
	access, change, flags := newPoolAccess(cmd, self), newPoolChange(cmd), cmd.Flags()
	flags.DurationVar(&change.DrainTimeout, "drain-timeout", 5*time.Minute, "how long the pods of a machine may take to leave it")
	flags.DurationVar(&request.Timeout, "reboot-timeout", 20*time.Minute, "how long a host may take to go down and answer SSH again")
	flags.StringVar(&batch, "batch-size", "10%", "how many workers to reboot at once, or what share of the pool's; at least one")

	change.takeMachineNames(cmd, "reboot")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if err := change.checkRollout(batch); err != nil {
			return err
		}
		if request.Timeout <= 0 {
			return fmt.Errorf("--reboot-timeout is %s; it must be more than zero", request.Timeout)
		}
		request.Named = names
		return access.with(cmd, func(p *pool.Pool, _ *poolfile.File, console *prompt.Console) error {
			return change.do(console, func(options pool.Options) (pool.Result, error) { return p.Reboot(cmd.Context(), request, options) },
				describeReboot)
		})
	}
	return cmd
}

func describeReboot(result pool.Result) string {
	var rebooted []string
	for _, step := range result.Last.Steps() {
		if step.Action == plan.RebootHost {
			rebooted = append(rebooted, step.Machine)
		}
	}
	switch {
	case len(rebooted) > 0:
		return "Rebooted, and back in the cluster: " + strings.Join(rebooted, ", ") + "."
	case result.Steps > 0:
		return "The earlier reboot is finished, and no host was rebooted now. For another reboot, run the command again."
	}
	return "Nothing to do: no machine of the file is in the cluster."
}
