package gate

import (
	"context"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

var crdResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// An optionalWatch follows a resource that a cluster may not serve.
type optionalWatch struct {
	run func(context.Context)
	// synced reports whether the objects have been listed, or the resource is not served.
	synced cache.InformerSynced
}

// watchOptional follows a custom resource, as runDigests does, for as long as its CRD exists.
func watchOptional[T any](g *Gate, resource schema.GroupVersionResource, read func(*unstructured.Unstructured) T, set, remove func(types.NamespacedName, T)) optionalWatch {
	client := g.options.Dynamic.Resource(resource)
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: client.Watch,
	}
	watchObjects := func(ctx context.Context, settled *atomic.Bool) {
		// A CRD is served a moment after it is stored. An informer would back off for half a minute.
		if awaitServed(ctx, resource, source, time.Second, settled) {
			runDigests(ctx, g, settled, source, &unstructured.Unstructured{}, read, set, remove)
		}
	}

	var (
		life    context.Context
		current atomic.Pointer[watcher]
	)
	stop := func(any) {
		if w := current.Swap(nil); w != nil {
			w.stop()
		}
	}
	start := func(any) { current.Store(startWatcher(life, watchObjects)) }
	_, definitions := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: g.metadataOf(crdResource, fields.OneTermEqualSelector(metav1.ObjectNameField, resource.GroupResource().String())),
		ObjectType:    &metav1.PartialObjectMetadata{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: start, DeleteFunc: stop},
	})
	return optionalWatch{
		run: func(ctx context.Context) {
			defer stop(nil)
			life = ctx
			definitions.RunWithContext(ctx)
		},
		synced: func() bool {
			listed := definitions.HasSynced()
			w := current.Load()
			return listed && (w == nil || w.synced.Load())
		},
	}
}

// awaitServed reports whether a resource could be listed before the context ended. While the API server
// does not know the resource, it sets settled and asks again at an interval.
func awaitServed(ctx context.Context, resource schema.GroupVersionResource, source *cache.ListWatch, interval time.Duration, settled *atomic.Bool) bool {
	for {
		pause := time.Second
		switch _, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1}); {
		case err == nil:
			return true
		case apierrors.IsNotFound(err):
			pause = interval
			settled.Store(true)
		case ctx.Err() == nil:
			klog.ErrorS(err, "Cannot list, and will try again", "resource", resource.GroupResource())
		}
		if !sleep(ctx, pause) {
			return false
		}
	}
}
