package cli

import "github.com/spf13/cobra"

func newPool(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pool",
		Short: "Build a cluster from machines that have only SSH",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(
		newPoolInit(self),
		newPoolCheck(self),
		newPoolSchema(self),
		newPoolBundle(self),
		newPoolImport(self),
	)
	return cmd
}
