package pool

import (
	"context"
	"errors"
	"time"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// flannel writes this file before it tells its Node that it is up. A reset and a boot both remove it.
const flannelRunsScript = `if [ -e /run/flannel/subnet.env ]; then echo yes; fi`

func (r *runner) flannelRuns(n *render.Node) cluster.Witness {
	return func(ctx context.Context) (bool, error) {
		answer, err := r.host(n.Name).Run(ctx, remote.Command{Script: flannelRunsScript})
		return len(answer) > 0, err
	}
}

// awaitNode also waits for flannel, whose word on a restored Node may be the backup's.
func (r *runner) awaitNode(ctx context.Context, n *render.Node) error {
	if !plan.BringsNetwork(r.spec()) {
		return cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.master().Ready(ctx, n.Name) })
	}
	runs := r.flannelRuns(n)
	if r.plan.Restoring != "" {
		if err := cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.master().Doubt(ctx, n.Name, runs) }); err != nil {
			return err
		}
	}
	return cluster.Await(ctx, r.patience(), func(ctx context.Context) error { return r.master().Connected(ctx, n.Name, runs) })
}

// networkStep carries out a step for the network, CoreDNS or spec.manifests.
func (r *runner) networkStep(ctx context.Context, step plan.Step) error {
	master := r.master()
	request := func(try func(context.Context) error) error { return cluster.Await(ctx, requestLimit, try) }
	switch step.Action {
	case plan.ApplyNetworkPolicy:
		return request(func(ctx context.Context) error { return master.Apply(ctx, r.plan.Pool.NetworkPolicy()...) })
	case plan.RemoveNetworkPolicy:
		return request(master.RemoveNetworkPolicy)
	case plan.ApplyDNSBudget:
		return request(func(ctx context.Context) error { return master.Apply(ctx, render.CoreDNSBudget()) })
	case plan.RemoveDNSBudget:
		return request(master.RemoveCoreDNSBudget)
	case plan.SpreadDNS:
		return master.SpreadCoreDNS(ctx, r.patience())
	case plan.CheckNetwork:
		if err := r.checkNetwork(ctx, step.Check); err != nil {
			return errors.Join(err, r.finishRestore(ctx, err))
		}
		return nil
	case plan.ClearNetworkCheck:
		return request(master.ClearNetworkCheck)
	case plan.ApplyManifest, plan.ForgetManifests:
		// A file's earlier version is forgotten first. It would count as applied if the file were changed back.
		if err := master.ForgetManifests(ctx, requestLimit, r.plan.Pool.UserManifests()); err != nil || step.Action == plan.ForgetManifests {
			return err
		}
		return master.ApplyManifest(ctx, r.patience(), step.Manifest)
	}
	panic("no step does " + step.Action)
}

// unblockCoreDNS is for the time of a drain. It leaves the drain half of its time, for the pods to end.
func (r *runner) unblockCoreDNS(ctx context.Context, n *render.Node) (stop func()) {
	patience := 2 * time.Minute
	if r.DrainTimeout > 0 {
		patience = min(patience, r.DrainTimeout/2)
	}
	return r.master().UnblockCoreDNS(ctx, n.Name, patience)
}
