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

// reconnect is for a master that has started a backup's cluster. Its kubelet ran the Node's pods before
// kubeadm had stored the API's new address, which kube-proxy reads only when it starts.
func (r *runner) reconnect(ctx context.Context, n *render.Node) error {
	return cluster.Await(ctx, requestLimit, func(ctx context.Context) error {
		if plan.BringsNetwork(r.spec()) {
			if err := r.master().Doubt(ctx, n.Name, func() (bool, error) {
				answer, err := r.host(n.Name).Run(ctx, remote.Command{Script: flannelRunsScript})
				return len(answer) > 0, err
			}); err != nil {
				return err
			}
		}
		return r.master().ReplaceKubeProxy(ctx, n.Name)
	})
}
