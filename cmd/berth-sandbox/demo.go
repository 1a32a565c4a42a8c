package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/demo"
)

func newDemo() *cobra.Command {
	var options sandbox.Options
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Watch two teams' work wait for quota and then run",
		Example: "  berth-sandbox demo\n  berth-sandbox demo --gating webhook",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			fmt.Fprintln(cmd.OutOrStdout(), starting)
			return sandbox.Temporary(cmd.Context(), options, func(s *sandbox.Sandbox) error {
				return demo.Run(cmd.Context(), s, cmd.OutOrStdout())
			})
		},
	}
	addGatingFlag(cmd, &options.Gating)
	return cmd
}
