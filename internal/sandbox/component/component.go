// Package component holds the sandbox's servers, and kubectl. It is the only package of the product that links them.
package component

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-base/cli"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"
	kubectl "k8s.io/kubectl/pkg/cmd"
	kubectlutil "k8s.io/kubectl/pkg/cmd/util"
	apiserver "k8s.io/kubernetes/cmd/kube-apiserver/app"
	controllermanager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	scheduler "k8s.io/kubernetes/cmd/kube-scheduler/app"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/sandbox"
)

// Dispatch runs a server and exits, if a sandbox started this process for that. Otherwise it returns.
// Call it first in main.
func Dispatch() {
	if len(os.Args) < 3 || os.Args[1] != sandbox.ComponentCommand {
		return
	}
	os.Args = os.Args[2:]
	setVersion()
	go func() {
		// Standard input ends when the sandbox does.
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	switch name := os.Args[0]; name {
	case sandbox.Etcd:
		etcdmain.Main(os.Args)
		os.Exit(0)
	case sandbox.APIServer:
		os.Exit(cli.Run(apiserver.NewAPIServerCommand()))
	case sandbox.ControllerManager:
		os.Exit(cli.Run(controllermanager.NewControllerManagerCommand()))
	case sandbox.Scheduler:
		os.Exit(cli.Run(scheduler.NewSchedulerCommand()))
	case sandbox.Berth:
		os.Exit(cli.Run(newBerthCommand()))
	default:
		fmt.Fprintf(os.Stderr, "the sandbox has no server %q\n", name)
		os.Exit(2)
	}
}

func newBerthCommand() *cobra.Command {
	var (
		options    controller.Options
		kubeconfig string
	)
	cmd := &cobra.Command{
		Use: sandbox.Berth,
		RunE: func(*cobra.Command, []string) (err error) {
			log.SetLogger(klog.Background())
			if options.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
				return err
			}
			return controller.Run(signals.SetupSignalHandler(), options)
		},
	}
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "how to reach the API server")
	cmd.Flags().StringVar(&options.Address, "address", "", "where the webhooks listen")
	cmd.Flags().StringVar(&options.MetricsAddress, "metrics-address", "", "where the metrics are served")
	cmd.Flags().StringVar(&options.SocketsDir, "sockets-dir", "", "where the sidecar evaluators listen")
	cmd.Flags().Var(&options.Gating, "gating", "how new pods get the gate")
	return cmd
}

// Kubectl runs kubectl and exits.
func Kubectl(args []string) {
	os.Args = append([]string{"kubectl"}, args...)
	setVersion()
	_, _ = logs.GlogSetter(kubectl.GetLogVerbosity(os.Args)) // a bad -v is reported with the other flags
	kubectlutil.CheckErr(cli.RunNoErrOutput(kubectl.NewDefaultKubectlCommand()))
	os.Exit(0)
}
