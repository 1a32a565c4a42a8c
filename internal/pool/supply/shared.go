package supply

import (
	"context"
	"sync"
)

// shared does each piece of work once for all who ask. A failure goes to those who were waiting for
// it, and whoever asks later tries again. The zero value is ready.
type shared[K comparable, V any] struct {
	mu    sync.Mutex
	calls map[K]*call[V]
}

type call[V any] struct {
	done  chan struct{}
	value V
	err   error
	// abandoned says that the work ended with its caller's context, which is no reason to fail others.
	abandoned bool
}

// do may run work, which must end when ctx does.
func (s *shared[K, V]) do(ctx context.Context, key K, work func() (V, error)) (V, error) {
	for {
		c, mine := s.join(key)
		if mine {
			c.value, c.err = work()
			if c.err != nil {
				c.abandoned = ctx.Err() != nil
				s.forget(key)
			}
			close(c.done)
			return c.value, c.err
		}
		select {
		case <-ctx.Done():
			var none V
			return none, context.Cause(ctx)
		case <-c.done:
			if !c.abandoned {
				return c.value, c.err
			}
		}
	}
}

func (s *shared[K, V]) join(key K) (c *call[V], first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.calls[key]; c != nil {
		return c, false
	}
	if s.calls == nil {
		s.calls = map[K]*call[V]{}
	}
	s.calls[key] = &call[V]{done: make(chan struct{})}
	return s.calls[key], true
}

func (s *shared[K, V]) forget(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, key)
}
