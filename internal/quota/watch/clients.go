package watch

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// Clients are the clients of the API server that watches use.
type Clients struct {
	Kube     kubernetes.Interface
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	Mapper   meta.RESTMapper
}

// ListWatch lists and watches a resource of the core, apps, batch, policy or resource.k8s.io group, in every namespace.
func (c Clients) ListWatch(resource schema.GroupVersionResource) *cache.ListWatch {
	group := map[string]rest.Interface{
		corev1.GroupName:      c.Kube.CoreV1().RESTClient(),
		appsv1.GroupName:      c.Kube.AppsV1().RESTClient(),
		batchv1.GroupName:     c.Kube.BatchV1().RESTClient(),
		policyv1.GroupName:    c.Kube.PolicyV1().RESTClient(),
		resourceapi.GroupName: c.Kube.ResourceV1().RESTClient(),
	}[resource.Group]
	return cache.NewListWatchFromClient(group, resource.Resource, metav1.NamespaceAll, fields.Everything())
}

func (c Clients) dynamicListWatch(resource schema.GroupVersionResource) *cache.ListWatch {
	objects := c.Dynamic.Resource(resource)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: objects.Watch,
	}
}

// MetadataListWatch lists and watches the metadata of any resource.
func (c Clients) MetadataListWatch(resource schema.GroupVersionResource, selector fields.Selector) cache.ListerWatcher {
	objects := c.Metadata.Resource(resource)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = selector.String()
			return objects.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			options.FieldSelector = selector.String()
			return objects.Watch(ctx, options)
		},
	}
}

// Served returns the version at which the cluster serves a namespaced resource. If it does not serve it, the error
// passes meta.IsNoMatchError.
func (c Clients) Served(resource schema.GroupResource) (schema.GroupVersionResource, error) {
	kind, err := c.Mapper.KindFor(resource.WithVersion(""))
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	mapping, err := c.Mapper.RESTMapping(kind.GroupKind())
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	// The mapper also answers to singular names and to no group, which native quota does not.
	if mapping.Resource.GroupResource() != resource || mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return schema.GroupVersionResource{}, &meta.NoResourceMatchError{PartialResource: resource.WithVersion("")}
	}
	return mapping.Resource, nil
}
