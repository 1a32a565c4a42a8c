// Package interrupt makes one Ctrl-C stop any command, and gives those that must clean up the time to do so.
package interrupt

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// grace is how long an interrupted command has to return by itself. It is enough for one that watches its context.
const grace = 500 * time.Millisecond

// cleanupKey leads from a context to the *atomic.Bool that says whether the command has to clean up.
type cleanupKey struct{}

// Context returns a context that ends at Ctrl-C or SIGTERM. If the command has not returned soon after that,
// because it computes or waits for input, abort is called. For a command that has called [MustCleanUp], that takes
// a second Ctrl-C.
func Context(abort func(cause error)) context.Context {
	// The signals stay caught until the process exits.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	cleansUp := &atomic.Bool{}
	go func() {
		<-ctx.Done()
		// A signal that comes twice within this time, as from timeout(1), counts once.
		time.Sleep(grace)
		if cleansUp.Load() {
			again := make(chan os.Signal, 1)
			signal.Notify(again, os.Interrupt)
			<-again
		}
		abort(context.Cause(ctx))
	}()
	return context.WithValue(ctx, cleanupKey{}, cleansUp)
}

// MustCleanUp says that from now on the command has something to undo when it is interrupted, such as locks on hosts
// or a half-written file, and must be given the time. The command must then watch its context wherever it waits.
func MustCleanUp(ctx context.Context) {
	if cleansUp, found := ctx.Value(cleanupKey{}).(*atomic.Bool); found {
		cleansUp.Store(true)
	}
}

// ShutsDownInOrder marks a command that serves until it is told to stop, and then hands over its work.
func ShutsDownInOrder(cmd *cobra.Command) *cobra.Command {
	cmd.PreRun = func(cmd *cobra.Command, _ []string) { MustCleanUp(cmd.Context()) }
	return cmd
}

// Pause waits for some time, or until the context ends.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
