package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/pool/render"
)

const (
	// networkCheckAnnotation has a Node's result. See facts.Node.
	networkCheckAnnotation = "berth.dev/network-check"
	// concurrentWrites is how many pods or Nodes are written at once.
	concurrentWrites = 16
)

func (m *Master) networkCheckLeftover(ctx context.Context) (bool, error) {
	var service corev1.Service
	err := m.getIfExists(ctx, metav1.NamespaceSystem, render.NetworkCheckName, &service)
	return service.Name != "", err
}

// ClearNetworkCheck deletes the check's objects. Its Service is made first and goes last, as the sign that
// some are left. The pods have nothing to save, and their Node may be down, so they are not waited for.
func (m *Master) ClearNetworkCheck(ctx context.Context) error {
	if err := m.client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels(render.NetworkCheckLabels()), client.GracePeriodSeconds(0)); err != nil {
		return err
	}
	name := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: render.NetworkCheckName}
	return m.deleteInOrder(ctx, &networkingv1.NetworkPolicy{ObjectMeta: name}, &corev1.Service{ObjectMeta: name})
}

// RecordNetworkCheck puts results on Nodes. An empty one takes the last away.
func (m *Master) RecordNetworkCheck(ctx context.Context, limit time.Duration, results map[string]string) error {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for name, result := range results {
		writes.Go(func() error {
			return Await(ctx, limit, func(ctx context.Context) error {
				return m.changeNode(ctx, name, func(node *corev1.Node) {
					delete(node.Annotations, networkCheckAnnotation)
					if result != "" {
						metav1.SetMetaDataAnnotation(&node.ObjectMeta, networkCheckAnnotation, result)
					}
				})
			})
		})
	}
	return writes.Wait()
}

// RunCheckPods creates at most one pod for each Node, and waits until each is ready if it has a probe, and
// has succeeded if not. It returns them by Node as they were last seen, also if the limit has passed.
func (m *Master) RunCheckPods(ctx context.Context, limit time.Duration, pods []*corev1.Pod) (map[string]*corev1.Pod, error) {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, pod := range pods {
		writes.Go(func() error {
			return Await(ctx, limit, func(ctx context.Context) error { return m.client.Create(ctx, pod, fieldOwner) })
		})
	}
	if err := writes.Wait(); err != nil {
		return nil, fmt.Errorf("creating its pods: %w", err)
	}
	seen, created := map[string]*corev1.Pod{}, map[types.UID]bool{}
	for _, pod := range pods {
		seen[pod.Spec.NodeName], created[pod.UID] = pod, true
	}
	errWaiting := errors.New("a pod has not finished")
	err := Await(ctx, limit, func(ctx context.Context) error {
		var list corev1.PodList
		if err := m.client.List(ctx, &list, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels(render.NetworkCheckLabels())); err != nil {
			return err
		}
		for _, pod := range list.Items {
			if created[pod.UID] {
				seen[pod.Spec.NodeName] = &pod
			}
		}
		for _, pod := range seen {
			if !Serves(pod) && !podutil.IsPodTerminal(pod) {
				return errWaiting
			}
		}
		return nil
	})
	if errors.Is(err, errWaiting) {
		return seen, nil
	}
	return seen, err
}

// Serves reports whether a pod of the check has an address, and has passed its probe.
func Serves(pod *corev1.Pod) bool {
	return pod.Spec.Containers[0].ReadinessProbe != nil && podutil.IsPodReady(pod) && pod.Status.PodIP != ""
}

// An Outcome is what has become of a container that is run until it succeeds.
type Outcome struct {
	// Ran says that it has ended at least once.
	Ran, Succeeded bool
	// LastLine is that of its output, when it last failed.
	LastLine string
}

// OutcomeOf returns that of a pod's container.
func OutcomeOf(pod *corev1.Pod, container string) Outcome {
	for _, status := range pod.Status.ContainerStatuses {
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); status.Name == container && ended != nil {
			message := strings.TrimSpace(ended.Message)
			return Outcome{
				// The runtime may have failed to start it, which says nothing of the network.
				Ran: ended.Reason != "StartError", Succeeded: ended.ExitCode == 0,
				LastLine: cmp.Or(message[strings.LastIndex(message, "\n")+1:], fmt.Sprintf("it has ended with code %d", ended.ExitCode)),
			}
		}
	}
	return Outcome{}
}

// WhyNotRunning returns what the kubelet has said of a pod. Of a network that cannot be set up, it tells only in an event.
func (m *Master) WhyNotRunning(ctx context.Context, pod *corev1.Pod) string {
	if pod.Status.Message != "" {
		return pod.Status.Message
	}
	for _, container := range pod.Spec.Containers {
		if outcome := OutcomeOf(pod, container.Name); outcome.LastLine != "" && !outcome.Succeeded {
			return outcome.LastLine
		}
	}
	events, err := m.kube.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(pod.UID)})
	if err != nil || len(events.Items) == 0 {
		return "the kubelet has not said why"
	}
	return slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message
}
