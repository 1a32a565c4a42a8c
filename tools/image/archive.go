package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/draft"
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
	probe, err := draft.Over(path)
	if err != nil {
		return nil, fmt.Errorf("--archive %s: %w", path, err)
	}
	probe.Discard()
	return &archive{path, tagged}, nil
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
	file, err := draft.Over(a.path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := image.WriteTar(file, os.DirFS(string(dir))); err != nil {
		return err
	}
	return file.Replace(0o644)
}
