package pool

import (
	"context"
	"fmt"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
)

// Recover gives etcd a quorum again, of the named master or else of the one with the latest data.
func (p *Pool) Recover(ctx context.Context, from string, options Options) (Result, error) {
	return (&work{Pool: p, Options: options, decide: func(seen *facts.Pool) *plan.Plan {
		return plan.Recover(p.file.Pool, seen, from)
	}}).do(ctx)
}

// Without a quorum, etcd takes no writes, so its files can be copied as it runs.
const copyScript = asideScript + `
cp -a /var/lib/etcd/member "$aside/" || { rm -rf "$aside"; exit 1; }
sync -f "$aside"
write "$state/recovering" "$aside"`

func (r *runner) copyData(ctx context.Context, n *render.Node) error {
	folder := newAsideFolder()
	if err := r.script(ctx, n, copyScript, map[string]string{"aside": folder}); err != nil {
		return err
	}
	r.Observer.Say("    " + n.Name + " keeps a copy in " + folder)
	return nil
}

func (r *runner) forceQuorum(ctx context.Context, n *render.Node) error {
	if _, err := r.reopen(ctx, n); err != nil {
		return err
	}
	if err := r.restart(ctx, n, true, "etcd"); err != nil {
		return err
	}
	return cluster.Await(ctx, r.patience(), func(ctx context.Context) error {
		members, err := r.link(n.Name).master.Members(ctx)
		if err != nil {
			return fmt.Errorf("its etcd, whose log is under /var/log/pods there: %w", err)
		} else if voters := facts.Voters(members); voters > 1 {
			return fmt.Errorf("its etcd still has %d members", voters)
		}
		return nil
	})
}
