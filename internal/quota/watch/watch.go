// Package watch runs the informers that feed the engine. Each keeps only what its handler needs of an object, and calls
// the handler under the engine's lock.
package watch

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// servedInterval is how often to ask whether a built-in resource has come to be served.
const servedInterval = 30 * time.Second

// An Env is what every watch needs.
type Env struct {
	Clients
	Engine *engine.Engine
}

// A Watch runs until the context ends. It calls synced, at least once, when its handler has had every object that
// existed at the start, or when the cluster turns out not to serve the resource.
type Watch func(ctx context.Context, env Env, synced func())

// A Handler says what to do with the objects of one resource.
type Handler[Object, Kept any] struct {
	// Read returns what is to be kept of an object. It runs without the lock.
	Read        func(Object) Kept
	Set, Delete func(*engine.Tx, types.NamespacedName, Kept)
	// Served, if set, is told by Custom and Untyped whether the cluster has the resource, before it gets any object.
	Served func(*engine.Tx, bool)
	// Patience, if set, is how long Custom and Untyped hold up a leader's start for a resource that cannot be listed.
	Patience time.Duration
}

// awaitServed is the function of that name, within the handler's Patience.
func (h Handler[Object, Kept]) awaitServed(
	ctx context.Context, resource schema.GroupVersionResource, source *cache.ListWatch, interval time.Duration, synced func(),
) bool {
	if h.Patience > 0 {
		defer time.AfterFunc(h.Patience, synced).Stop()
	}
	return awaitServed(ctx, resource, source, interval, synced)
}

func (h Handler[Object, Kept]) setServed(e *engine.Engine, served bool) {
	if h.Served != nil {
		e.Update(func(tx *engine.Tx) { h.Served(tx, served) })
	}
}

// Builtin watches a resource that every cluster serves.
func Builtin[Object charge.Stored, Kept any](resource schema.GroupVersionResource, blank Object, handler Handler[Object, Kept]) Watch {
	return func(ctx context.Context, env Env, synced func()) {
		handler.informer(env.ListWatch(resource), blank).Run(ctx, env.Engine, synced)
	}
}

// IfServed watches a built-in resource that a cluster may have switched off. If onServed is not nil, it is called
// before the first object.
func IfServed[Object charge.Stored, Kept any](resource schema.GroupVersionResource, blank Object, handler Handler[Object, Kept], onServed func()) Watch {
	return func(ctx context.Context, env Env, synced func()) {
		source := env.ListWatch(resource)
		if !awaitServed(ctx, resource, source, servedInterval, synced) {
			return
		}
		if onServed != nil {
			onServed()
		}
		handler.informer(source, blank).Run(ctx, env.Engine, synced)
	}
}

// Untyped is IfServed for a resource whose Go type would tie Berth to one release of Kubernetes.
func Untyped[Kept any](resource schema.GroupVersionResource, handler Handler[*unstructured.Unstructured, Kept]) Watch {
	return func(ctx context.Context, env Env, synced func()) {
		source := env.dynamicListWatch(resource)
		if handler.awaitServed(ctx, resource, source, servedInterval, synced) {
			handler.setServed(env.Engine, true)
			handler.informer(source, &unstructured.Unstructured{}).Run(ctx, env.Engine, synced)
		}
	}
}

// Namespaces watches the metadata of namespaces.
func Namespaces(ctx context.Context, env Env, synced func()) {
	Informer[*metav1.PartialObjectMetadata]{
		Source: env.MetadataListWatch(contract.Namespaces, fields.Everything()), Blank: &metav1.PartialObjectMetadata{},
		Set:    func(tx *engine.Tx, namespace *metav1.PartialObjectMetadata) { tx.Quotas.SetNamespace(namespace) },
		Delete: func(tx *engine.Tx, namespace *metav1.PartialObjectMetadata) { tx.Quotas.DeleteNamespace(namespace) },
	}.Run(ctx, env.Engine, synced)
}

// awaitServed reports whether a resource could be listed before the context ended. While the API server does not know
// the resource, it calls notServed and asks again at an interval, which grows to servedInterval.
func awaitServed(ctx context.Context, resource schema.GroupVersionResource, source *cache.ListWatch, interval time.Duration, notServed func()) bool {
	for {
		pause := time.Second
		_, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
		switch {
		case err == nil:
			return true
		case apierrors.IsNotFound(err):
			pause, interval = interval, min(interval+interval/4, servedInterval)
			notServed()
		case ctx.Err() == nil:
			klog.ErrorS(err, "Cannot list, and will try again", "resource", resource.GroupResource())
		}
		if !worker.Sleep(ctx, pause) {
			return false
		}
	}
}

// WithoutManagedFields is the Read of a Handler that needs the rest of an object.
func WithoutManagedFields[Object metav1.Object](object Object) Object {
	object.SetManagedFields(nil)
	return object
}
