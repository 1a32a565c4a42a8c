package main

import (
	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/sandbox/component"
)

// newKubectl is mostly for the help, since main hands kubectl its arguments ahead of cobra.
func newKubectl() *cobra.Command {
	return &cobra.Command{
		Use:     "kubectl",
		Short:   "Run kubectl, which honours KUBECONFIG",
		Example: "  export KUBECONFIG=$PWD/sandbox/kubeconfig\n  berth-sandbox kubectl apply -f examples/team.yaml",
		Run:     func(_ *cobra.Command, args []string) { component.Kubectl(args) },
	}
}
