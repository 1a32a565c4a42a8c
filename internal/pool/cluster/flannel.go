package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

// getIfExists leaves the object empty if there is none.
func (m *Master) getIfExists(ctx context.Context, namespace, name string, object client.Object) error {
	return client.IgnoreNotFound(m.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object))
}

// deleteInOrder passes over objects that do not exist.
func (m *Master) deleteInOrder(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := m.client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func (m *Master) readFlannel(ctx context.Context) (facts.Flannel, facts.NetworkPolicy, error) {
	var (
		flannel, policies appsv1.DaemonSet
		settings          corev1.ConfigMap
		role              rbacv1.ClusterRole
		reads             errgroup.Group
	)
	reads.Go(func() error { return m.getIfExists(ctx, render.FlannelNamespace, render.FlannelDaemonSet, &flannel) })
	reads.Go(func() error { return m.getIfExists(ctx, render.FlannelNamespace, render.FlannelConfigMap, &settings) })
	reads.Go(func() error { return m.getIfExists(ctx, render.FlannelNamespace, render.NetworkPolicyName, &policies) })
	reads.Go(func() error { return m.getIfExists(ctx, "", render.NetworkPolicyName, &role) })
	err := reads.Wait()
	return facts.Flannel{Version: flannel.Annotations[render.VersionAnnotation], Digest: flannel.Annotations[render.DigestAnnotation],
			Backend: render.ParseFlannelBackend(settings.Data[render.FlannelConfigKey])},
		facts.NetworkPolicy{Digest: policies.Annotations[render.DigestAnnotation], Installed: role.Name != "" || policies.Name != ""}, err
}

// RemoveNetworkPolicy deletes kube-network-policies. Its ClusterRole goes last, as the sign that work is left.
func (m *Master) RemoveNetworkPolicy(ctx context.Context) error {
	namespaced, global := metav1.ObjectMeta{Namespace: render.FlannelNamespace, Name: render.NetworkPolicyName}, metav1.ObjectMeta{Name: render.NetworkPolicyName}
	return m.deleteInOrder(ctx, &appsv1.DaemonSet{ObjectMeta: namespaced}, &corev1.ServiceAccount{ObjectMeta: namespaced},
		&rbacv1.ClusterRoleBinding{ObjectMeta: global}, &rbacv1.ClusterRole{ObjectMeta: global})
}

// AwaitRollout waits until a DaemonSet, if it exists, has a ready pod of its latest template on every
// Node. It gives up when no pod has been added for the limit. While a Node is not ready it does not wait,
// since a rollout may stop at that one.
func (m *Master) AwaitRollout(ctx context.Context, limit time.Duration, namespace, name string) error {
	for done, most := false, int32(0); !done; {
		if err := Await(ctx, limit, func(ctx context.Context) error {
			var set appsv1.DaemonSet
			if err := m.getIfExists(ctx, namespace, name, &set); err != nil {
				return err
			}
			status := set.Status
			if status.ObservedGeneration < set.Generation {
				return fmt.Errorf("the controller manager has not seen the DaemonSet %s/%s", namespace, name)
			}
			rolled := min(status.UpdatedNumberScheduled, status.NumberReady)
			done = rolled >= status.DesiredNumberScheduled || set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
			if done || rolled > most {
				most = rolled
				return nil
			}
			var nodes corev1.NodeList
			if err := m.client.List(ctx, &nodes); err != nil {
				return err
			}
			done = slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return notReady(&node) != nil })
			if done {
				return nil
			}
			return fmt.Errorf("the DaemonSet %s/%s is ready on %d of %d Nodes: %w", namespace, name, rolled, status.DesiredNumberScheduled, m.whyNotRolledOut(ctx, &set))
		}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Master) whyNotRolledOut(ctx context.Context, set *appsv1.DaemonSet) error {
	var pods corev1.PodList
	if err := m.client.List(ctx, &pods, client.InNamespace(set.Namespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := failing(&pod); err != nil {
			return fmt.Errorf("on %s, %w", pod.Spec.NodeName, err)
		}
	}
	return fmt.Errorf("see kubectl get pods -o wide -n %s", set.Namespace)
}
