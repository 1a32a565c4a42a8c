package controller

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
)

func TestCollectorPace(t *testing.T) {
	for live, want := range map[uint64]uint64{0: 400, 6 << 20: 400, 24 << 20: 200, 48 << 20: 100, 1 << 30: 100} {
		if got := collectorPace(live); got != want {
			t.Errorf("with %d MiB live the pace is %d, want %d", live>>20, got, want)
		}
	}
}

func TestCollectorKeepsTheUsersPace(t *testing.T) {
	const chosen = 37
	for gogc, kept := range map[string]bool{"37": true, "": false} {
		t.Run("GOGC="+gogc, func(t *testing.T) {
			t.Setenv("GOGC", gogc)
			defer debug.SetGCPercent(debug.SetGCPercent(chosen))
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				go paceCollector(ctx)
				synctest.Wait()
			})
			pace := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(pace)
			if got := pace[0].Value.Uint64(); (got == chosen) != kept {
				t.Errorf("the pace went from %d to %d", chosen, got)
			}
		})
	}
}
