// Package worker runs the quota engine's work queues.
package worker

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/berth-dev/berth/internal/quota/fair"
)

// The shortest and the longest pause before a failed item is tried again.
const (
	FirstRetry   = 500 * time.Millisecond
	LongestRetry = time.Minute
)

// A Queue is a work queue together with the function that handles its items.
type Queue[T comparable] struct {
	workqueue.TypedRateLimitingInterface[T]
	// Process handles one item. It runs without the engine's lock.
	Process func(context.Context, T)
	workers int
}

// Options describes a Queue.
type Options[T comparable] struct {
	// Name labels the queue's metrics, which go to Metrics if that is not nil.
	Name    string
	Metrics workqueue.MetricsProvider
	Workers int
	Process func(context.Context, T)
	// If Namespace is set, the items' namespaces take turns, and none keeps more than PerNamespace workers busy.
	Namespace    func(T) string
	PerNamespace int
}

// NewQueue returns a queue whose items wait until Run.
func NewQueue[T comparable](options Options[T]) *Queue[T] {
	var config workqueue.TypedRateLimitingQueueConfig[T]
	if options.Metrics != nil {
		config.Name, config.MetricsProvider = options.Name, options.Metrics
	}
	if options.Namespace != nil {
		inner := workqueue.TypedQueueConfig[T]{Name: config.Name, MetricsProvider: config.MetricsProvider}
		config.DelayingQueue = fair.NewQueue(options.PerNamespace, options.Namespace, inner)
	}
	return &Queue[T]{workqueue.NewTypedRateLimitingQueueWithConfig(NewBackoff[T](), config), options.Process, options.Workers}
}

// NewBackoff returns pauses that double, for each item, from FirstRetry to LongestRetry.
func NewBackoff[T comparable]() workqueue.TypedRateLimiter[T] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[T](FirstRetry, LongestRetry)
}

// Run processes items until the queue is shut down or the context ends.
func (q *Queue[T]) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for range q.workers {
		workers.Go(func() {
			for ctx.Err() == nil {
				item, shutDown := q.Get()
				if shutDown {
					return
				}
				q.Process(ctx, item)
				q.Done(item)
			}
		})
	}
}

// A Trigger wakes one goroutine, which receives from it. Calls of Fire that come before it has woken count as one.
type Trigger chan struct{}

// NewTrigger returns a Trigger that has not fired.
func NewTrigger() Trigger { return make(Trigger, 1) }

// Fire never blocks.
func (t Trigger) Fire() {
	select {
	case t <- struct{}{}:
	default:
	}
}

// Sleep reports whether the time passed before the context ended.
func Sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
