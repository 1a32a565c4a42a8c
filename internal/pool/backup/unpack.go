package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
)

// Unpack writes the backup's files, in plain text, into a new folder that only the user can read. If it fails or
// ctx ends, it removes the folder.
func (b *Backup) Unpack(ctx context.Context, folder string) error {
	if err := os.Mkdir(folder, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w; name a folder that is not there yet", folder, fs.ErrExist)
	} else if err != nil {
		return err
	}
	if err := b.fill(ctx, folder); err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	return nil
}

func (b *Backup) fill(ctx context.Context, folder string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, m := range b.members {
		if err := create(root, m.name, bytes.NewReader(m.data)); err != nil {
			return err
		}
	}
	snapshot, err := b.OpenSnapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return create(root, snapshotName, &watched{ctx: ctx, from: snapshot})
}

func create(root *os.Root, name string, from io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}
