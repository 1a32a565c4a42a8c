package poolcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newRenew(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Renew a pool's certificates, also after they have expired",
		Long: `Renew gives every control-plane node new certificates for a year, and restarts the control plane on one node at
a time. It then checks the dates of what each one serves. A kubelet that has failed to renew its own gets one
too. It needs only SSH. The CAs stay as they are.`,
		Example: fmt.Sprintf("  %[1]s pool renew --dry-run\n  %[1]s pool renew", self),
	}
	access, change := newPoolAccess(cmd, self), newPoolChange(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return access.with(cmd, func(p *pool.Pool, _ *poolfile.File, console *prompt.Console) error {
			return change.do(console, func(options pool.Options) (pool.Result, error) { return p.Renew(cmd.Context(), options) },
				func(pool.Result) string {
					return "The certificates are renewed. A kubeconfig that was printed earlier keeps its old date, so replace it:\n" +
						access.kubeconfigHint()
				})
		})
	}
	return cmd
}
