package watch

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
)

// An Informer follows one resource. Its cache holds values of type T.
type Informer[T any] struct {
	Source cache.ListerWatcher
	Blank  runtime.Object
	// Transform, if set, makes a T of each object. See Trim.
	Transform   cache.TransformFunc
	Set, Delete func(*engine.Tx, T)
}

// Run is a Watch. It returns the cache as it was at the end.
func (i Informer[T]) Run(ctx context.Context, e *engine.Engine, synced func()) cache.Store {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: i.Source, ObjectType: i.Blank, Transform: i.Transform, Handler: Events(e, i.Set, i.Delete),
	})
	var waiting sync.WaitGroup
	defer waiting.Wait()
	waiting.Go(func() {
		if cache.WaitFor(ctx, "", informer.HasSyncedChecker()) {
			synced()
		}
	})
	informer.RunWithContext(ctx)
	return store
}

// RunThenDelete is Run for a resource that stops mattering while the engine goes on. At the end it deletes every object.
func (i Informer[T]) RunThenDelete(ctx context.Context, e *engine.Engine, synced func()) {
	store := i.Run(ctx, e, synced)
	e.Update(func(tx *engine.Tx) {
		for _, object := range store.List() {
			i.Delete(tx, object.(T))
		}
	})
}

// Events returns an informer's event handler that calls set and remove under the lock.
func Events[T any](e *engine.Engine, set, remove func(*engine.Tx, T)) cache.ResourceEventHandler {
	update := func(handle func(*engine.Tx, T), object any) {
		e.Update(func(tx *engine.Tx) { handle(tx, object.(T)) })
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { update(set, object) },
		UpdateFunc: func(_, object any) { update(set, object) },
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			update(remove, object)
		},
	}
}

// Trim has an informer keep what a function makes of each object. What the function has made passes unchanged.
func Trim[Object, Kept any](trim func(Object) Kept) cache.TransformFunc {
	return func(object any) (any, error) {
		if full, ok := object.(Object); ok {
			return trim(full), nil
		}
		return object, nil
	}
}

// trimmed is what a Handler keeps of an object, with the metadata that an informer needs.
type trimmed[Kept any] struct {
	metav1.ObjectMeta
	kept Kept
}

func (h Handler[Object, Kept]) informer(source cache.ListerWatcher, blank charge.Stored) Informer[*trimmed[Kept]] {
	unwrap := func(handle func(*engine.Tx, types.NamespacedName, Kept)) func(*engine.Tx, *trimmed[Kept]) {
		return func(tx *engine.Tx, t *trimmed[Kept]) {
			handle(tx, types.NamespacedName{Namespace: t.Namespace, Name: t.Name}, t.kept)
		}
	}
	return Informer[*trimmed[Kept]]{
		Source: source, Blank: blank, Set: unwrap(h.Set), Delete: unwrap(h.Delete),
		Transform: Trim(func(full charge.Stored) *trimmed[Kept] {
			meta := metav1.ObjectMeta{Namespace: full.GetNamespace(), Name: full.GetName(), ResourceVersion: full.GetResourceVersion()}
			return &trimmed[Kept]{meta, h.Read(full.(Object))}
		}),
	}
}
