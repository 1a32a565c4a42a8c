package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// The names that an unpacked backup gives the pool file and its secretsFile.
const (
	UnpackedPool    = poolName
	UnpackedSecrets = secretsName
)

// CanUnpackTo reports whether a path stays inside an unpacked backup, and clear of the backup's own files, on any system.
func CanUnpackTo(name string) bool {
	top, _, _ := strings.Cut(strings.ToLower(name), "/")
	return isSafe(name) && !strings.Contains(name, ":") &&
		!slices.Contains([]string{manifestName, poolName, secretsName, path.Clean(pkiFolder), snapshotName}, top)
}

// Unpack writes the backup's files, in plain text, into a new folder that only the user can read. If it fails or
// ctx ends, it removes the folder.
//
// The caller says where the local files go, since that takes knowledge of the pool file: poolFiles has them
// by their paths in the folder, and may replace the pool file. A path that leaves the folder is an error.
func (b *Backup) Unpack(ctx context.Context, folder string, poolFiles map[string][]byte) error {
	if err := os.Mkdir(folder, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s: %w; name a folder that is not there yet", folder, fs.ErrExist)
	} else if err != nil {
		return err
	}
	if err := b.fill(ctx, folder, poolFiles); err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	return nil
}

func (b *Backup) fill(ctx context.Context, folder string, poolFiles map[string][]byte) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	files := map[string][]byte{}
	for _, m := range b.members {
		if !strings.HasPrefix(m.name, localFolder) {
			files[m.name] = m.data
		}
	}
	maps.Copy(files, poolFiles)
	for name, data := range files {
		if err := create(root, name, bytes.NewReader(data)); err != nil {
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
