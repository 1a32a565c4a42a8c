package pool

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/cluster"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// restart has the kubelet replace static pods, and does not wait for that.
func (r *runner) restart(ctx context.Context, n *render.Node, force bool, components ...string) error {
	var names []string
	for _, component := range components {
		names = append(names, component+".yaml")
	}
	manifests, err := r.readFiles(ctx, n.Name, manifestsFolder, names)
	if err != nil {
		return err
	}
	var files []remote.File
	for _, name := range names {
		text, err := render.Restarted(manifests[name], r.stamp, force)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", manifestsFolder, name, err)
		}
		files = append(files, remote.NewFile(path.Join(manifestsFolder, name), 0o600, text))
	}
	return r.host(n.Name).Put(ctx, files...)
}

// confirm asks for more than the dates: etcd and the API server read theirs from disk as they change,
// and the controller manager and the scheduler only when they start.
func (r *runner) confirm(ctx context.Context, n *render.Node) error {
	host, err := r.reopen(ctx, n)
	if err != nil {
		return err
	}
	var (
		master = r.link(n.Name).master
		served []facts.Certificate
	)
	if err := cluster.Await(ctx, r.patience(), func(ctx context.Context) (err error) {
		if trouble := master.Probe(ctx).Trouble; trouble != "" {
			return errors.New(trouble)
		}
		if err := master.ControlPlaneReady(ctx, n.Name, r.stamp); err != nil {
			return err
		}
		served, err = master.Served(ctx)
		for _, c := range served {
			if !slices.Contains(host.Certificates, c) {
				return fmt.Errorf("for %s it serves another certificate than kubeadm's, which expires on %s", c.Name, c.Expires.Format(time.DateOnly))
			}
		}
		return err
	}); err != nil {
		return err
	}
	var dates []string
	for _, c := range served {
		dates = append(dates, c.Name+" until "+c.Expires.Format(time.DateOnly))
	}
	r.Observer.Say("    " + n.Name + " serves " + strings.Join(dates, ", "))
	return r.script(ctx, n, `rm -f "$state/pending/`+facts.PendingCertificates+`"`, nil)
}
