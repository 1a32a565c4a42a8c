package gate

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-dev/berth/internal/quota/charge"
)

// follow returns the handler that tells the gate about a kind of object.
func follow[T any](g *Gate, set, remove func(T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { g.update(func() { set(object.(T)) }) },
		UpdateFunc: func(_, object any) { g.update(func() { set(object.(T)) }) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			g.update(func() { remove(object.(T)) })
		},
	}
}

// keepOnly has an informer keep what a function makes of each object. What it has made passes unchanged.
func keepOnly[Whole, Kept any](keep func(Whole) Kept) cache.TransformFunc {
	return func(object any) (any, error) {
		if whole, ok := object.(Whole); ok {
			return keep(whole), nil
		}
		return object, nil
	}
}

func (g *Gate) metadataOf(resource schema.GroupVersionResource, selector fields.Selector) cache.ListerWatcher {
	client := g.options.Metadata.Resource(resource)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = selector.String()
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector.String()
			return client.Watch(ctx, options)
		},
	}
}

// A watcher follows a resource that the gate needs only at times.
type watcher struct {
	synced  atomic.Bool
	cancel  context.CancelFunc
	stopped chan struct{}
}

func startWatcher(ctx context.Context, run func(ctx context.Context, synced *atomic.Bool)) *watcher {
	ctx, cancel := context.WithCancel(ctx)
	w := &watcher{cancel: cancel, stopped: make(chan struct{})}
	go func() {
		defer close(w.stopped)
		run(ctx, &w.synced)
	}()
	return w
}

func (w *watcher) stop() {
	w.cancel()
	<-w.stopped
}

// runInformer follows objects until the context ends, and then removes them all.
func runInformer[T any](ctx context.Context, g *Gate, synced *atomic.Bool, set, remove func(T), options cache.InformerOptions) {
	options.Handler = follow(g, set, remove)
	store, informer := cache.NewInformerWithOptions(options)
	go func() { synced.Store(cache.WaitFor(ctx, "", informer.HasSyncedChecker())) }()
	informer.RunWithContext(ctx)
	g.update(func() {
		for _, object := range store.List() {
			remove(object.(T))
		}
	})
}

// A digest is what is kept of an object.
type digest[T any] struct {
	metav1.ObjectMeta
	value T
}

// runDigests is runInformer that calls set and remove with what read makes of each object.
func runDigests[O charge.Stored, T any](ctx context.Context, g *Gate, synced *atomic.Bool, source cache.ListerWatcher, blank O,
	read func(O) T, set, remove func(types.NamespacedName, T),
) {
	onDigest := func(handle func(types.NamespacedName, T)) func(*digest[T]) {
		return func(d *digest[T]) { handle(types.NamespacedName{Namespace: d.Namespace, Name: d.Name}, d.value) }
	}
	runInformer(ctx, g, synced, onDigest(set), onDigest(remove), cache.InformerOptions{
		ListerWatcher: source,
		ObjectType:    blank,
		Transform: keepOnly(func(whole O) *digest[T] {
			return &digest[T]{metav1.ObjectMeta{Namespace: whole.GetNamespace(), Name: whole.GetName(), ResourceVersion: whole.GetResourceVersion()}, read(whole)}
		}),
	})
}
