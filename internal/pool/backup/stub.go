package backup

import (
	"context"
	"errors"
	"io"
)

// SharedFiles are the files under /etc/kubernetes/pki that all masters have in common.
var SharedFiles = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.key", "sa.pub"}

// Keys are what may open a file.
type Keys struct{}

// Write makes a new file.
func Write(context.Context, string, Contents, int64, io.Reader, Seal) (*Backup, error) {
	return nil, errors.ErrUnsupported
}

// Open reads and verifies a file.
func Open(context.Context, string, Keys) (*Backup, error) { return nil, errors.ErrUnsupported }

// OpenSnapshot streams the snapshot.
func (b *Backup) OpenSnapshot() (io.ReadCloser, error) { return nil, errors.ErrUnsupported }

// Unpack writes the files into a new folder.
func (b *Backup) Unpack(string) error { return errors.ErrUnsupported }
