package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/pool/render"
)

var kubeProxyLabels = client.MatchingLabels{"k8s-app": kubeProxy.Name}

// saysConnected is true of the condition that flannel sets once it has reached the API and made its routes.
func saysConnected(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionFalse
}

func connected(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, saysConnected)
}

func disconnect(node *corev1.Node) {
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, saysConnected)
}

// Doubt takes back a Node's word that flannel is up, unless its host bears that out. It fails with a
// conflict if flannel comes up meanwhile.
func (m *Master) Doubt(ctx context.Context, name string, runs func() (bool, error)) error {
	var node corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || !connected(&node) {
		return err
	}
	if up, err := runs(); err != nil || up {
		return err
	}
	disconnect(&node)
	return m.client.Status().Update(ctx, &node)
}

// ReplaceKubeProxy deletes its pod on a Node, for the DaemonSet to make another.
func (m *Master) ReplaceKubeProxy(ctx context.Context, node string) error {
	return m.client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(kubeProxy.Namespace), kubeProxyLabels, client.MatchingFields{"spec.nodeName": node})
}

// Connected returns why a Node is not ready, or else why flannel is not up on it.
func (m *Master) Connected(ctx context.Context, name string) error {
	var node corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return err
	}
	if err := notReady(&node); err != nil || connected(&node) {
		return err
	}
	// kube-proxy goes first, since flannel fails without it.
	for _, daemon := range []struct {
		namespace string
		labels    client.MatchingLabels
	}{{kubeProxy.Namespace, kubeProxyLabels}, {render.FlannelNamespace, render.FlannelLabels()}} {
		var pods corev1.PodList
		if err := m.client.List(ctx, &pods, client.InNamespace(daemon.namespace), daemon.labels, client.MatchingFields{"spec.nodeName": name}); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if err := failing(&pod); err != nil {
				return fmt.Errorf("flannel is not up: %w", err)
			}
		}
	}
	return errors.New("flannel is not up; see kubectl get pods -o wide -n " + render.FlannelNamespace)
}

// failing returns what is known of a container that has crashed or cannot start.
func failing(pod *corev1.Pod) error {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch last, waiting := c.LastTerminationState.Terminated, c.State.Waiting; {
		case c.Ready:
		case last != nil:
			return fmt.Errorf("%s has ended with code %d; see kubectl logs -n %s %s -c %[1]s", c.Name, last.ExitCode, pod.Namespace, pod.Name)
		case waiting != nil && waiting.Message != "":
			return fmt.Errorf("the pod %s/%s waits: %s", pod.Namespace, pod.Name, waiting.Message)
		}
	}
	return nil
}
