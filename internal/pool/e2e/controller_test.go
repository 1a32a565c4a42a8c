package e2e

import (
	"cmp"
	"net"
	"os"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/cli/connect"
	berthcontroller "github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/controller/certs"
)

// hastyController is the name under which the test binary is berth controller with a shorter write timeout. A leader
// waits that out whenever the last one has crashed, which these tests make it do again and again.
const hastyController = "hasty-controller"

func runHastyController() (err error) {
	options := berthcontroller.Options{Deployed: true, SocketsDir: cmp.Or(os.Getenv(evaluator.DirVariable), evaluator.DefaultDir), WriteTimeout: 5 * time.Second}
	flags := pflag.NewFlagSet(hastyController, pflag.ExitOnError)
	ip, webhookPort, metricsPort := flags.String("ip", "", ""), flags.String("webhook-port", "", ""), flags.String("metrics-port", "", "")
	clientCA, clientName := flags.BytesBase64("client-ca-data", nil, ""), flags.String("client-name", "", "")
	flags.Var(&options.Gating, "gating", "")
	if err := flags.Parse(os.Args[1:]); err != nil {
		return err
	}
	options.Address, options.MetricsAddress = net.JoinHostPort(*ip, *webhookPort), net.JoinHostPort(*ip, *metricsPort)
	if options.Client, err = certs.NewClient(*clientCA, *clientName); err != nil {
		return err
	}
	if options.Config, err = connect.OwnConfig(); err != nil {
		return err
	}
	log.SetLogger(klog.Background())
	return berthcontroller.Run(signals.SetupSignalHandler(), options)
}
