package backup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// A draft is a hidden file of mode 0600 beside the one that it is to become.
type draft struct {
	*os.File
	path string
}

var errTaken = fmt.Errorf("%w, and a backup replaces nothing; choose another name", fs.ErrExist)

func newDraft(path string) (*draft, error) {
	// publish makes sure of it. This only saves the work.
	if _, err := os.Lstat(path); err == nil {
		return nil, errTaken
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return nil, fmt.Errorf("the folder %s: %w", filepath.Dir(path), withoutPath(err))
	}
	return &draft{file, path}, nil
}

func (d *draft) finish() error { return cmp.Or(d.Sync(), d.Close()) }

func (d *draft) publish() error {
	// Unlike a rename, a link replaces nothing.
	err := os.Link(d.Name(), d.path)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = d.claimAndRename()
	}
	if errors.Is(err, fs.ErrExist) {
		return errTaken
	} else if err != nil {
		return err
	}
	d.discard()
	if err := syncFolder(filepath.Dir(d.path)); err != nil {
		return errors.Join(err, os.Remove(d.path))
	}
	return nil
}

// claimAndRename is for file systems without hard links, such as FAT and many shares. There the name is that of an
// empty file for a moment.
func (d *draft) claimAndRename() error {
	claim, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := cmp.Or(claim.Close(), os.Rename(d.Name(), d.path)); err != nil {
		return errors.Join(withoutPath(err), os.Remove(d.path))
	}
	return nil
}

// discard leaves what has been published.
func (d *draft) discard() {
	d.Close()
	os.Remove(d.Name())
}

// syncFolder passes over a folder that cannot be synced: on Windows, on some shares, or if it may only be written to.
func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err == nil {
		defer folder.Close()
		err = folder.Sync()
	}
	if runtime.GOOS == "windows" || errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
