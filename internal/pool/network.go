package pool

import (
	"context"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/remote"
)

// flannel writes this file before it tells its Node that it is up. A reset and a boot both remove it.
const flannelRunsScript = `if [ -e /run/flannel/subnet.env ]; then echo yes; fi`

// awaitNode also waits for flannel, whose word on a restored Node may be the backup's.
func (r *runner) awaitNode(ctx context.Context, n *render.Node) error {
	if !plan.BringsNetwork(r.spec()) {
		return cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.master().Ready(ctx, n.Name) })
	}
	runs := func(ctx context.Context) (bool, error) {
		answer, err := r.host(n.Name).Run(ctx, remote.Command{Script: flannelRunsScript})
		return len(answer) > 0, err
	}
	if r.plan.Restoring != "" {
		if err := cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.master().Doubt(ctx, n.Name, runs) }); err != nil {
			return err
		}
	}
	return cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.master().Connected(ctx, n.Name, runs) })
}
