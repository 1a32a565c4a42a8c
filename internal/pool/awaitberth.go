package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
)

// leaderLimit is a few times the 55 seconds that a new leader needs if the last one could not hand over.
const leaderLimit = 3 * time.Minute

// awaitBerth ends an operation that may have cost Berth's leader its lease: until a new leader is in charge,
// no pod is released and no quota can be written. It only warns if that does not happen or is interrupted.
// The operation is complete by now, and an error would have the user restore or reboot all over again.
func (w *work) awaitBerth(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, leaderLimit)
	defer cancel()
	seen, err := w.awaitCluster(ctx)
	if seen != nil && seen.BerthImage != "" {
		w.Observer.Say("Checking that Berth is in charge, which can take a minute after the API has paused")
		err = w.controller.AwaitLeader(ctx, w.link(seen.Via).master.Config)
	}
	if err != nil {
		w.Observer.Say(fmt.Sprintf("Warning: gated pods may wait, since Berth was not seen in charge; see berth check: %v", err))
	}
}

// awaitCluster reads the cluster, and tries again for as long as etcd has a quorum. It returns nil if
// no host is in a cluster any more.
func (w *work) awaitCluster(ctx context.Context) (*facts.Cluster, error) {
	var seen *facts.Pool
	anyHost := func(is func(*facts.Host) bool) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(seen.Hosts)), is)
	}
	errNoAPI := errors.New("no control-plane node serves")
	err := cluster.Await(ctx, leaderLimit, func(ctx context.Context) (err error) {
		seen, err = w.Look(ctx)
		if err == nil && seen.Cluster == nil && anyHost(func(h *facts.Host) bool { return h.Serving != nil && h.Serving.Quorum }) {
			return errNoAPI
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case seen.Cluster == nil && anyHost((*facts.Host).Entered):
		return nil, errNoAPI
	default:
		return seen.Cluster, nil
	}
}
