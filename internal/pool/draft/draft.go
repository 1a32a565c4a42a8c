// Package draft writes a file that gets its name only once it is whole.
package draft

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

// A Draft is a hidden file of mode 0600 beside the one that it is to become.
type Draft struct {
	*os.File
	path string
}

// New fails at once if the name is taken. The caller calls Discard in any case.
func New(path string) (*Draft, error) {
	if _, err := os.Lstat(path); err == nil {
		return nil, fs.ErrExist
	}
	d, err := beside(path)
	if err != nil {
		return nil, fmt.Errorf("the folder %s: %w", filepath.Dir(path), err)
	}
	return d, nil
}

// Over is [New] for a draft that is to [Draft.Replace] the file, if there is one.
func Over(path string) (*Draft, error) {
	// The rename would replace a device or a link, and not write to it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return beside(path)
}

func beside(path string) (*Draft, error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the draft's name, which means nothing to a person
	}
	return &Draft{file, path}, nil
}

// Finish puts the content on the disk, and closes the file.
func (d *Draft) Finish() error { return cmp.Or(d.Sync(), d.Close()) }

// Replace finishes the draft, with a mode, and puts it in the file's place in one step.
func (d *Draft) Replace(mode fs.FileMode) error {
	if err := cmp.Or(d.Chmod(mode), d.Finish()); err != nil {
		return err
	}
	return os.Rename(d.Name(), d.path)
}

// Publish gives a finished draft its name, or returns [fs.ErrExist].
func (d *Draft) Publish() error {
	// Unlike a rename, a link replaces nothing.
	err := os.Link(d.Name(), d.path)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = d.claimAndRename()
	}
	if errors.Is(err, fs.ErrExist) {
		return fs.ErrExist
	} else if err != nil {
		return err
	}
	d.Discard()
	if err := syncFolder(filepath.Dir(d.path)); err != nil {
		return errors.Join(err, os.Remove(d.path))
	}
	return nil
}

// claimAndRename is for file systems without hard links, such as FAT and many shares. There the name is that of an
// empty file for a moment.
func (d *Draft) claimAndRename() error {
	claim, err := os.OpenFile(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := cmp.Or(claim.Close(), os.Rename(d.Name(), d.path)); err != nil {
		return errors.Join(err, os.Remove(d.path))
	}
	return nil
}

// Discard leaves a draft that has got its name.
func (d *Draft) Discard() {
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
