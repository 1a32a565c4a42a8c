// Package support collects what helps to find a pool's fault into an archive that can be sent to others.
//
// Secrets are kept out twice. Only what is on the lists of [Collect] is read from a host, and nothing gets
// into an [Archive] but through its [Masker]. Collecting changes nothing on a host.
package support

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// An Archive is a tar.gz file that has its name only once it is whole. Many may add to it at once.
type Archive struct {
	path, folder string
	made         time.Time
	masker       *Masker

	mutex   sync.Mutex
	draft   *os.File
	packed  *gzip.Writer
	members *tar.Writer
	notes   []string
}

// Create fails if the file exists or cannot be written. The caller calls Discard in any case.
func Create(name string, made time.Time, masker *Masker) (*Archive, error) {
	if _, err := os.Lstat(name); err == nil {
		return nil, unwritable(name, fs.ErrExist)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, unwritable(name, err)
	}
	draft, err := os.CreateTemp(filepath.Dir(name), ".berth-logs-*") // with mode 0600
	if err != nil {
		return nil, unwritable(name, err)
	}
	folder := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(name), ".tar.gz"), ".tgz")
	packed := gzip.NewWriter(draft)
	return &Archive{path: name, folder: cmp.Or(strings.Trim(folder, "."), "logs"), made: made, masker: masker,
		draft: draft, packed: packed, members: tar.NewWriter(packed)}, nil
}

// unwritable leaves out the draft's name, which means nothing to a person.
func unwritable(name string, err error) error {
	return fmt.Errorf("cannot write %s: %w; name another file with --output", name, cmp.Or(errors.Unwrap(err), err))
}

// Add masks the items. An error is one of writing, after which the archive is of no use.
func (a *Archive) Add(folder string, items ...Item) error {
	for _, item := range items {
		// A host chooses names, and must not lead whoever unpacks them out of its folder.
		item.Name = path.Join(folder, path.Clean("/" + item.Name)[1:])
		if err := a.add(item); err != nil {
			return unwritable(a.path, err)
		}
	}
	return nil
}

func (a *Archive) add(item Item) error {
	name, text := a.masker.MaskString(item.Name), a.masker.Mask(item.Text)
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if item.Note != "" {
		a.notes = append(a.notes, name+": "+a.oneLine(item.Note))
		if len(bytes.TrimSpace(text)) == 0 {
			return nil
		}
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: a.folder + "/" + name, Mode: 0o600, Size: int64(len(text)), ModTime: a.made.Truncate(time.Second)}
	if err := a.members.WriteHeader(header); err != nil {
		return err
	}
	_, err := a.members.Write(text)
	return err
}

// oneLine masks first, since masking goes by lines.
func (a *Archive) oneLine(text string) string {
	return strings.Join(strings.Fields(a.masker.MaskString(text)), " ")
}

// Finish adds the summary, and gives the archive its name. No Add may be running.
func (a *Archive) Finish(summary Summary) (Written, error) {
	written := Written{Path: a.path, Notes: len(a.notes)}
	if err := a.Add("", Item{Name: SummaryName, Text: a.summarize(summary)}); err != nil {
		return Written{}, err
	}
	if err := cmp.Or(a.members.Close(), a.packed.Close(), a.draft.Sync()); err != nil {
		return Written{}, unwritable(a.path, err)
	}
	info, err := a.draft.Stat()
	if err = cmp.Or(err, a.draft.Close()); err == nil {
		written.Size, err = info.Size(), publish(a.draft.Name(), a.path)
	}
	if err != nil {
		return Written{}, unwritable(a.path, err)
	}
	return written, nil
}

// Written describes a finished archive. Notes counts the items that failed or are not whole.
type Written struct {
	Path  string
	Size  int64
	Notes int
}

// publish does not replace a file that has appeared meanwhile, as a rename alone would.
func publish(draft, name string) error {
	if err := os.Link(draft, name); err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// Some file systems have no links.
	claim, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = cmp.Or(claim.Close(), os.Rename(draft, name)); err != nil {
		os.Remove(name)
	}
	return err
}

// Discard removes the draft, and leaves a finished archive.
func (a *Archive) Discard() {
	a.draft.Close()
	os.Remove(a.draft.Name())
}
