package watch

import (
	"context"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-dev/berth/internal/quota/engine"
)

var crds = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// Custom watches a custom resource for as long as its CRD exists.
func Custom[Kept any](resource schema.GroupVersionResource, handler Handler[*unstructured.Unstructured, Kept]) Watch {
	return whileDefined(resource, handler.setServed, func(ctx context.Context, env Env, synced func()) {
		// A CRD is served a moment after it is stored. An informer would back off for half a minute.
		if source := env.dynamicListWatch(resource); handler.awaitServed(ctx, resource, source, time.Second, synced) {
			handler.informer(source, &unstructured.Unstructured{}).RunThenDelete(ctx, env.Engine, synced)
		}
	})
}

// MetadataBeside watches the metadata of a built-in resource for as long as the CRD of a custom one exists.
func MetadataBeside[Kept any](custom, resource schema.GroupVersionResource, handler Handler[*metav1.PartialObjectMetadata, Kept]) Watch {
	return whileDefined(custom, handler.setServed, func(ctx context.Context, env Env, synced func()) {
		handler.informer(env.MetadataListWatch(resource, fields.Everything()), &metav1.PartialObjectMetadata{}).RunThenDelete(ctx, env.Engine, synced)
	})
}

// whileDefined runs a watch for as long as the CRD of a resource exists.
func whileDefined(resource schema.GroupVersionResource, setServed func(*engine.Engine, bool), watch Watch) Watch {
	return func(ctx context.Context, env Env, synced func()) {
		var current atomic.Pointer[Task]
		start := func(any) {
			setServed(env.Engine, true)
			current.Store(Start(ctx, func(ctx context.Context) { watch(ctx, env, synced) }))
		}
		stop := func() {
			if task := current.Swap(nil); task != nil {
				task.Stop()
			}
		}
		defer stop()

		_, definitions := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: env.MetadataListWatch(crds, fields.OneTermEqualSelector(metav1.ObjectNameField, resource.GroupResource().String())),
			ObjectType:    &metav1.PartialObjectMetadata{},
			Handler: cache.ResourceEventHandlerFuncs{AddFunc: start, DeleteFunc: func(any) {
				stop()
				setServed(env.Engine, false)
				synced()
			}},
		})
		go func() {
			if cache.WaitFor(ctx, "", definitions.HasSyncedChecker()) && current.Load() == nil {
				synced()
			}
		}()
		definitions.RunWithContext(ctx)
	}
}

// A Task is a watch that is needed only at times.
type Task struct {
	cancel  context.CancelFunc
	stopped chan struct{}
}

// Start runs a function in the background, until the context ends or Stop is called.
func Start(ctx context.Context, run func(context.Context)) *Task {
	ctx, cancel := context.WithCancel(ctx)
	task := &Task{cancel: cancel, stopped: make(chan struct{})}
	go func() {
		defer close(task.stopped)
		run(ctx)
	}()
	return task
}

// Stop returns once the function has.
func (t *Task) Stop() {
	t.cancel()
	<-t.stopped
}
