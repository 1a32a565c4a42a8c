package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// files has, for each path in an image or a folder, the file of this machine that goes there.
type files map[string]string

// newLayer also makes symbolic links, each with its target.
func newLayer(content files, links map[string]string) (v1.Layer, error) {
	var archive bytes.Buffer
	out := tar.NewWriter(&archive)
	for _, path := range slices.Sorted(maps.Keys(content)) {
		data, err := os.ReadFile(content[path])
		if err != nil {
			return nil, err
		}
		if err := out.WriteHeader(&tar.Header{Name: strings.TrimPrefix(path, "/"), Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := out.Write(data); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(links)) {
		if err := out.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: strings.TrimPrefix(path, "/"), Linkname: links[path]}); err != nil {
			return nil, err
		}
	}
	if err := out.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, tarball.WithCompressedCaching)
}

// A containerImage is the base layer with more files.
type containerImage struct {
	reference string
	content   files
	// Without an entrypoint or a command from its pod, the image sleeps, as pause does.
	entrypoint string
}

// write makes an archive as docker save does.
func (i containerImage) write(folder string, base v1.Layer) error {
	layers := []v1.Layer{base}
	if len(i.content) > 0 {
		own, err := newLayer(i.content, nil)
		if err != nil {
			return err
		}
		layers = append(layers, own)
	}
	config := v1.Config{Cmd: []string{"/bin/sleep", "infinity"}, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/bin"}}
	if i.entrypoint != "" {
		config.Entrypoint, config.Cmd = []string{i.entrypoint}, nil
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"}, Config: config})
	if err != nil {
		return err
	}
	image, failure := mutate.AppendLayers(image, layers...)
	tag, err := name.NewTag(i.reference)
	if err := errors.Join(failure, err); err != nil {
		return err
	}
	return tarball.WriteToFile(filepath.Join(folder, strings.NewReplacer("/", "_", ":", "_").Replace(i.reference)+".tar"), tag, image)
}
