package poolcmd

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/interrupt"
	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/support"
)

// mostItemMiB is bounded, since a host's items pass through memory.
const mostItemMiB = 256

func newLogs(self string) *cobra.Command {
	var options pool.LogsOptions
	cmd := &cobra.Command{
		Use:   "logs",
		Short: "Collect facts and logs from all hosts into one archive, without secrets",
		Long: `Logs collects each host's facts, configuration, journals and the logs of its system pods, and what the API says
of the cluster, into an archive to send to whoever helps. It reads no key, kubeconfig or Secret, and masks what
looks like a secret in the rest. Names and addresses stay.

It changes nothing and takes no lock. It works while the API is down, and names the hosts that it cannot reach.`,
		Example: fmt.Sprintf("  %[1]s pool logs\n  %[1]s pool logs --since 2h -o outage.tar.gz\n  %[1]s pool logs --dry-run", self),
	}
	access, flags := newPoolAccess(cmd, self), cmd.Flags()
	flags.StringVarP(&options.Output, "output", "o", "", "the `file` to write, which must not exist (default POOL-logs-TIME.tar.gz)")
	flags.DurationVar(&options.Limits.Since, "since", 24*time.Hour, "how far back journals, pods' logs and events go")
	flags.IntVar(&options.Limits.ItemMiB, "limit-mib", 4, "how many MiB to keep of the end of each log or file")
	flags.DurationVar(&options.HostLimit, "timeout", 5*time.Minute, "how long collecting from one host may take")
	flags.IntVar(&options.Parallel, "parallel", 10, "how many hosts to collect from at once")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the plan, and write nothing")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch err := refuseEmptyFlags(cmd, "output"); {
		case err != nil:
			return err
		case options.Output == "-":
			return errors.New("--output must name a file; the archive is not written to standard output")
		case options.Limits.Since < time.Second:
			return fmt.Errorf("--since is %s; it must be at least 1s", options.Limits.Since)
		case options.Limits.ItemMiB < 1 || options.Limits.ItemMiB > mostItemMiB:
			return fmt.Errorf("--limit-mib is %d; it must be from 1 to %d", options.Limits.ItemMiB, mostItemMiB)
		case options.HostLimit < time.Second:
			return fmt.Errorf("--timeout is %s; it must be at least 1s", options.HostLimit)
		case options.Parallel < 1:
			return fmt.Errorf("--parallel is %d; it must be at least 1", options.Parallel)
		}
		return access.with(cmd, func(p *pool.Pool, file *poolfile.File, console *prompt.Console) error {
			options.Observer, options.Now = &progress{console: console}, time.Now()
			options.Output = cmp.Or(options.Output, file.Pool.Name+"-logs-"+options.Now.UTC().Format("20060102T150405Z")+".tar.gz")
			interrupt.MustCleanUp(cmd.Context()) // the archive is a draft until it is whole
			stop := console.Animate()
			collected, err := p.Logs(cmd.Context(), options)
			stop()
			switch {
			case err != nil:
				return err
			case options.DryRun:
				console.Say("This was a dry run: nothing was written.")
			default:
				printCollected(console, collected)
			}
			return nil
		})
	}
	return cmd
}

func printCollected(console *prompt.Console, collected pool.Collected) {
	answered := 0
	for _, host := range collected.Hosts {
		if host.Answered {
			answered++
		}
		if host.Trouble != "" {
			console.Print(display.WarningLine(host.String()))
		}
	}
	console.Say(fmt.Sprintf("Wrote %s (%.1f MiB), from %d of %d hosts.", collected.Path, float64(collected.Size)/(1<<20), answered,
		len(collected.Hosts)))
	if collected.Notes > 0 {
		console.Say(fmt.Sprintf("Its %s lists what is missing or cut short.", support.SummaryName))
	}
	console.Say("Secrets are left out or masked. Names and addresses are not, so look through it before you send it.")
}
