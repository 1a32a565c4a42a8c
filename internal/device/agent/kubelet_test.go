//go:build linux

package agent_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	healthapi "k8s.io/kubelet/pkg/apis/dra-health/v1"
	dra "k8s.io/kubelet/pkg/apis/dra/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/hardware/hardwaretest"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// A node stands in for the kubelet of a simulated one, as far as the agent can tell.
type node struct {
	*world
	name string
	tree *hardwaretest.Tree
}

func (w *world) node(name string) *node {
	return &node{w, name, hardwaretest.New(w.TB, w.NodeDir(name))}
}

func (n *node) path(hostPath string) string { return filepath.Join(n.tree.Root, hostPath) }

func (n *node) dial(socket string) *grpc.ClientConn {
	connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	n.Must(err)
	n.Cleanup(func() { connection.Close() })
	return connection
}

// plugin finds the agent by its socket in the registry.
func (n *node) plugin() (connection *grpc.ClientConn) {
	n.Helper()
	n.Eventually(func() error {
		sockets, err := filepath.Glob(n.path("var/lib/kubelet/plugins_registry/*"))
		if err != nil || len(sockets) != 1 {
			return errors.Join(err, fmt.Errorf("the registry has %v", sockets))
		}
		registrar := registration.NewRegistrationClient(n.dial(sockets[0]))
		info, err := registrar.GetInfo(n.Context(), &registration.InfoRequest{})
		if err != nil {
			return err
		}
		n.Must(errors.Join(verify.Prints("plugin", info.Type+" "+info.Name, registration.DRAPlugin+" "+berth.DriverName), verify.Contains(info.SupportedVersions, dra.DRAPluginService)))
		connection = n.dial(info.Endpoint)
		_, err = registrar.NotifyRegistrationStatus(n.Context(), &registration.RegistrationStatus{PluginRegistered: true})
		return err
	})
	return connection
}

func request(claim *resourceapi.ResourceClaim) []*dra.Claim {
	return []*dra.Claim{{Namespace: claim.Namespace, Name: claim.Name, Uid: string(claim.UID)}}
}

// tryPrepare returns the CDI names for the runtime.
func (n *node) tryPrepare(claim *resourceapi.ResourceClaim) (names []string, err error) {
	n.Helper()
	response, err := dra.NewDRAPluginClient(n.plugin()).NodePrepareResources(n.Context(), &dra.NodePrepareResourcesRequest{Claims: request(claim)})
	n.Must(err)
	result := response.Claims[string(claim.UID)]
	if result.Error != "" {
		return nil, errors.New(result.Error)
	}
	for i, d := range result.Devices {
		allocated := claim.Status.Allocation.Devices.Results[i]
		n.Must(verify.Prints("the prepared device", d.PoolName+"/"+d.DeviceName, allocated.Pool+"/"+allocated.Device))
		names = append(names, d.CdiDeviceIds...)
	}
	return names, nil
}

func (n *node) prepare(claim *resourceapi.ResourceClaim) []string {
	n.Helper()
	names, err := n.tryPrepare(claim)
	n.Must(err)
	return names
}

func (n *node) refuses(claim *resourceapi.ResourceClaim, words string) {
	n.Helper()
	_, err := n.tryPrepare(claim)
	n.Must(verify.Contains(err, words))
}

func (n *node) unprepare(claim *resourceapi.ResourceClaim) {
	n.Helper()
	response, err := dra.NewDRAPluginClient(n.plugin()).NodeUnprepareResources(n.Context(), &dra.NodeUnprepareResourcesRequest{Claims: request(claim)})
	n.Must(err)
	n.Must(verify.Prints("the error of unpreparing", response.Claims[string(claim.UID)].Error, ""))
	n.Must(verify.Prints("what is left of the claim", n.filesOf(claim), "[]"))
}

// filesOf returns the claim's checkpoint and its CDI spec.
func (n *node) filesOf(claim *resourceapi.ResourceClaim) []string {
	checkpoints, err := filepath.Glob(n.path("var/lib/kubelet/plugins/berth.dev/claims/*" + string(claim.UID) + "*"))
	specs, specErr := filepath.Glob(n.path("var/run/cdi/*" + string(claim.UID) + "*"))
	n.Must(errors.Join(err, specErr))
	return append(checkpoints, specs...)
}

// container does what a runtime does with CDI names, and describes what that adds to an OCI configuration.
func (n *node) container(names []string) string {
	n.Helper()
	specs, err := cdi.NewCache(cdi.WithSpecDirs(n.path("var/run/cdi")), cdi.WithAutoRefresh(false))
	n.Must(err)
	config := &oci.Spec{Process: &oci.Process{}, Linux: &oci.Linux{}}
	if _, err := specs.InjectDevices(config, names...); err != nil {
		return "no container: " + err.Error()
	}
	n.Must(verify.Prints("mounts and hooks", fmt.Sprint(config.Mounts, config.Hooks), "[] <nil>"))
	parts := slices.Clone(config.Process.Env)
	for _, d := range config.Linux.Devices {
		i := slices.IndexFunc(config.Linux.Resources.Devices, func(rule oci.LinuxDeviceCgroup) bool { return *rule.Major == d.Major && *rule.Minor == d.Minor })
		parts = append(parts, fmt.Sprintf("%s %s %d:%d %s", d.Path, d.Type, d.Major, d.Minor, config.Linux.Resources.Devices[i].Access))
	}
	return strings.Join(parts, ", ")
}

// numbers returns those of a device file of the node.
func (n *node) numbers(file string) string {
	n.Helper()
	var stat syscall.Stat_t
	n.Must(syscall.Stat(n.path(file), &stat))
	return fmt.Sprint(unix.Major(stat.Rdev), ":", unix.Minor(stat.Rdev))
}

func (n *node) healthOf(device string) string {
	n.Helper()
	ctx, cancel := context.WithCancel(n.Context())
	defer cancel()
	stream, err := healthapi.NewDRAResourceHealthClient(n.plugin()).NodeWatchResources(ctx, &healthapi.NodeWatchResourcesRequest{})
	n.Must(err)
	report, err := stream.Recv()
	n.Must(err)
	for _, d := range report.Devices {
		if d.Device.DeviceName == device {
			return d.Health.String()
		}
	}
	return "none"
}

func (n *node) label(key, value string) {
	n.Helper()
	_, err := n.Kube.CoreV1().Nodes().Patch(n.Context(), n.name, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, key, value), metav1.PatchOptions{})
	n.Must(err)
}

// without kills the node's agent, does something while there is none, and waits for the next.
func (n *node) without(meanwhile func()) {
	n.Helper()
	found, err := exec.CommandContext(n.Context(), "pgrep", "-P", strconv.Itoa(os.Getpid()), "-f", "agent --node="+n.name).Output()
	n.Must(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(found)))
	n.Must(err)
	n.Must(syscall.Kill(pid, syscall.SIGKILL))
	n.label(corev1.LabelOSStable, "none")
	n.Eventually(func() error {
		pods, err := n.Kube.CoreV1().Pods(install.AgentNamespace).List(n.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + n.name})
		return errors.Join(err, verify.Prints("the agent's pods", len(pods.Items), "0"))
	})
	meanwhile()
	n.label(corev1.LabelOSStable, "linux")
	n.plugin()
}
