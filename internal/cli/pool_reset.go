package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newPoolReset(self string) *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:   "reset [MACHINE...]",
		Short: "Erase the cluster from a pool's hosts",
		Long: `Reset erases the cluster, with its Secrets and keys, from every host of the file, after consent and a backup. It
puts back what Berth replaced on a host that was in use. On other hosts the installed programs and images stay.

With names, it erases only those machines, without draining them, and the next apply joins them again. To take a
machine out for good, remove it from the file and apply.`,
		Example: fmt.Sprintf("  %[1]s pool reset --all --dry-run\n  %[1]s pool reset --all\n  %[1]s pool reset gpu-3 && %[1]s pool apply", self),
	}
	access, change, sealing := newPoolAccess(cmd, self), newPoolChange(cmd), newSealFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "erase every host of the file; --yes needs this or names")
	cmd.Flags().BoolVar(&change.Rollout.NoBackup, "no-backup", false, "erase the cluster's last etcd member without a backup first")
	cmd.Args = func(_ *cobra.Command, names []string) error {
		// A script's unset variable gives an empty argument or, without quotes, none.
		switch {
		case slices.ContainsFunc(names, func(name string) bool { return strings.TrimSpace(name) == "" }):
			return errors.New("a machine's name is empty")
		case all && len(names) > 0:
			return errors.New("--all erases every machine, so it takes no names")
		case !all && len(names) == 0 && change.yes && !change.DryRun:
			return errors.New("no machine is named; to erase the whole cluster without being asked, add --all")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return access.with(cmd, func(p *pool.Pool, file *poolfile.File, console *console) error {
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
					return "Erased. Images stay, and so does what pods wrote to hostPath and local volumes. The packet filter's rules go at each host's next boot."
				})
		})
	}
	return cmd
}
