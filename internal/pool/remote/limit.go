package remote

import (
	"context"
	"fmt"
	"time"
)

// WithLimit is a timeout whose clock stands while a person is being asked. Keepalives find a dead
// link, but not a host whose sshd answers while its disk hangs.
func (c *Client) WithLimit(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	const parts = 50
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		ticks := time.NewTicker(limit / parts)
		defer ticks.Stop()
		for left := parts; left > 0; {
			select {
			case <-ctx.Done():
				return
			case <-ticks.C:
				if !c.prompts.asking.Load() {
					left--
				}
			}
		}
		cancel(fmt.Errorf("it has not answered in %s", limit))
	}()
	return ctx, func() { cancel(nil) }
}
