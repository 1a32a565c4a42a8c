package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/berth-dev/berth/internal/image"
)

// archive is a place for the tar of an OCI layout, and the image's name in it.
type archive struct {
	path string
	name reference.NamedTagged
}

func newArchive(path, name, version string) (*archive, error) {
	name = cmp.Or(name, defaultName)
	tagged, err := parseReference(name, version)
	if err != nil {
		return nil, fmt.Errorf("--name %s: %w", name, err)
	}
	// The rename would replace a device or a link, and not write to it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("--archive %s: not a regular file", path)
	}
	a := &archive{path, tagged}
	probe, err := a.draft()
	if err != nil {
		return nil, fmt.Errorf("--archive %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return a, errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func (a *archive) draft() (*os.File, error) {
	return os.CreateTemp(filepath.Dir(a.path), "."+filepath.Base(a.path)+".*")
}

// write replaces the file in one step. It leaves the layout in scratch.
func (a *archive) write(index v1.ImageIndex, scratch string) error {
	dir, err := layout.Write(filepath.Join(scratch, "layout"), empty.Index)
	if err != nil {
		return err
	}
	if err := dir.AppendIndex(index, layout.WithAnnotations(image.NameAnnotations(a.name))); err != nil {
		return err
	}
	draft, err := a.draft()
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(image.WriteTar(draft, os.DirFS(string(dir))), draft.Chmod(0o644), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), a.path)
}
