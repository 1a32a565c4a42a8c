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

const (
	loopWorkers = 4
	// longestRest bounds the pause of a throttled loop, and longestTurn any one turn.
	longestRest = time.Second
	longestTurn = 30 * time.Second
	// A key that has not changed for this long has settled.
	settleTime = 250 * time.Millisecond
	// patience is how long a change that can wait is held for its key to settle.
	patience = 5 * time.Second
)

// A loop brings one kind of object up to date, each at most once in an interval, so that the changes
// within it make one write. An object that keeps changing, as in a burst, waits up to two intervals.
type loop[K comparable] struct {
	name     string
	interval time.Duration
	sync     func(context.Context, K) error
	// A throttled loop has one worker, which rests for as long as it has worked. So the busier the API server
	// is, the less it writes.
	throttled bool
	// canWait, if set, says whether a key's turn may be held until its burst ends. What is written during one
	// is outdated at once, and takes the API server's time from the burst itself.
	canWait func(K) bool
	// firstChange has, for each key of such a loop, the time of the first change since its last turn.
	firstChange sync.Map
	queue       workqueue.TypedRateLimitingInterface[K]
	// lastTurn has the time of each recent turn, and unsettled the keys that have just changed.
	lastTurn, unsettled *cache.Expiring
}

func newLoop[K comparable](name string, metrics workqueue.MetricsProvider, interval time.Duration, sync func(context.Context, K) error) *loop[K] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[K](50*time.Millisecond, 30*time.Second)
	return &loop[K]{
		name: name, interval: interval, sync: sync,
		queue:    workqueue.NewTypedRateLimitingQueueWithConfig(backoff, workqueue.TypedRateLimitingQueueConfig[K]{Name: name, MetricsProvider: metrics}),
		lastTurn: cache.NewExpiring(), unsettled: cache.NewExpiring(),
	}
}

func (l *loop[K]) add(key K) {
	if l.canWait != nil {
		l.firstChange.LoadOrStore(key, time.Now())
	}
	l.unsettled.Set(key, nil, settleTime)
	l.queue.Add(key)
}

// delay returns how long a key must still wait for its turn.
func (l *loop[K]) delay(key K) time.Duration {
	_, unsettled := l.unsettled.Get(key)
	if first, changed := l.firstChange.Load(key); changed && unsettled && time.Since(first.(time.Time)) < patience && l.canWait(key) {
		return pollInterval
	}
	last, recent := l.lastTurn.Get(key)
	if !recent {
		return 0
	}
	left := l.interval - time.Since(last.(time.Time))
	if unsettled && left <= 0 {
		return min(pollInterval, left+l.interval)
	}
	return left
}

func (l *loop[K]) run(ctx context.Context) {
	var workers sync.WaitGroup
	count := loopWorkers
	if l.throttled {
		count = 1
	}
	for range count {
		workers.Go(func() {
			for key, shutdown := l.queue.Get(); !shutdown && ctx.Err() == nil; key, shutdown = l.queue.Get() {
				start := time.Now()
				l.turn(ctx, key)
				l.queue.Done(key)
				if worked := time.Since(start); l.throttled && worked > time.Millisecond {
					time.Sleep(min(worked, longestRest))
				}
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	workers.Wait()
}

func (l *loop[K]) turn(ctx context.Context, key K) {
	if delay := l.delay(key); delay > 0 {
		l.queue.AddAfter(key, delay)
		return
	}
	l.lastTurn.Set(key, time.Now(), 2*l.interval)
	l.firstChange.Delete(key)
	limited, cancel := context.WithTimeout(ctx, longestTurn)
	defer cancel()
	err := l.sync(limited, key)
	if err == nil || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		l.queue.Forget(key)
		return
	}
	if !staleCache(err) && ctx.Err() == nil {
		klog.ErrorS(err, "A write failed and will be tried again", "queue", l.name, "key", key)
	}
	l.queue.AddRateLimited(key)
}

// staleCache reports whether a write failed only because a cache was behind.
func staleCache(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}
