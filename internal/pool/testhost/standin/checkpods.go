package standin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/sandbox/program"
)

// DNSFault is a file among the faults. As long as it exists, the host's pods get no answer from DNS.
const DNSFault = "dns"

// checkPods runs the pods that have the pause image and a command from the host, as those of Berth's
// network check have. The commands are real, and run as processes in the host's own network, with an address
// for each pod. In place of DNS, the name in a --server is replaced before the command starts.
type checkPods struct {
	node        *node
	nextAddress func() string

	mu      sync.Mutex
	started map[types.UID]*checkPod
}

type checkPod struct {
	*corev1.Pod
	address    string
	stop       context.CancelFunc
	containers map[string]corev1.ContainerStatus
}

func newCheckPods(n *node, nextAddress func() string) *checkPods {
	return &checkPods{node: n, nextAddress: nextAddress, started: map[types.UID]*checkPod{}}
}

func isCheckPod(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		return !strings.Contains(c.Image, "/pause:") || len(c.Command) == 0 || !mountsFromHost(pod, c, c.Command[0])
	})
}

func mountsFromHost(pod *corev1.Pod, c corev1.Container, path string) bool {
	return slices.ContainsFunc(c.VolumeMounts, func(mount corev1.VolumeMount) bool {
		return mount.MountPath == path && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
			return v.Name == mount.Name && v.HostPath != nil && v.HostPath.Path == path
		})
	})
}

// run starts a pod unless it has been.
func (c *checkPods) run(ctx context.Context, pod *corev1.Pod) program.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	running, found := c.started[pod.UID]
	if !found {
		running = &checkPod{Pod: pod.DeepCopy(), address: c.nextAddress(), containers: map[string]corev1.ContainerStatus{}}
		ctx, running.stop = context.WithCancel(ctx)
		c.started[pod.UID] = running
		for _, container := range running.Spec.Containers {
			running.containers[container.Name] = corev1.ContainerStatus{Name: container.Name, State: waiting("ContainerCreating", "")}
			go c.runUntilSuccess(ctx, running, container)
		}
	}
	report := program.Report{Phase: corev1.PodSucceeded, IP: running.address, Containers: map[string]corev1.ContainerStatus{}}
	for _, container := range running.Spec.Containers {
		status := running.containers[container.Name]
		status.Ready = status.State.Running != nil && passesProbe(container, running.address)
		if status.State.Terminated == nil {
			report.Phase = corev1.PodRunning
		}
		report.Containers[container.Name] = status
	}
	return report
}

func waiting(reason, message string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func passesProbe(container corev1.Container, address string) bool {
	if container.ReadinessProbe == nil || container.ReadinessProbe.TCPSocket == nil {
		return true
	}
	connection, err := net.DialTimeout("tcp", net.JoinHostPort(address, container.ReadinessProbe.TCPSocket.Port.String()), time.Second)
	return err == nil && connection.Close() == nil
}

// runUntilSuccess is the restart policy OnFailure, with a pause that does not grow.
func (c *checkPods) runUntilSuccess(ctx context.Context, pod *checkPod, container corev1.Container) {
	status := corev1.ContainerStatus{Name: container.Name}
	report := func(state corev1.ContainerState) {
		c.mu.Lock()
		defer c.mu.Unlock()
		status.State = state
		pod.containers[container.Name] = status
	}
	// It ends with an error only when the pod has been deleted.
	_ = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		if err := checkImported(container.Image); err != nil {
			report(waiting("ErrImagePull", err.Error()))
			return false, nil
		}
		report(corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now().Rfc3339Copy()}})
		failure := c.runOnce(ctx, pod, container)
		if failure != nil {
			status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", Message: failure.Error()}
			status.RestartCount++
			report(waiting("CrashLoopBackOff", ""))
		} else {
			report(corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed"}})
		}
		return failure == nil, nil
	})
}

// runOnce returns the output of a command that has failed.
func (c *checkPods) runOnce(ctx context.Context, pod *checkPod, container corev1.Container) error {
	arguments, environment := slices.Concat(container.Command[1:], container.Args), []string{hostPath, "HOME=/"}
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "status.podIP" {
			variable.Value = pod.address
		}
		environment = append(environment, variable.Name+"="+variable.Value)
		for i := range arguments {
			arguments[i] = strings.ReplaceAll(arguments[i], "$("+variable.Name+")", variable.Value)
		}
	}
	for i, argument := range arguments {
		text, isServer := strings.CutPrefix(argument, "--server=")
		if server, err := url.Parse(text); isServer && err == nil && net.ParseIP(server.Hostname()) == nil {
			address, err := c.lookUp(ctx, server.Hostname())
			if err != nil {
				return fmt.Errorf("the stand-in for DNS: lookup %s: %w", server.Hostname(), err)
			}
			arguments[i] = strings.Replace(argument, server.Hostname(), address, 1)
		}
	}
	var output bytes.Buffer
	cmd := exec.CommandContext(ctx, container.Command[0], arguments...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/", environment, &output, &output
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w\n%s", err, &output)
	}
	return nil
}

// lookUp knows the pods of this host, by the names that a headless Service gives them.
func (c *checkPods) lookUp(ctx context.Context, name string) (string, error) {
	services := c.node.kube.CoreV1().Services
	if _, err := services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{}); err != nil || armed(DNSFault) || armed(ProxyFault) {
		return "", errors.New("i/o timeout")
	}
	var config struct{ ClusterDomain string }
	text, err := os.ReadFile(kubeletDir + "config.yaml")
	if err := errors.Join(err, yaml.Unmarshal(text, &config)); err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range c.started {
		if name != fmt.Sprintf("%s.%s.%s.svc.%s.", pod.Spec.Hostname, pod.Spec.Subdomain, pod.Namespace, config.ClusterDomain) {
			continue
		}
		service, err := services(pod.Namespace).Get(ctx, pod.Spec.Subdomain, metav1.GetOptions{})
		if err == nil && service.Spec.ClusterIP == corev1.ClusterIPNone && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			return pod.address, nil
		}
	}
	return "", errors.New("no such host")
}

// keepOnly kills the processes of all other pods.
func (c *checkPods) keepOnly(pods []corev1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for uid, running := range c.started {
		if !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return p.UID == uid }) {
			running.stop()
			delete(c.started, uid)
		}
	}
}
