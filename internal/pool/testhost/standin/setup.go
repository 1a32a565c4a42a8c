package standin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
)

// A setup is what the stand-in itself needs from kubeadm's configuration file.
type setup struct {
	release release
	file    string
	// kubeconfig is the one that an upgrade was given, if any.
	kubeconfig string
	// target is the version that an upgrade apply leads to.
	target        string
	node, socket  string
	first, master bool
	apiPort       int32
	// ignored names preflight checks, and skipped phases.
	ignored, skipped                      []string
	controlPlaneTimeout, bootstrapTimeout time.Duration
}

func readSetup(r release, command string, options flags) (*setup, error) {
	file, err := os.Open(options["config"])
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer file.Close()
	kind := cmp.Or(map[string]string{"init": "InitConfiguration", "join": "JoinConfiguration"}[command], "UpgradeConfiguration")
	for decoder := yaml.NewYAMLOrJSONDecoder(file, 4096); ; {
		var document struct {
			Kind             string
			NodeRegistration v1beta4.NodeRegistrationOptions
			LocalAPIEndpoint v1beta4.APIEndpoint
			ControlPlane     *v1beta4.JoinControlPlane
			SkipPhases       []string
			Timeouts         v1beta4.Timeouts
			Apply            v1beta4.UpgradeApplyConfiguration
			Node             v1beta4.UpgradeNodeConfiguration
		}
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("%s has no %s", file.Name(), kind)
		} else if err != nil {
			return nil, err
		}
		if document.Kind != kind {
			continue
		}
		if document.ControlPlane != nil {
			document.LocalAPIEndpoint = document.ControlPlane.LocalAPIEndpoint
		}
		s := &setup{
			release: r, file: file.Name(), first: command == "init", master: command == "init" || document.ControlPlane != nil,
			kubeconfig: options["kubeconfig"], node: document.NodeRegistration.Name, socket: document.NodeRegistration.CRISocket,
			apiPort:             cmp.Or(document.LocalAPIEndpoint.BindPort, 6443),
			ignored:             append(options.list("ignore-preflight-errors"), document.NodeRegistration.IgnorePreflightErrors...),
			skipped:             document.SkipPhases,
			controlPlaneTimeout: cmp.Or(document.Timeouts.ControlPlaneComponentHealthCheck, &metav1.Duration{Duration: 4 * time.Minute}).Duration,
			bootstrapTimeout:    cmp.Or(document.Timeouts.TLSBootstrap, &metav1.Duration{Duration: 5 * time.Minute}).Duration,
		}
		switch command {
		case applyCommand:
			s.master, s.target = true, document.Apply.KubernetesVersion
			s.ignored, s.skipped = append(s.ignored, document.Apply.IgnorePreflightErrors...), document.Apply.SkipPhases
		case nodeCommand:
			s.master = exists(manifestsDir + "kube-apiserver.yaml")
			s.ignored, s.skipped = append(s.ignored, document.Node.IgnorePreflightErrors...), document.Node.SkipPhases
		}
		return s, nil
	}
}
