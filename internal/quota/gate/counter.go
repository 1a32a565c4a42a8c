package gate

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/charge"
)

func countedBy(spec corev1.ResourceQuotaSpec) (resources []schema.GroupResource) {
	for key := range spec.Hard {
		if resource, counted := charge.CountedResource(key); counted {
			resources = append(resources, resource)
		}
	}
	return resources
}

// stillCounting reports whether a quota counts a resource whose objects are not all known yet.
func (g *Gate) stillCounting(resource schema.GroupResource, namespace string) bool {
	if c := g.counters[resource]; resource == podResource.GroupResource() || c != nil && c.synced.Load() {
		return false
	}
	for _, quota := range g.clusterQuotas {
		if quota.selects(g.namespaces[namespace]) && slices.Contains(countedBy(quota.object.Spec.Quota), resource) {
			return true
		}
	}
	return false
}

// startCounter watches a resource, for as long as a cluster quota counts it.
func (g *Gate) startCounter(ctx context.Context, resource schema.GroupResource) *watcher {
	return startWatcher(ctx, func(ctx context.Context, synced *atomic.Bool) {
		source, err := g.sourceOf(ctx, resource)
		if err != nil {
			return
		}
		runInformer(ctx, g, synced, func(r *record) { g.ledger.Observe(r.object) }, func(r *record) { g.ledger.Forget(r.object.ID) }, cache.InformerOptions{
			ListerWatcher: source,
			ObjectType:    charge.Blank(resource),
			Transform:     keepOnly(func(stored charge.Stored) *record { return newRecord(charge.Object(resource, stored)) }),
		})
	})
}

// sourceOf waits until the cluster serves a resource in namespaces: a quota may come before its CRD.
func (g *Gate) sourceOf(ctx context.Context, resource schema.GroupResource) (source cache.ListerWatcher, err error) {
	if charge.Varies(resource) {
		return cache.NewListWatchFromClient(g.options.Kube.CoreV1().RESTClient(), resource.Resource, metav1.NamespaceAll, fields.Everything()), nil
	}
	err = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(context.Context) (bool, error) {
		served, err := g.served(resource)
		if err != nil {
			klog.V(2).InfoS("A cluster quota counts a resource that is not served", "resource", resource, "err", err)
			return false, nil
		}
		source = g.metadataOf(served, fields.Everything())
		return true, nil
	})
	return source, err
}

func (g *Gate) served(resource schema.GroupResource) (schema.GroupVersionResource, error) {
	kind, err := g.options.Mapper.KindFor(resource.WithVersion(""))
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	mapping, err := g.options.Mapper.RESTMapping(kind.GroupKind())
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	// The mapper also answers to singular names and to no group, which native quota does not.
	if mapping.Resource.GroupResource() != resource || mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return schema.GroupVersionResource{}, &meta.NoResourceMatchError{PartialResource: resource.WithVersion("")}
	}
	return mapping.Resource, nil
}
