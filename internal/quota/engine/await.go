package engine

import (
	"context"
	"slices"
	"time"
)

// retryDelay lets the changes of a burst gather, so that the waiters are tried once for all of them.
const retryDelay = 2 * time.Millisecond

// A waiter is a call of Await whose attempts have failed so far.
type waiter struct {
	attempt   func(*Tx) bool
	succeeded bool
	done      chan struct{}
}

// Await is an Update that is tried again after other Updates, until it returns true or the context ends. It costs
// nothing while nothing changes, so the attempt must not wait for the mere passing of time. It may run on another
// goroutine, but never after Await has returned.
func (e *Engine) Await(ctx context.Context, attempt func(*Tx) bool) error {
	var w *waiter
	e.Update(func(tx *Tx) {
		if !attempt(tx) {
			w = &waiter{attempt: attempt, done: make(chan struct{})}
			e.waiters = append(e.waiters, w)
		}
	})
	if w == nil {
		return nil
	}
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
	}
	err := ctx.Err()
	e.View(func(*Tx) {
		e.waiters = slices.DeleteFunc(e.waiters, func(other *waiter) bool { return other == w })
		if w.succeeded {
			err = nil // it may have taken room, so the caller must know
		}
	})
	return err
}

// scheduleRetry follows a change of the state. It runs under the lock.
func (e *Engine) scheduleRetry() {
	if len(e.waiters) > 0 && !e.retryDue {
		e.retryDue = true
		time.AfterFunc(retryDelay, func() { e.View(e.retry) })
	}
}

func (e *Engine) retry(tx *Tx) {
	e.retryDue = false
	before := len(e.waiters)
	e.waiters = slices.DeleteFunc(e.waiters, func(w *waiter) bool {
		w.succeeded = w.attempt(tx)
		tx.Decide()
		if w.succeeded {
			e.wake(w)
		}
		return w.succeeded
	})
	if len(e.waiters) < before {
		e.scheduleRetry() // what those have changed may be what an earlier one waits for
	}
}

func (e *Engine) wake(w *waiter) {
	if e.Wake == nil {
		close(w.done)
	} else {
		e.Wake(func() { close(w.done) })
	}
}
