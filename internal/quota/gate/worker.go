package gate

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// drain is one worker of a queue. It works until the context ends or the queue shuts down.
func drain[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], work func(context.Context, T)) {
	for ctx.Err() == nil {
		item, shutdown := queue.Get()
		if shutdown {
			return
		}
		work(ctx, item)
		queue.Done(item)
	}
}

// signal wakes the reader of a channel that has room for one, unless that is under way.
func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
