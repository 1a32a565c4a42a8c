package remote

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// ErrDropped says that the connection ended before the outcome was known.
var ErrDropped = errors.New("the connection dropped")

// maxTries bounds the tries at something that keeps being dropped or refused.
const maxTries = 5

// retry repeats try while its connection drops.
func (h *Host) retry(ctx context.Context, try func() error) error {
	for failures := 1; ; failures++ {
		err := try()
		if !errors.Is(err, ErrDropped) {
			return err
		}
		if failures == maxTries {
			return fmt.Errorf("gave up on %s after %d tries: %w", h, failures, err)
		}
		if err := sleep(ctx, backoff(failures-1)); err != nil {
			return err
		}
	}
}

// backoff doubles from 100 ms to 1.6 s. The jitter parts hosts that one sshd dropped together.
func backoff(failures int) time.Duration {
	limit := 100 * time.Millisecond << min(failures, 4)
	return limit/2 + rand.N(limit/2)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
