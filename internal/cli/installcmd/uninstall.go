package installcmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/install/connection"
	"github.com/berth-dev/berth/internal/install/uninstall"
)

// NewUninstall returns the command uninstall. Its examples call the program self.
func NewUninstall(self string, timers controller.Timers) *cobra.Command {
	var (
		options = uninstall.Options{WriteTimeout: timers.WriteTimeout}
		yes     bool
	)
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove Berth and release every waiting pod",
		Long: "Remove Berth and release every waiting pod. The quotas stay, and hold again after the next install.\n" +
			"The agent is removed too, unless a claim holds one of its devices. Then it stays, and --purge refuses.",
		Example: fmt.Sprintf("  %[1]s uninstall\n  %[1]s uninstall --purge --dry-run", self),
	}
	admin := newAdmin(cmd, 10*time.Minute)
	cmd.Flags().BoolVar(&options.Purge, "purge", false,
		"also delete every quota and device rule, the CRDs and the namespace; at a terminal it counts them and asks")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before --purge")
	cmd.Flags().BoolVar(&options.ReleaseOnly, "release-only", false,
		"stop Berth and release the pods, but leave the Deployment and the roles to the tool that applied them")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "show the plan, and change nothing")
	cmd.MarkFlagsMutuallyExclusive("purge", "release-only")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if console := prompt.For(cmd); console.Attended() && !yes {
			options.Confirm = console.Confirm
		}
		return admin.with(cmd, func(ctx context.Context, cluster *connection.Conn) error { return uninstall.Run(ctx, cluster, options) })
	}
	return cmd
}
