package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/sandbox"
)

func newUp() *cobra.Command {
	var options sandbox.Options
	cmd := &cobra.Command{
		Use:   "up --dir DIR",
		Short: "Run a sandbox until it is signalled",
		Long: "Run a sandbox until it is signalled. DIR/kubeconfig appears once everything is ready. The data stays in DIR.\n" + sandbox.Notice + "\n" +
			"A pod succeeds after the time in its " + sandbox.RunForAnnotation + " annotation, such as 30s. Without one it runs until it is deleted.\n" +
			"With --run: " + sandbox.ProgramsNotice,
		Example: "  berth-sandbox up --dir ./sandbox\n  KUBECONFIG=./sandbox/kubeconfig berth-sandbox kubectl get nodes",
		Args: func(cmd *cobra.Command, args []string) error {
			if options.Dir == "" {
				return errors.New("--dir must name the folder for the sandbox's data, as in: berth-sandbox up --dir sandbox")
			}
			return cobra.NoArgs(cmd, args)
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := cmd.OutOrStdout()
			fmt.Fprintln(out, starting)
			if len(options.Programs) > 0 {
				fmt.Fprintln(out, sandbox.ProgramsNotice)
			}
			s, err := sandbox.Start(cmd.Context(), options)
			if err != nil {
				return err
			}
			defer s.Stop()
			if options.Bare {
				fmt.Fprintln(out, "Ready, without Berth.")
			} else {
				fmt.Fprintf(out, "Ready. Berth gates pods by %s.\nIts metrics are at %s, for the bearer token in the kubeconfig.\n", s.Gating, s.MetricsURL)
			}
			fmt.Fprintf(out, "\n  export KUBECONFIG=%q\n", s.Kubeconfig())
			if !options.Bare {
				fmt.Fprintf(out, "  export %s=%q  # for sidecar evaluators\n", evaluator.DirVariable, s.SocketsDir())
			}
			fmt.Fprint(out, "\nPress Ctrl-C to stop.\n")
			return s.Wait(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&options.Dir, "dir", "", "the folder for data, credentials and logs")
	cmd.Flags().BoolVar(&options.Bare, "bare", false, "leave out Berth and its CRDs")
	cmd.Flags().StringVar(&options.SocketsDir, "sockets-dir", "", "where Berth looks for sidecar evaluators (default DIR/sockets)")
	cmd.Flags().StringToStringVar(&options.Programs, "run", nil, "as `IMAGE=PROGRAM`, run that image's containers as local processes, with no isolation; may be repeated")
	cmd.Flags().StringVar(&options.Servers, "servers", "", "a `folder` whose kube-apiserver, kube-controller-manager and kube-scheduler replace the built-in ones")
	addGatingFlag(cmd, &options.Gating)
	return cmd
}
