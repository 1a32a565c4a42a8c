package pool

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
)

// Backup writes a file. It changes no host and takes no lock, so it may run beside any other operation.
func (p *Pool) Backup(ctx context.Context, options Options) (Result, error) {
	w := &work{Pool: p, Options: options}
	seen, err := p.Look(ctx)
	if err != nil {
		return w.result, err
	}
	next := plan.Backup(p.file.Pool, seen)
	if done, err := w.propose(next); done || err != nil {
		return w.result, err
	}
	err = w.run(ctx, next, seen)
	return w.result, err
}

func (r *runner) backUp(ctx context.Context, n *render.Node) error {
	host := r.seen.Hosts[n.Name]
	contents := backup.Contents{Manifest: backup.Manifest{
		Pool: r.file.Pool.Name, Created: time.Now().UTC().Truncate(time.Second), Machine: n.Name, Endpoint: host.Membership.Endpoint,
		ClusterUID: host.Serving.UID, Versions: plan.Running(r.file.Pool, r.seen, n.Name), Settings: host.Membership.Settings,
	}}
	contents.PoolFile, contents.SecretsFile = r.file.Sources()
	contents.LocalFiles = r.file.LocalFiles()
	var err error
	if contents.PKI, err = r.readPKI(ctx, n.Name); err != nil {
		return fmt.Errorf("reading the CAs: %w", err)
	}
	if render.SecurityIn(contents.Settings).Encryption != render.Unencrypted && contents.PKI[render.EncryptionConfigName] == nil {
		return fmt.Errorf("it has lost %s/%s, without which the Secrets of a backup cannot be read; copy that from another control-plane node or an earlier backup", pkiFolder, render.EncryptionConfigName)
	}
	target, err := r.backupPath(contents.Created)
	if err != nil {
		return err
	}
	snapshot, err := r.link(n.Name).master.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	written, err := backup.Write(ctx, target, contents, snapshot.Size, snapshot, *r.seal)
	if err != nil {
		return err
	}
	r.Observer.Say(fmt.Sprintf("    Wrote and verified %s: backup %s, %.1f MB, %s.", target, written.ID, float64(written.Size)/1e6, r.seal))
	return nil
}

func (r *runner) backupPath(at time.Time) (string, error) {
	if r.BackupPath != "" {
		return r.BackupPath, nil
	}
	folder, err := r.file.BackupFolder()
	if err != nil {
		return "", err
	}
	return filepath.Join(folder, backup.Name(r.file.Pool.Name, at, r.seal.Encrypts())), os.MkdirAll(folder, 0o700)
}
