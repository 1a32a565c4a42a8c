package report

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoopHoldsOnlyWhatCanWaitAndNotForEver(t *testing.T) {
	for name, test := range map[string]struct {
		changes int
		// urgentAt is the time from which the key cannot wait.
		urgentAt time.Duration
		// turns has the time of each, in tenths of a second.
		turns []time.Duration
	}{
		"one change":                {1, time.Hour, []time.Duration{3}},
		"a short burst":             {5, time.Hour, []time.Duration{7}},
		"a long burst":              {85, time.Hour, []time.Duration{50, 87}},
		"a burst that turns urgent": {15, 1200 * time.Millisecond, []time.Duration{12, 22}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var turns []time.Duration
				start := time.Now()
				l := newLoop("test", nil, time.Second, func(context.Context, string) error {
					turns = append(turns, time.Since(start)/(time.Second/10))
					return nil
				})
				l.canWait = func(string) bool { return time.Since(start) < test.urgentAt }
				go func() {
					for range test.changes {
						l.add("key")
						time.Sleep(pollInterval + time.Microsecond)
					}
				}()
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				l.run(ctx)
				if !slices.Equal(turns, test.turns) {
					t.Errorf("turns at %d, want %d", turns, test.turns)
				}
			})
		})
	}
}
