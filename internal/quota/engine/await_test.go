package engine_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-dev/berth/internal/quota/engine"
)

func newEngine(t testing.TB) *engine.Engine {
	e, err := engine.New(engine.Options{Namespace: "berth", WriteTimeout: time.Hour, LockWaited: func(time.Duration) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Expiries.ShutDown)
	return e
}

func TestAwaitTriesOnlyAfterAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, attempts, open := newEngine(t), 0, false
		result := make(chan error)
		go func() {
			result <- e.Await(t.Context(), func(*engine.Tx) bool {
				attempts++
				return open
			})
		}()
		time.Sleep(time.Second)
		var early int
		e.View(func(*engine.Tx) { early = attempts })
		time.Sleep(time.Hour)
		e.Update(func(*engine.Tx) { open = true })
		if err := <-result; err != nil || attempts != early+1 {
			t.Errorf("got %v after %d attempts, want success at the first after the change, which is number %d", err, attempts, early+1)
		}
	})
}

func TestAWaiterSeesWhatALaterOneChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		e, stage := newEngine(t), 0
		var waiters sync.WaitGroup
		for _, needs := range []int{2, 1} {
			waiters.Go(func() {
				err := e.Await(ctx, func(*engine.Tx) bool {
					if stage != needs {
						return false
					}
					stage++
					return true
				})
				if err != nil {
					t.Errorf("the waiter for stage %d: %v", needs, err)
				}
			})
			time.Sleep(time.Second)
		}
		e.Update(func(*engine.Tx) { stage = 1 })
		waiters.Wait()
	})
}

func TestNoAttemptFollowsTheEndOfAwait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		e, returned := newEngine(t), false
		err := e.Await(ctx, func(*engine.Tx) bool {
			if returned {
				t.Error("an attempt ran after Await had returned")
			}
			return false
		})
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
		e.Update(func(*engine.Tx) { returned = true })
		time.Sleep(time.Second)
	})
}
