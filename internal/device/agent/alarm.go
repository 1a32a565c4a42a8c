//go:build linux

package agent

import (
	"context"
	"time"

	"k8s.io/klog/v2"
)

// An alarm makes a loop go round now.
type alarm chan struct{}

func (a alarm) ring() {
	select {
	case a <- struct{}{}:
	default:
	}
}

// await reports whether a ring came before the context ended.
func (a alarm) await(ctx context.Context) bool {
	select {
	case <-a:
		return true
	case <-ctx.Done():
		return false
	}
}

// repeat works at once, at each ring and after each pause, if there is one, and logs a failure once for as long as it lasts.
func (a alarm) repeat(ctx context.Context, pause time.Duration, complaint string, work func(context.Context) error) {
	for said := ""; ctx.Err() == nil; {
		if err := work(ctx); err == nil {
			said = ""
		} else if err.Error() != said && ctx.Err() == nil {
			said = err.Error()
			klog.ErrorS(err, complaint)
		}
		var rested <-chan time.Time
		if pause > 0 {
			rested = time.After(pause)
		}
		select {
		case <-ctx.Done():
		case <-a:
		case <-rested:
		}
	}
}
