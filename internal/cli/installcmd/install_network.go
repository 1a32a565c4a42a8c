package installcmd

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/rollout"
)

// maxClientCA is far more than a few authorities take, and fits in one argument of a program.
const maxClientCA = 64 << 10

// networkFlags are those of berth install that say how the API server reaches the replicas.
type networkFlags struct {
	flags   *pflag.FlagSet
	network install.Network
	caFile  string
}

func addNetworkFlags(flags *pflag.FlagSet) *networkFlags {
	n := &networkFlags{flags: flags}
	flags.BoolVar(&n.network.Host, "host-network", false,
		"run the controller on its nodes' network, as EKS with an overlay network needs (default: as installed)")
	flags.Int32Var(&n.network.WebhookPort, "webhook-port", 0,
		fmt.Sprintf("the replicas' port for the webhooks (default: as installed, or %d, or %d on the host's network)", install.WebhookPort,
			install.HostWebhookPort))
	flags.Int32Var(&n.network.MetricsPort, "metrics-port", 0,
		fmt.Sprintf("the replicas' port for the metrics and the probes (default: as installed, or %d)", install.MetricsPort))
	flags.StringVar(&n.caFile, "webhook-client-ca", "", "a PEM `file` with the authority of a client certificate that the API server "+
		"must show to the webhooks; empty, none is required (default: as installed)")
	flags.StringVar(&n.network.ClientName, "webhook-client-name", "", "the common name of that certificate (default: as installed)")
	return n
}

// options has what the command line sets.
func (n *networkFlags) options() (o rollout.NetworkOptions, err error) {
	if n.flags.Changed("host-network") {
		o.Host = &n.network.Host
	}
	if n.flags.Changed("webhook-port") {
		o.WebhookPort = &n.network.WebhookPort
	}
	if n.flags.Changed("metrics-port") {
		o.MetricsPort = &n.network.MetricsPort
	}
	if n.flags.Changed("webhook-client-name") {
		o.ClientName = &n.network.ClientName
	}
	if n.flags.Changed("webhook-client-ca") {
		o.ClientCA = &n.network.ClientCA
	}
	if n.caFile != "" {
		n.network.ClientCA, err = readClientCA(n.caFile)
	}
	return o, err
}

func readClientCA(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--webhook-client-ca: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxClientCA+1))
	if err != nil {
		return nil, fmt.Errorf("--webhook-client-ca: %w", err)
	}
	if len(data) == 0 || len(data) > maxClientCA {
		return nil, fmt.Errorf("--webhook-client-ca: %s is empty or larger than %d KiB; it must hold the authority's certificate", path,
			maxClientCA>>10)
	}
	return data, nil
}
