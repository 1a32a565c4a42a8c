package testhost

import (
	"os"
	"slices"
	"sync"
	"time"

	"github.com/berth-dev/berth/internal/pool/testhost/standin"
)

// Fault makes the next kubeadm that reaches a point fail there, once do has returned. do may be nil,
// and runs in a goroutine of its own. [standin.Points] lists the points.
func (h *Host) Fault(point string, do func()) {
	tb := h.network.tb
	tb.Helper()
	if points := standin.Points(); !slices.Contains(points, point) {
		tb.Fatalf("there is no point %q among %q", point, points)
	}
	armed := h.state("faults", point)
	h.network.write(armed, "", 0o644)
	var watcher sync.WaitGroup
	tb.Cleanup(watcher.Wait)
	watcher.Go(func() {
		for !exists(armed + standin.ReachedSuffix) {
			select {
			case <-tb.Context().Done():
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
		defer os.Remove(armed + standin.ReachedSuffix)
		if do != nil {
			do()
		}
	})
}

// BreakProxy has the host's kube-proxy crash, and flannel down for that, until mend is called.
func (h *Host) BreakProxy() (mend func()) {
	armed := h.state("faults", standin.ProxyFault)
	h.network.write(armed, "", 0o644)
	return func() { h.network.must(os.Remove(armed)) }
}
