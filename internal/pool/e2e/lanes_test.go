package e2e

import "testing"

// lanes limits how many clusters run at once. They spend much of their time waiting, but each uses CPU even then.
var lanes = make(chan struct{}, 3)

// inLane is t.Parallel for a test with a cluster.
func inLane(t *testing.T) {
	t.Parallel()
	takeLane(t)
}

// inLaneFirst is inLane for the longest tests, which must not start last. They must be fewer than the lanes.
func inLaneFirst(t *testing.T) {
	takeLane(t)
	t.Parallel()
}

func takeLane(t *testing.T) {
	lanes <- struct{}{}
	t.Cleanup(func() { <-lanes })
}
