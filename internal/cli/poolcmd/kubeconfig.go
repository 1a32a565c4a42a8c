package poolcmd

import (
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newKubeconfig(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print an administrator's kubeconfig for a pool's cluster",
		Long: "Kubeconfig prints one whose cluster and context have the pool's name. " +
			"It holds a private key that can do anything in the cluster.",
		Example: fmt.Sprintf("  (umask 077; %s pool kubeconfig > kubeconfig)\n  export KUBECONFIG=$PWD/kubeconfig", self),
	}
	access := newPoolAccess(cmd, self)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return access.with(cmd, func(p *pool.Pool, _ *poolfile.File, _ *prompt.Console) error {
			config, err := p.Kubeconfig(cmd.Context())
			if err != nil {
				return err
			}
			text, err := clientcmd.Write(*config)
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		})
	}
	return cmd
}
