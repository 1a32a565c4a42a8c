package report

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const loopWorkers = 4

// A loop brings one kind of object up to date, each at most once in an interval, so that the changes
// within it make one write.
type loop[K comparable] struct {
	name     string
	interval time.Duration
	sync     func(context.Context, K) error
	queue    workqueue.TypedRateLimitingInterface[K]
	// notBefore has the time of each key's next turn.
	notBefore *cache.Expiring
}

func newLoop[K comparable](name string, interval time.Duration, sync func(context.Context, K) error) *loop[K] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](50*time.Millisecond, 30*time.Second)
	return &loop[K]{name, interval, sync, workqueue.NewTypedRateLimitingQueue(backoff), cache.NewExpiring()}
}

func (l *loop[K]) add(key K) { l.queue.Add(key) }

func (l *loop[K]) run(ctx context.Context) {
	var workers sync.WaitGroup
	for range loopWorkers {
		workers.Go(func() {
			for key, shutdown := l.queue.Get(); !shutdown && ctx.Err() == nil; key, shutdown = l.queue.Get() {
				l.turn(ctx, key)
				l.queue.Done(key)
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	workers.Wait()
}

func (l *loop[K]) turn(ctx context.Context, key K) {
	if next, early := l.notBefore.Get(key); early {
		l.queue.AddAfter(key, time.Until(next.(time.Time)))
		return
	}
	if l.interval > 0 {
		l.notBefore.Set(key, time.Now().Add(l.interval), l.interval)
	}
	err := l.sync(ctx, key)
	if err == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		l.queue.Forget(key)
		return
	}
	if !staleCache(err) && ctx.Err() == nil {
		klog.ErrorS(err, "A write failed and will be tried again", "kind", l.name, "key", key)
	}
	l.queue.AddRateLimited(key)
}

// staleCache reports whether a write failed only because a cache was behind.
func staleCache(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
