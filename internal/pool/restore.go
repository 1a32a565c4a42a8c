package pool

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"slices"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Kept returns what a plan needs to know of a backup.
func Kept(b *backup.Backup) *plan.Kept {
	return &plan.Kept{Manifest: b.Manifest, ID: b.ID, CA: render.Digest(string(b.PKI["ca.crt"]))}
}

// Restore brings a backup's cluster back on the hosts of the file. The source must have the backup's versions.
func (p *Pool) Restore(ctx context.Context, from *backup.Backup, fileSettings bool, source supply.Source, options Options) (Result, error) {
	kept := Kept(from)
	kept.FileSettings = fileSettings
	return (&work{Pool: p, Options: options, source: source, restored: from, decide: func(seen *facts.Pool) *plan.Plan {
		p.lookAtEndpoint(ctx, seen)
		return plan.Restore(p.file, source.Offer(), seen, kept)
	}}).do(ctx)
}

// unpackedFolder is on the disk of etcd's data, which it is to replace in one move.
const unpackedFolder = "/var/lib/etcd/restored"

// The program checks the snapshot's hash, so one that was cut off on its way goes no further. It is from
// the image that will run the data. Without the raised revision, whoever still has a cache of the
// old cluster would keep it.
const (
	roomScript = `(umask 077; mkdir -p /var/lib/etcd)
rm -f "$upload".*
`
	unpackScript = `ctr -n k8s.io tasks delete --force berth-restore >/dev/null 2>&1 || true
ctr -n k8s.io containers delete berth-restore >/dev/null 2>&1 || true
rm -rf "$unpacked"
ctr -n k8s.io run --rm --mount type=bind,src=/var/lib/etcd,dst=/var/lib/etcd,options=rbind:rw "$image" berth-restore \
  "$program" snapshot restore "$upload" --data-dir "$unpacked" --name "$name" --initial-cluster "$name=$peer" \
  --initial-advertise-peer-urls "$peer" --initial-cluster-token "$token" --bump-revision 1000000000 --mark-compacted \
  </dev/null >"$state/restore.log" 2>&1 || { tail -n 5 "$state/restore.log" >&2; rm -rf "$unpacked"; exit 1; }`
)

func (r *runner) unpack(ctx context.Context, n *render.Node) error {
	images, err := r.pullImages(ctx, n)
	if err != nil {
		return err
	}
	etcd := slices.IndexFunc(images, func(name string) bool { base, _ := image.BaseAndTag(name); return base == "etcd" })
	if etcd < 0 {
		return errors.New("kubeadm names no image of etcd")
	}
	_, tag := image.BaseAndTag(images[etcd])
	command := guarded(unpackScript, map[string]string{"image": images[etcd], "program": plan.Restorer(tag), "unpacked": unpackedFolder, "name": n.Name,
		"peer": "https://" + net.JoinHostPort(n.Address, "2380"), "token": rand.Text()})
	command = uploading(command, "/var/lib/etcd/berth-snapshot", r.restored.OpenSnapshot)
	command.Script = roomScript + command.Script
	_, err = r.host(n.Name).Run(ctx, command)
	return err
}

// lay gives the first master what kubeadm is to take as it finds it.
func (r *runner) lay(ctx context.Context, n *render.Node) error {
	if r.restored == nil {
		return r.putPKI(ctx, n, r.file.PKI())
	}
	if err := r.putPKI(ctx, n, r.restored.PKI); err != nil {
		return err
	}
	command := guarded(`mv -T "$unpacked/member" /var/lib/etcd/member; rmdir "$unpacked"`, map[string]string{"unpacked": unpackedFolder})
	command.Once = true
	_, err := r.host(n.Name).Run(ctx, command)
	return err
}
