package installcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/install/forcerelease"
)

// NewRelease returns the command release. Its examples call the program self.
func NewRelease(self string) *cobra.Command {
	var why string
	cmd := &cobra.Command{
		Use:   "release POD",
		Short: "Let a waiting pod past its quotas, in an emergency",
		Long: "Let a waiting pod past its quotas. It takes a cluster administrator, and works while Berth is down.\n" +
			"The pod is charged, and an event says who released it.",
		Example: fmt.Sprintf("  %s release -n vision train-0 --reason 'restoring the database'", self),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.Contains(strings.TrimPrefix(args[0], "pod/"), "/") {
				return fmt.Errorf("name one pod, and its namespace with -n, as in: %s release -n vision train-0", self)
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	target := connect.NewTarget(cmd)
	cmd.Flags().StringVar(&why, "reason", "", "words to add to the event")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		namespace, _, err := target.Flags.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return err
		}
		cluster, err := administer(cmd, target.Flags)
		if err != nil {
			return err
		}
		return forcerelease.Pod(cmd.Context(), cluster, types.NamespacedName{Namespace: namespace, Name: strings.TrimPrefix(args[0], "pod/")}, why)
	}
	return cmd
}
