// Package lookup reads the objects of an installation from a cluster, for the administrator's commands. It changes nothing.
package lookup

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/controller/election"
	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// IsInstalled looks for the controller's ClusterRole, which is created before its Deployment and deleted after it.
func IsInstalled(ctx context.Context, c client.Client) (bool, error) {
	role := install.Ref{Kind: rbacv1.SchemeGroupVersion.WithKind("ClusterRole"), Name: install.Controller}
	roles, err := install.Existing(ctx, c, []install.Ref{role})
	return len(roles) > 0, err
}

// AAQObjects returns the AAQ objects, of which there are none without the CRD.
func AAQObjects(ctx context.Context, c client.Client) ([]aaq.AAQ, error) {
	var list aaq.AAQList
	if err := c.List(ctx, &list); err != nil && !install.Absent(err) {
		return nil, err
	}
	return list.Items, nil
}

// Settings returns those of the AAQ object that is in force, or the defaults.
func Settings(ctx context.Context, c client.Client) (specs.Settings, error) {
	objects, err := AAQObjects(ctx, c)
	if err != nil {
		return specs.Settings{}, err
	}
	return specs.NewSettings(specs.InForce(objects).Spec, install.Namespace)
}

// Deployment returns nil if there is none.
func Deployment(ctx context.Context, c client.Client, namespace, name string) (*appsv1.Deployment, error) {
	d := &appsv1.Deployment{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, d); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return d, nil
}

// Agent returns the node agent's DaemonSet, or nil if there is none.
func Agent(ctx context.Context, c client.Client) (*appsv1.DaemonSet, error) {
	agent := &appsv1.DaemonSet{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: install.AgentNamespace, Name: install.Agent}, agent); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return agent, nil
}

// RunningPods returns the pods whose containers may still run. One whose grace period has passed is on a node
// that does not answer.
func RunningPods(ctx context.Context, c client.Client, namespace string, labels map[string]string) (pods []corev1.Pod, err error) {
	var list corev1.PodList
	err = c.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabels(labels))
	for _, pod := range list.Items {
		if !podutil.IsPodTerminal(&pod) && (pod.DeletionTimestamp == nil || time.Until(pod.DeletionTimestamp.Time) > -install.Propagation) {
			pods = append(pods, pod)
		}
	}
	return pods, err
}

// PodsStopped returns an error while a pod with these labels may still run.
func PodsStopped(ctx context.Context, c client.Client, namespace string, labels map[string]string) error {
	pods, err := RunningPods(ctx, c, namespace, labels)
	if len(pods) > 0 {
		return fmt.Errorf("pod %s/%s has not stopped", namespace, pods[0].Name)
	}
	return err
}

// Leader returns the holder of the lease, unless it has expired.
func Leader(ctx context.Context, c client.Client) (string, error) {
	var lease coordinationv1.Lease
	err := c.Get(ctx, client.ObjectKey{Namespace: install.Namespace, Name: install.Controller}, &lease)
	if renewed := lease.Spec.RenewTime; renewed == nil || time.Since(renewed.Time) > election.LeaseDuration {
		return "", client.IgnoreNotFound(err)
	}
	return ptr.Deref(lease.Spec.HolderIdentity, ""), nil
}

// CanI reports whether the caller has a right.
func CanI(ctx context.Context, c client.Client, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
	err := c.Create(ctx, review)
	return review.Status.Allowed, err
}

// HasPriorityClass reports whether the PriorityClass that an AAQ object asks for exists.
func HasPriorityClass(ctx context.Context, c client.Client, spec aaq.AAQSpec) (bool, error) {
	err := c.Get(ctx, client.ObjectKey{Name: install.PriorityClass(spec)}, &schedulingv1.PriorityClass{})
	return err == nil, client.IgnoreNotFound(err)
}

// RefuseHelm returns an error that points to a Helm command if Helm manages the controller's Deployment, which may be nil.
func RefuseHelm(d *appsv1.Deployment, command string) error {
	if d != nil && d.Annotations["meta.helm.sh/release-name"] != "" {
		return fmt.Errorf("this installation is the Helm release %q; use helm %s", d.Annotations["meta.helm.sh/release-name"], command)
	}
	return nil
}
