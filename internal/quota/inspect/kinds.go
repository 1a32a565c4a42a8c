package inspect

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
)

// newMapper makes no request until it is used.
func newMapper(client discovery.DiscoveryInterface) meta.RESTMapper {
	cached := memory.NewMemCacheClient(client)
	return restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
}

// ResolveKind returns the kind that kubectl would take a name for, such as cj, jobs, Deployment.apps or jobs.v1.batch. If
// the cluster has none, meta.IsNoMatchError is true of the error.
func (c *Cluster) ResolveKind(name string) (*meta.RESTMapping, error) {
	var (
		kind schema.GroupVersionKind
		err  error
	)
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(name))
	if versioned != nil {
		kind, err = c.mapper.KindFor(*versioned)
	}
	if versioned == nil || err != nil {
		kind, err = c.mapper.KindFor(unversioned.WithVersion(""))
	}
	if err != nil {
		return nil, err
	}
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil, fmt.Errorf("a %s is in no namespace; name a pod, or an owner of pods such as job/NAME", kind.Kind)
	}
	return mapping, err
}

// ObjectNames returns the names of a namespace's objects of a kind that ResolveKind takes.
func (c *Cluster) ObjectNames(ctx context.Context, namespace, kindName string) (names []string, err error) {
	kind, err := c.ResolveKind(kindName)
	if err != nil {
		return nil, err
	}
	objects, err := c.metadata.Resource(kind.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, object := range objects.Items {
		names = append(names, object.Name)
	}
	return names, nil
}

// PodAndOwnerNames returns the names of a namespace's pods, and then those of their owners as in job/train.
func (c *Cluster) PodAndOwnerNames(ctx context.Context, namespace string) (names []string, err error) {
	pods, err := c.kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	owners := sets.New[string]()
	for i, pod := range pods.Items {
		names = append(names, pod.Name)
		if workload := workloadOf(&pods.Items[i]); workload != nil {
			owners.Insert(KindAndName(workload.Kind, workload.Name))
		}
	}
	return append(names, sets.List(owners)...), nil
}

// KindAndName names an object as kubectl and the command why take it.
func KindAndName(kind, name string) string { return strings.ToLower(kind) + "/" + name }
