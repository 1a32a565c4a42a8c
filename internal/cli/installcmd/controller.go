package installcmd

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/cli/connect"
	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/controller/certs"
	"github.com/berth-dev/berth/internal/install"
)

// pprofVariable can be added to an installed Deployment with `kubectl set env`, while its arguments are Berth's to set.
const pprofVariable = "BERTH_PPROF_PORT"

// NewController returns the command controller. Its examples call the program self.
func NewController(self string, timers controller.Timers) *cobra.Command {
	var (
		options = controller.Options{Deployed: true, SocketsDir: cmp.Or(os.Getenv(evaluator.DirVariable), evaluator.DefaultDir), Timers: timers}
		ip      net.IP
		network install.Network
	)
	cmd := &cobra.Command{
		Use:     "controller",
		Short:   "Run one replica of the controller, as the pods of an installation do",
		Example: fmt.Sprintf(`  %s controller --ip "$POD_IP" --gating webhook`, self),
		Args:    usage.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if ip == nil || ip.IsUnspecified() {
				return errors.New("--ip must be the pod's own address")
			}
			if port := os.Getenv(pprofVariable); port != "" && !cmd.Flags().Changed("pprof-port") {
				if err := cmd.Flags().Set("pprof-port", port); err != nil {
					return fmt.Errorf("%s: %w", pprofVariable, err)
				}
			}
			options.Client, err = certs.NewClient(network.ClientCA, network.ClientName)
			if err != nil {
				return err
			}
			log.SetLogger(klog.Background())
			options.Config, err = connect.OwnConfig()
			if err != nil {
				return err
			}
			options.Address, options.MetricsAddress = net.JoinHostPort(ip.String(),
				fmt.Sprint(network.WebhookPort)), net.JoinHostPort(ip.String(), fmt.Sprint(network.MetricsPort))
			return controller.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().IPVar(&ip, "ip", nil, "the pod's address, on which it listens and the other replicas reach it")
	cmd.Flags().Var(&options.Gating, "gating", "how new pods get the gate (default: policy where the cluster has it)")
	cmd.Flags().Int32Var(&network.WebhookPort, "webhook-port", install.HostWebhookPort, "the port of the webhooks")
	cmd.Flags().Int32Var(&network.MetricsPort, "metrics-port", install.MetricsPort, "the port of the metrics and the probes")
	cmd.Flags().IntVar(&options.PprofPort, "pprof-port", 0,
		"serve Go's profiles at /debug/pprof/ on this port of 127.0.0.1 (default: $"+pprofVariable+", or else off)")
	cmd.Flags().BytesBase64Var(&network.ClientCA, "client-ca-data", nil,
		"the authority of a client certificate that the API server must show to the webhooks, as PEM in `base64`")
	cmd.Flags().StringVar(&network.ClientName, "client-name", "", "the common name of that certificate")
	return cmd
}
