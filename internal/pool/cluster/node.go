package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/kubectl/pkg/drain"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/render"
)

// drainedAnnotation tells a cordon that an apply may lift from one that a person set.
const drainedAnnotation = "berth.dev/drained"

func (m *Master) changeNode(ctx context.Context, name string, change func(*corev1.Node)) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var node corev1.Node
		if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
		change(&node)
		return m.client.Patch(ctx, &node, patch, fieldOwner)
	})
}

// Mark gives a Node a machine's labels and taints, takes off those that only its earlier self had, and
// leaves all others.
func (m *Master) Mark(ctx context.Context, earlier, machine *berth.Machine) error {
	// The masters' taint is the pool's to decide, even where there is no record of setting it.
	taints := render.Taints(machine)
	managed := slices.Concat(earlier.Taints, taints, []corev1.Taint{render.MasterTaint})
	return m.changeNode(ctx, machine.Name, func(node *corev1.Node) {
		labels := map[string]string{}
		maps.Copy(labels, node.Labels)
		for key := range earlier.Labels {
			delete(labels, key)
		}
		maps.Copy(labels, machine.Labels)
		node.Labels = labels
		node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return slices.ContainsFunc(managed, func(own corev1.Taint) bool { return own.MatchTaint(&t) })
		}), taints...)
		uncordon(node)
	})
}

func uncordon(node *corev1.Node) {
	if node.Annotations[drainedAnnotation] != "" {
		delete(node.Annotations, drainedAnnotation)
		node.Spec.Unschedulable = false
	}
}

// Uncordon opens a Node that Drain has closed, and leaves alone one that a person had.
func (m *Master) Uncordon(ctx context.Context, name string) error {
	return m.changeNode(ctx, name, uncordon)
}

// Booted returns nil once a Node's kubelet has reported from the boot with the given ID.
func (m *Master) Booted(ctx context.Context, name, bootID string) error {
	var node corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return err
	}
	if node.Status.NodeInfo.BootID != bootID {
		return errors.New("its kubelet has not reported since the boot; see journalctl -b -u kubelet there")
	}
	return nil
}

// Ready returns why a Node is not.
func (m *Master) Ready(ctx context.Context, name string) error {
	var node corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return err
	}
	return notReady(&node)
}

var errNotReady = errors.New("the Node is not ready")

func notReady(node *corev1.Node) error {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		} else if condition.Type == corev1.NodeReady {
			return fmt.Errorf("%w: %s", errNotReady, condition.Message)
		}
	}
	return errNotReady
}

// Drain evicts a Node's pods, within their disruption budgets. If it cannot, a Node that is
// untouched is opened again. It ends early if the Node stops being ready, since no pod ends on a host that has died.
func (m *Master) Drain(ctx context.Context, name string, limit time.Duration, untouched bool) error {
	if err := m.changeNode(ctx, name, func(node *corev1.Node) {
		if !node.Spec.Unschedulable {
			node.Spec.Unschedulable = true
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, drainedAnnotation, "true")
		}
	}); err != nil {
		return client.IgnoreNotFound(err)
	}
	draining, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		for draining.Err() == nil {
			if err := m.Ready(draining, name); errors.Is(err, errNotReady) {
				stop(err)
			}
			time.Sleep(2 * time.Second)
		}
	}()
	helper := &drain.Helper{Ctx: draining, Client: m.kube, Timeout: limit, Out: io.Discard, ErrOut: io.Discard, EvictErrorRetryDelay: 2 * time.Second,
		GracePeriodSeconds: -1, Force: true, IgnoreAllDaemonSets: true, DeleteEmptyDirData: true}
	err := drain.RunNodeDrain(helper, name)
	if err == nil || errors.Is(context.Cause(draining), errNotReady) {
		return nil
	}
	if left, mistakes := helper.GetPodsForDeletion(name); len(mistakes) == 0 && len(left.Pods()) > 0 {
		var pods []string
		for _, pod := range left.Pods() {
			pods = append(pods, pod.Namespace+"/"+pod.Name)
		}
		err = fmt.Errorf("after %s, these pods are still there: %s. A disruption budget may hold them; see kubectl get pdb -A, or raise --drain-timeout", limit, strings.Join(pods, ", "))
	}
	if !untouched {
		return err
	}
	return errors.Join(err, m.changeNode(ctx, name, uncordon))
}

// DeleteNode also ends, in time, the pods that were bound to it.
func (m *Master) DeleteNode(ctx context.Context, name string) error {
	if err := m.deleteMirrors(ctx, name); err != nil {
		return err
	}
	return client.IgnoreNotFound(m.client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// DeletePods does at once what Kubernetes would do a minute after their Node has gone, so that their
// controllers replace them.
func (m *Master) DeletePods(ctx context.Context, node string) error {
	pods, err := m.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		// One that has ended may be all that is left of a Job's result, which Kubernetes counts first.
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		if err := m.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// MarkNodeNotReady says at once what Kubernetes would find in a minute: that a Node has no kubelet. kubeadm then
// lets another host take it over, with its labels, its cordon and its pods. flannel has yet to come up there.
func (m *Master) MarkNodeNotReady(ctx context.Context, name string) error {
	if err := m.deleteMirrors(ctx, name); err != nil {
		return err
	}
	var node corev1.Node
	if err := m.client.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil {
		return client.IgnoreNotFound(err)
	}
	disconnect(&node)
	for i := range node.Status.Conditions {
		if c := &node.Status.Conditions[i]; c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue {
			c.Status, c.Reason, c.Message, c.LastTransitionTime = corev1.ConditionUnknown, "NodeStatusUnknown", "Its host has left the cluster.", metav1.Now()
		}
	}
	return m.client.Status().Update(ctx, &node)
}
