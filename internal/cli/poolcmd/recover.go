package poolcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newRecover(self string) *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Give etcd a quorum again after most control-plane nodes are lost",
		Long: `Recover makes one surviving control-plane node the only member of etcd, after consent, and after it has set a
copy of that node's data aside. It needs no backup. Make sure first that the lost control-plane nodes are off.

The cluster then has one control-plane node. Remove the lost ones from the pool file or bring them back, and
apply.`,
		Example: fmt.Sprintf("  %[1]s pool recover --dry-run\n  %[1]s pool recover\n  %[1]s pool recover --from m2", self),
	}
	access, change := newPoolAccess(cmd, self), newPoolChange(cmd)
	cmd.Flags().StringVar(&from, "from", "", "the control-plane node to go on from; by default the one with the latest data")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseEmptyFlags(cmd, "from"); err != nil {
			return err
		}
		return access.with(cmd, func(p *pool.Pool, _ *poolfile.File, console *prompt.Console) error {
			return change.do(console, func(options pool.Options) (pool.Result, error) { return p.Recover(cmd.Context(), from, options) },
				func(result pool.Result) string {
					if result.Steps == 0 {
						return "Nothing to do: etcd has a quorum."
					}
					return fmt.Sprintf("etcd has a quorum again. Take a backup, and then give it back its other members:\n"+
						"  %[1]s pool backup%[2]s\n  %[1]s pool apply%[2]s", self, access.flags())
				})
		})
	}
	return cmd
}
