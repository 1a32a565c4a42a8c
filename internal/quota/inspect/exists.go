package inspect

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
)

// CheckNamespace returns an error if a namespace does not exist, and none if the caller may not find that out.
func (c *Cluster) CheckNamespace(ctx context.Context, name string) error {
	return checkExists(ctx, "namespace", name, c.kube.CoreV1().Namespaces())
}

// CheckPlannedNamespaces does as CheckNamespace for each namespace that WhyPlanned would judge a pod in, except for
// those that are among the objects. Like WhyPlanned, it gives the namespace to the objects that have none.
func (c *Cluster) CheckPlannedNamespaces(ctx context.Context, namespace string, objects []runtime.Object) error {
	known := map[string]bool{}
	for _, object := range objects {
		if created, is := object.(*corev1.Namespace); is {
			known[created.Name] = true
		}
	}
	for _, plan := range plansOf(namespace, objects) {
		if known[plan.pod.Namespace] {
			continue
		}
		known[plan.pod.Namespace] = true
		if err := c.CheckNamespace(ctx, plan.pod.Namespace); err != nil {
			return fmt.Errorf("%s %.253s: %w", plan.kind, plan.pod.Name, err)
		}
	}
	return nil
}

// A reader is a typed client for a kind that has no namespace.
type reader[Object, List runtime.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (Object, error)
	List(ctx context.Context, options metav1.ListOptions) (List, error)
}

// checkExists tries both verbs, since a role may grant only one: berth-view-devices can list nodes, and cannot get them.
func checkExists[Object, List runtime.Object](ctx context.Context, kind, name string, client reader[Object, List]) error {
	_, err := client.Get(ctx, name, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	if apierrors.IsForbidden(err) {
		var list List
		list, err = client.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", name).String()})
		missing = err == nil && meta.LenList(list) == 0
	}
	switch {
	case missing:
		return fmt.Errorf("%s %q does not exist", kind, name)
	case apierrors.IsForbidden(err):
		return nil
	}
	return err
}
