// Package inspect reads quotas and devices from the API, and asks the leader about queues, with no more than a tenant's rights.
//
// Its types are the JSON and YAML output of the command line, so fields may be added but not changed.
package inspect

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	berthclient "github.com/berth-dev/berth/client/berth/clientset/typed/berth/v1alpha1"
	aaqclient "github.com/berth-dev/berth/client/clientset/typed/aaq/v1alpha1"
)

var errNotInstalled = errors.New("this cluster does not serve aaq.kubevirt.io/v1alpha1, so Berth is not installed on it; check --context")

// A Cluster answers questions. Where one takes a namespace, an empty one means all.
type Cluster struct {
	kube  kubernetes.Interface
	aaq   aaqclient.AaqV1alpha1Interface
	berth berthclient.BerthV1alpha1Interface
	// These are for the owners of pods, which may be of any kind.
	mapper   meta.RESTMapper
	dynamic  dynamic.Interface
	metadata metadata.Interface
}

// Connect makes no request.
func Connect(config *rest.Config) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	kube, kubeErr := kubernetes.NewForConfig(config)
	quotas, aaqErr := aaqclient.NewForConfig(config)
	rules, berthErr := berthclient.NewForConfig(config)
	objects, dynamicErr := dynamic.NewForConfig(config)
	names, metadataErr := metadata.NewForConfig(config)
	if err := errors.Join(kubeErr, aaqErr, berthErr, dynamicErr, metadataErr); err != nil {
		return nil, err
	}
	return &Cluster{kube, quotas, rules, newMapper(kube.Discovery()), objects, names}, nil
}

// A List is the output of a command that shows several things.
type List[T Quota | Pod] struct {
	Items []T `json:"items"`
	// Warning is set if the items may be out of date, and says why.
	Warning string `json:"warning,omitempty"`
}

// quotaObjects is every quota that the caller can see from a namespace.
type quotaObjects struct {
	own   []aaq.ApplicationAwareResourceQuota
	views []aaq.ApplicationAwareAppliedClusterResourceQuota
	// cluster is empty for a tenant, who has only the views.
	cluster []aaq.ApplicationAwareClusterResourceQuota
}

// orNotInstalled replaces the error of a list of one of AAQ's kinds with errNotInstalled, if that is its cause. Where a
// kind does not exist no role grants it, so anyone but an administrator is forbidden to list it.
func (c *Cluster) orNotInstalled(ctx context.Context, err error) error {
	cause := err
	if apierrors.IsForbidden(err) {
		cause = c.kube.Discovery().RESTClient().Get().AbsPath("/apis", aaq.SchemeGroupVersion.String()).Do(ctx).Error()
	}
	if apierrors.IsNotFound(cause) {
		return errNotInstalled
	}
	return err
}

func (c *Cluster) listQuotas(ctx context.Context, namespace string) (objects quotaObjects, err error) {
	own, err := c.aaq.ApplicationAwareResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return objects, c.orNotInstalled(ctx, err)
	}
	views, err := c.aaq.ApplicationAwareAppliedClusterResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return objects, err
	}
	cluster, err := c.aaq.ApplicationAwareClusterResourceQuotas().List(ctx, metav1.ListOptions{})
	if err != nil && !apierrors.IsForbidden(err) {
		return objects, err
	}
	// The view of a large quota may have an old total.
	for i := range views.Items {
		view := &views.Items[i]
		j := slices.IndexFunc(cluster.Items, func(q aaq.ApplicationAwareClusterResourceQuota) bool { return q.Name == view.Name })
		if j >= 0 && view.Status.TotalTime != nil {
			view.Status.Total, view.Status.Waiting, view.Status.TotalTime = cluster.Items[j].Status.Total, cluster.Items[j].Status.Waiting, nil
		}
	}
	return quotaObjects{own.Items, views.Items, cluster.Items}, nil
}
