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
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/berth-dev/berth/internal/pool/draft"
)

// An Archive is a tar.gz file that has its name only once it is whole. Many may add to it at once.
type Archive struct {
	path, folder string
	made         time.Time
	masker       *Masker

	mutex   sync.Mutex
	draft   *draft.Draft
	packed  *gzip.Writer
	members *tar.Writer
	notes   []string
}

// Create fails if the file exists or cannot be written. The caller calls Discard in any case.
func Create(name string, made time.Time, masker *Masker) (*Archive, error) {
	file, err := draft.New(name)
	if err != nil {
		return nil, unwritable(name, err)
	}
	folder := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(name), ".tar.gz"), ".tgz")
	packed := gzip.NewWriter(file)
	return &Archive{path: name, folder: cmp.Or(strings.Trim(folder, "."), "logs"), made: made, masker: masker,
		draft: file, packed: packed, members: tar.NewWriter(packed)}, nil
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
	if err := cmp.Or(a.members.Close(), a.packed.Close()); err != nil {
		return Written{}, unwritable(a.path, err)
	}
	info, err := a.draft.Stat()
	if err = cmp.Or(err, a.draft.Finish()); err == nil {
		written.Size, err = info.Size(), a.draft.Publish()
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

// Discard removes the draft, and leaves a finished archive.
func (a *Archive) Discard() { a.draft.Discard() }
