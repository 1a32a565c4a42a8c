// Command berth-sandbox runs a real Kubernetes control plane with Berth on it, and simulated nodes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/sandbox/component"
)

func main() {
	component.Dispatch()
	// Ahead of cobra, so that every argument reaches kubectl, completion requests too.
	if len(os.Args) > 1 && os.Args[1] == "kubectl" {
		component.Kubectl(os.Args[2:])
	}
	// The servers have their own logs. What the clients here would add is watches ending at Stop.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())

	root := &cobra.Command{
		Use:           "berth-sandbox",
		Short:         "A control plane to try Berth on",
		Long:          "berth-sandbox runs etcd, the API server, the controller manager, the scheduler and Berth on loopback.\n" + sandbox.Notice,
		Example:       "  berth-sandbox demo\n  berth-sandbox up --dir sandbox",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usage.PointToHelp)
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print the version of this program")
	// Kubernetes' libraries give every command a --version that does nothing here. This one takes its place.
	root.PersistentFlags().Bool("version", false, "")
	root.PersistentFlags().Lookup("version").Hidden = true
	root.AddCommand(newDemo(), newUp(), newBench(), newKubectl())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func addGatingFlag(cmd *cobra.Command, gating *install.Gating) {
	cmd.Flags().Var(gating, "gating", "how new pods get the gate (default policy)")
}

const starting = "Starting etcd, the API server, the controller manager and the scheduler on loopback.\n" + sandbox.Notice
