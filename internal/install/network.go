package install

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/berth-dev/berth/internal/controller/certs"
)

const (
	// WebhookPort is the default for a replica. It is the kubelet's port, which the firewall of a private
	// GKE cluster lets the control plane reach on pods too.
	WebhookPort = 10250
	// HostWebhookPort is the default on the host's network, where the kubelet has WebhookPort.
	HostWebhookPort = 9443
	// MetricsPort is the default for the metrics and the probes, and is always the Service's.
	MetricsPort = 8443

	webhooksPortName, metricsPortName = "webhooks", "metrics"
	clientCAFlag, clientNameFlag      = "--client-ca-data=", "--client-name="
)

// Network says how the API server reaches the replicas. Its zero value has the defaults.
type Network struct {
	// Host runs the replicas on their nodes' network, for a control plane that cannot reach the pods'.
	Host                     bool
	WebhookPort, MetricsPort int32
	// ClientCA, in PEM, and ClientName describe a certificate that the API server must show to the webhooks.
	ClientCA   []byte
	ClientName string
}

func (n Network) webhookPort() int32 {
	switch {
	case n.WebhookPort != 0:
		return n.WebhookPort
	case n.Host:
		return HostWebhookPort
	}
	return WebhookPort
}

func (n Network) metricsPort() int32 {
	if n.MetricsPort != 0 {
		return n.MetricsPort
	}
	return MetricsPort
}

// Validate returns why replicas could not run so.
func (n Network) Validate() error {
	for _, port := range []int32{n.webhookPort(), n.metricsPort()} {
		if port < 1024 || port > 65535 {
			return fmt.Errorf("the controller cannot listen on port %d; it does not run as root, so choose one from 1024 to 65535", port)
		}
		if n.Host && port == WebhookPort {
			return fmt.Errorf("on the host's network, port %d is the kubelet's; choose another", port)
		}
	}
	if n.webhookPort() == n.metricsPort() {
		return fmt.Errorf("the webhooks and the metrics cannot both have port %d", n.webhookPort())
	}
	if strings.Contains(n.ClientName, "$") {
		return errors.New("the name of the API server's client certificate may not have a $, which Kubernetes would expand in the controller's arguments")
	}
	if strings.Contains(string(n.ClientCA), "PRIVATE KEY") {
		return errors.New("the authority of the API server's client certificate comes with a private key, which the Deployment would show; give only its certificate")
	}
	_, err := certs.NewClient(n.ClientCA, n.ClientName)
	return err
}

// args returns the controller's flags.
func (n Network) args() []string {
	return []string{
		"--webhook-port=" + strconv.Itoa(int(n.webhookPort())), "--metrics-port=" + strconv.Itoa(int(n.metricsPort())),
		clientCAFlag + base64.StdEncoding.EncodeToString(n.ClientCA), clientNameFlag + n.ClientName,
	}
}
