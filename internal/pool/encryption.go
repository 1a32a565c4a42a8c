package pool

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

const encryptionKeySize = 32

func (r *runner) provideSecurityFiles(ctx context.Context, n *render.Node) error {
	var (
		security   = r.plan.Pool.Security
		encryption []byte
		err        error
	)
	if security.Encryption != render.Unencrypted {
		if encryption, err = r.encryptionConfig(ctx, n); err != nil {
			return err
		}
	}
	files, err := security.Files(encryption)
	if err != nil {
		return err
	}
	return r.put(ctx, n, files)
}

// encryptionConfig returns the cluster's. It makes a key only if no master has one and none has ever used
// one. Masters are changed one at a time, so there is never a second key.
func (r *runner) encryptionConfig(ctx context.Context, n *render.Node) ([]byte, error) {
	var (
		config []byte
		holder string
		inUse  = r.restored != nil
	)
	for _, m := range r.masters() {
		// A host that the cluster no longer counts on may have the key of an earlier one.
		host := r.seen.Hosts[m.Name]
		isMember := r.seen.Cluster != nil && host.In(facts.Joined)
		if !isMember && m.Name != n.Name && m.Name != r.via {
			continue
		}
		inUse = inUse || host.In(facts.Joined) && render.SecurityIn(host.Membership.Settings).Encryption != render.Unencrypted
		switch found, err := r.readEncryptionConfig(ctx, m.Name); {
		case err != nil:
			return nil, fmt.Errorf("reading the key for Secrets on %s: %w", m.Name, err)
		case found == nil:
		case config != nil && !bytes.Equal(found, config):
			return nil, fmt.Errorf("%s/%s differs between %s and %s; give every control-plane node the same file, with all the keys that are in use", pkiFolder, render.EncryptionConfigName, holder, m.Name)
		default:
			config, holder = found, m.Name
		}
	}
	if config != nil {
		return config, nil
	}
	if inUse {
		return nil, fmt.Errorf("no control-plane node has %s/%s, with the key that encrypts the Secrets. Put it back from a backup, which berth pool restore --unpack writes out", pkiFolder, render.EncryptionConfigName)
	}
	key := make([]byte, encryptionKeySize)
	rand.Read(key)
	return render.EncryptionConfig(key), nil
}

// readEncryptionConfig returns nil if the master has none.
func (r *runner) readEncryptionConfig(ctx context.Context, master string) ([]byte, error) {
	names, err := r.existingInPKI(ctx, master, []string{render.EncryptionConfigName})
	if err != nil || len(names) == 0 {
		return nil, err
	}
	files, err := r.readFiles(ctx, master, pkiFolder, names)
	return files[render.EncryptionConfigName], err
}
