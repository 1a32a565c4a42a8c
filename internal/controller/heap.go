package controller

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// leastGarbage may gather between two collections. By Go's own rule a controller with few pods would collect
// for every 200 creates, which is a fifth of their cost. With many pods that rule allows more, and stands.
const leastGarbage = 48 << 20

// paceCollector works until the context ends, unless the user has chosen a pace.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(heap)
		if percent := collectorPace(heap[0].Value.Uint64()); percent != heap[1].Value.Uint64() {
			debug.SetGCPercent(int(percent))
		}
	}, time.Second)
}

// collectorPace returns GOGC for a live heap. It is bounded, since the heap may grow before the next look.
func collectorPace(live uint64) uint64 { return min(max(100*leastGarbage/max(live, 1), 100), 400) }
