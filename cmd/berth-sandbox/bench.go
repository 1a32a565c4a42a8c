package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/bench"
)

func newBench() *cobra.Command {
	var (
		options sandbox.Options
		load    bench.Options
	)
	sizes := []struct {
		value       *int
		name, usage string
		initial     int
	}{
		{&load.Rounds, "rounds", "measured rounds of each thing that is compared", 5},
		{&load.Pods, "pods", "rate, gang and members: pods created in a round", 1000},
		{&load.Waiting, "waiting", "release: pods that wait", 1000},
		{&load.Members, "members", "members: namespaces under the larger cluster quota", 1000},
		{&load.Viewers, "viewers", "views: namespaces under the cluster quota", 5000},
		{&load.Flood, "flood", "flood: pods of the one tenant", 20_000},
		{&load.Running, "running", "memory: pods past the gate", 100_000},
	}
	cmd := &cobra.Command{
		Use:     "bench [MEASURE...]",
		Short:   "Measure Berth beside no quota and native ResourceQuota",
		Long:    "Each measure runs on a control plane of its own. The default is rate and release.\n",
		Example: "  berth-sandbox bench\n  berth-sandbox bench rate --gating webhook --rounds 32\n  berth-sandbox bench release --waiting 10000",
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, size := range sizes {
				if *size.value < 1 {
					return fmt.Errorf("--%s must be at least 1", size.name)
				}
			}
			measures := bench.Measures[:2]
			if len(names) > 0 {
				measures = nil
			}
			for _, name := range names {
				i := slices.Index(cmd.ValidArgs, name)
				if i < 0 {
					return fmt.Errorf("there is no measure %q; choose from %s", name, strings.Join(cmd.ValidArgs, ", "))
				}
				measures = append(measures, bench.Measures[i])
			}
			fmt.Fprintln(cmd.ErrOrStderr(), starting)
			for _, measure := range measures {
				if err := sandbox.Temporary(cmd.Context(), options, func(s *sandbox.Sandbox) error {
					return measure.Run(cmd.Context(), s, load, cmd.OutOrStdout(), cmd.ErrOrStderr())
				}); err != nil {
					return err
				}
			}
			return nil
		},
	}
	for _, measure := range bench.Measures {
		cmd.Long += fmt.Sprintf("\n  %-9s %s", measure.Name, measure.About)
		cmd.ValidArgs = append(cmd.ValidArgs, measure.Name)
	}
	for _, size := range sizes {
		cmd.Flags().IntVar(size.value, size.name, size.initial, size.usage)
	}
	addGatingFlag(cmd, &options.Gating)
	return cmd
}
