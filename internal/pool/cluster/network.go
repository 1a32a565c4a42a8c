package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/pool/render"
)

var kubeProxyLabels = client.MatchingLabels{"k8s-app": kubeProxy.Name}

// A Witness asks a host whether flannel has come up there since it booted.
type Witness func(context.Context) (bool, error)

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

func connect(node *corev1.Node) {
	node.Status.Conditions = slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == corev1.NodeNetworkUnavailable })
	node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionFalse,
		Reason: "FlannelIsUp", Message: "berth pool has found flannel running on its host", LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()})
}

// Doubt takes back a Node's word that flannel is up, unless its host bears that out. It fails with a
// conflict if flannel comes up meanwhile.
func (m *Master) Doubt(ctx context.Context, name string, runs Witness) error {
	var node corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || !connected(&node) {
		return err
	}
	if up, err := runs(ctx); err != nil || up {
		return err
	}
	disconnect(&node)
	return m.client.Status().Update(ctx, &node)
}

// ReplaceKubeProxy deletes its pod on a Node, for the DaemonSet to make another.
func (m *Master) ReplaceKubeProxy(ctx context.Context, node string) error {
	return m.client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(kubeProxy.Namespace), kubeProxyLabels, client.MatchingFields{"spec.nodeName": node})
}

// Connected returns why a Node is not ready, or else why flannel is not up on it. flannel tries only once
// to tell the Node, so where its host shows that it runs, this does it in its place.
func (m *Master) Connected(ctx context.Context, name string, runs Witness) error {
	var node corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return err
	}
	if err := notReady(&node); err != nil || connected(&node) {
		return err
	}
	proxies, err := m.podsOn(ctx, name, kubeProxy.Namespace, kubeProxyLabels)
	if err != nil {
		return err
	}
	flannels, err := m.podsOn(ctx, name, render.FlannelNamespace, render.FlannelLabels())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(flannels, func(pod corev1.Pod) bool { return podutil.IsPodReady(&pod) }) {
		if up, err := runs(ctx); err != nil {
			return err
		} else if up {
			connect(&node)
			return m.client.Status().Update(ctx, &node)
		}
	}
	// kube-proxy goes first, since flannel fails without it.
	for _, pod := range slices.Concat(proxies, flannels) {
		if err := failing(&pod); err != nil {
			return fmt.Errorf("flannel is not up: %w", err)
		}
	}
	return errors.New("flannel is not up; see kubectl get pods -o wide -n " + render.FlannelNamespace)
}

func (m *Master) podsOn(ctx context.Context, node, namespace string, labels client.MatchingLabels) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := m.client.List(ctx, &pods, client.InNamespace(namespace), labels, client.MatchingFields{"spec.nodeName": node})
	return pods.Items, err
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
