package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/bench"
)

func newBench() *cobra.Command {
	var (
		options sandbox.Options
		load    bench.Options
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure Berth beside no quota and native ResourceQuota",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if min(load.Rounds, load.Pods, load.Waiting) < 1 {
				return errors.New("--rounds, --pods and --waiting must each be at least 1")
			}
			fmt.Fprintln(cmd.ErrOrStderr(), starting)
			return sandbox.Temporary(cmd.Context(), options, func(s *sandbox.Sandbox) error {
				return bench.Run(cmd.Context(), s, load, cmd.OutOrStdout(), cmd.ErrOrStderr())
			})
		},
	}
	cmd.Flags().IntVar(&load.Rounds, "rounds", 5, "measured rounds for each system")
	cmd.Flags().IntVar(&load.Pods, "pods", 1000, "pods created in a round")
	cmd.Flags().IntVar(&load.Waiting, "waiting", 1000, "pods that wait while releases are timed")
	addGatingFlag(cmd, &options.Gating)
	return cmd
}
