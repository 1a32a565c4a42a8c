package poolcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newReset(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset [MACHINE...]",
		Short: "Erase the cluster from a pool's hosts",
		Long: `Reset erases the cluster, with its Secrets and keys, from every host of the file, after consent and a backup. It
puts back what Berth replaced on a host that was in use. On other hosts the installed programs and images stay.

With names, it erases only those machines, without draining them, and the next apply joins them again. To take a
machine out for good, remove it from the file and apply.`,
		Example: fmt.Sprintf("  %[1]s pool reset --all --dry-run\n"+
			"  %[1]s pool reset --all\n  %[1]s pool reset gpu-3 && %[1]s pool apply", self),
	}
	access, change, sealing := newPoolAccess(cmd, self), newPoolChange(cmd), newSealFlags(cmd)
	change.takeMachineNames(cmd, "erase")
	cmd.Flags().BoolVar(&change.Rollout.NoBackup, "no-backup", false, "erase the cluster's last etcd member without a backup first")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return access.with(cmd, func(p *pool.Pool, file *poolfile.File, console *prompt.Console) error {
			if err := sealing.forFirstStep(change, "a reset of the whole cluster", file, console); err != nil {
				return err
			}
			return change.do(console, func(options pool.Options) (pool.Result, error) { return p.Reset(cmd.Context(), names, options) },
				func(result pool.Result) string {
					if result.Steps == 0 && len(names) > 0 {
						return "Nothing to do: there is nothing of the cluster on " + strings.Join(names, ", ") + "."
					} else if result.Steps == 0 {
						return "Nothing to do: there is no cluster of this pool on the hosts."
					}
					return "Erased. Images stay, and so does what pods wrote to hostPath and local volumes. " +
						"The packet filter's rules go at each host's next boot."
				})
		})
	}
	return cmd
}
