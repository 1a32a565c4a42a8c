package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiserver "k8s.io/apiserver/pkg/apis/apiserver/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/sandbox/program"
)

// ProgramsNotice follows Notice when there are Programs.
const ProgramsNotice = "A container whose image is given a program runs as a local process, with your rights and no isolation."

// nodesDir is short, since sockets are made far below it.
const nodesDir = "nodes"

// NodeDir returns the folder that stands for a node's / in the hostPath volumes of programs. It is made
// when one of them first needs it.
func (s *Sandbox) NodeDir(node string) string { return s.path(nodesDir, node) }

// findPrograms returns them with absolute paths.
func findPrograms(programs map[string]string) (_ map[string]string, err error) {
	found := map[string]string{}
	for image, name := range programs {
		if image == "" {
			return nil, fmt.Errorf("the program %s is given no image", name)
		}
		if name, err = exec.LookPath(name); err != nil {
			return nil, fmt.Errorf("the program for image %s: %w", image, err)
		}
		if found[image], err = filepath.Abs(name); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// startPrograms readies the runtime and its proxy, and returns the flags that make the API server at
// an address use the proxy for Services.
func (s *Sandbox) startPrograms(ctx context.Context, address string) (flags []string, err error) {
	if len(s.options.Programs) == 0 {
		return nil, nil
	}
	if s.programs, err = program.New(program.Options{
		Programs: s.options.Programs, PodsDir: s.path("pod-files"), NodesDir: s.path(nodesDir), LogsDir: s.path("logs"),
		Port: netip.MustParseAddrPort(address).Port(), WriteKubeconfig: s.writePodKubeconfig,
	}); err != nil {
		return nil, err
	}

	// In this folder no other user of the machine can reach it.
	socket := s.path("credentials", "services.sock")
	_ = os.Remove(socket) // a sandbox that was killed leaves it
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("%w; a socket's path may have at most 107 bytes", err)
	}
	server := &http.Server{Handler: program.Proxy{Runtime: s.programs, Kube: s.Kube}}
	context.AfterFunc(s.life, func() { server.Close() })
	s.parts.Go(func() { s.end(fmt.Errorf("the proxy for services stopped: %w", server.Serve(listener))) })

	config, err := yaml.Marshal(apiserver.EgressSelectorConfiguration{
		TypeMeta: metav1.TypeMeta{APIVersion: apiserver.SchemeGroupVersion.String(), Kind: "EgressSelectorConfiguration"},
		EgressSelections: []apiserver.EgressSelection{{Name: "cluster", Connection: apiserver.Connection{
			ProxyProtocol: apiserver.ProtocolHTTPConnect, Transport: &apiserver.Transport{UDS: &apiserver.UDSTransport{UDSName: socket}},
		}}},
	})
	file := s.path("credentials", "egress.yaml")
	return []string{"--egress-selector-config-file=" + file}, errors.Join(err, os.WriteFile(file, config, 0o600))
}

// writePodKubeconfig writes one whose token ends with the pod.
func (s *Sandbox) writePodKubeconfig(ctx context.Context, path string, pod *corev1.Pod) error {
	config, err := s.configOf(ctx, pod.Namespace, pod.Spec.ServiceAccountName, &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
	if err != nil {
		return err
	}
	return writeKubeconfigFor(pod.Namespace, path, config)
}
