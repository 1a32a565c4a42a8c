package image_test

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/berth-dev/berth/internal/packaging/image"
)

func TestOthersReadAnExport(t *testing.T) {
	built := must(image.Build([]byte("program"), "arm64", "v1.2.3"))
	twice := must(mutate.AppendLayers(built, must(built.Layers())...))
	var archive bytes.Buffer
	must(0, image.Export(&archive, "berth:dev", twice))

	saved := must(tarball.Image(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, nil))
	if got, want := must(saved.ConfigName()), must(twice.ConfigName()); got != want {
		t.Errorf("as the output of docker save, it has the image %s, not %s", got, want)
	}

	files, folder := fstest.MapFS{}, t.TempDir()
	for members := tar.NewReader(&archive); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if files[header.Name] != nil {
			t.Errorf("%s is in the archive twice", header.Name)
		}
		files[header.Name] = &fstest.MapFile{Data: must(io.ReadAll(members))}
	}
	must(0, os.CopyFS(folder, files))
	index := must(layout.ImageIndexFromPath(folder))
	entry := must(index.IndexManifest()).Manifests[0]
	if got := entry.Annotations["io.containerd.image.name"]; got != "docker.io/library/berth:dev" || entry.Digest != must(twice.Digest()) {
		t.Errorf("as an OCI layout, it has %s@%s", got, entry.Digest)
	}
	if err := validate.Index(index, validate.Fast); err != nil {
		t.Error(err)
	}
}

func TestReadingALayout(t *testing.T) {
	amd64, arm64 := must(image.Build([]byte("one"), "amd64", "v1")), must(image.Build([]byte("two"), "arm64", "v1"))
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: amd64}, mutate.IndexAddendum{Add: arm64})
	blob := func(folder string, digest v1.Hash) string {
		return filepath.Join(folder, "blobs", "sha256", digest.Hex)
	}
	containerd := map[string]string{"io.containerd.image.name": "team/app:1", "org.opencontainers.image.ref.name": "1"}
	const both = "docker.io/team/app:1 amd64, docker.io/team/app:1 arm64"
	for name, c := range map[string]struct {
		annotations map[string]string
		change      func(folder string) error
		want        string
	}{
		"containerd's": {containerd, nil, both},
		"podman's":     {map[string]string{"org.opencontainers.image.ref.name": "docker.io/team/app:1"}, nil, both},
		"only a tag":   {map[string]string{"org.opencontainers.image.ref.name": "1"}, nil, image.ErrNoImages.Error()},
		"one platform": {containerd, func(folder string) error { return os.Remove(blob(folder, must(amd64.Digest()))) }, "docker.io/team/app:1 arm64"},
		"bad manifest": {containerd, func(folder string) error {
			return os.WriteFile(blob(folder, must(amd64.Digest())), []byte("{}"), 0o600)
		}, "is damaged"},
		"no layer": {containerd, func(folder string) error {
			return os.Remove(blob(folder, must(amd64.Manifest()).Layers[0].Digest))
		}, "the archive lacks blobs/"},
		"bad layer": {containerd, func(folder string) error {
			layer := must(amd64.Manifest()).Layers[0]
			return os.WriteFile(blob(folder, layer.Digest), make([]byte, layer.Size), 0o600)
		}, "is damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			must(0, must(layout.Write(folder, empty.Index)).AppendIndex(index, layout.WithAnnotations(c.annotations)))
			if c.change != nil {
				must(0, c.change(folder))
			}
			var archive bytes.Buffer
			must(0, image.WriteTar(&archive, os.DirFS(folder)))
			if got, err := describe(archive.Bytes()); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %q, %v, want %q", got, err, c.want)
			}
		})
	}
}

// Docker's own archives have layers that are not compressed, and short names.
func TestReadingDockersArchive(t *testing.T) {
	var layer, archive bytes.Buffer
	must(0, image.WriteTar(&layer, fstest.MapFS{"pause": {Data: []byte("program")}}))
	diffID, _, err := v1.SHA256(bytes.NewReader(layer.Bytes()))
	must(0, err)
	must(0, image.WriteTar(&archive, fstest.MapFS{
		"one/layer.tar": {Data: layer.Bytes()},
		"config.json":   {Data: fmt.Appendf(nil, `{"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": [%q]}}`, diffID)},
		"manifest.json": {Data: must(json.Marshal(tarball.Manifest{{Config: "config.json", RepoTags: []string{"pause:3", "registry.example/pause:3"}, Layers: []string{"one/layer.tar"}}}))},
	}))
	const want = "docker.io/library/pause:3 amd64, registry.example/pause:3 amd64"
	if got, err := describe(archive.Bytes()); err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}

// describe lists an archive's tagged images, once each has come whole through an export.
func describe(archive []byte) (string, error) {
	images, err := image.ReadArchive(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return "", err
	}
	var lines []string
	for _, named := range slices.DeleteFunc(images, func(n image.Named) bool { return strings.Contains(n.Name, "@") }) {
		var exported bytes.Buffer
		if err := image.Export(&exported, named.Name, named.Image); err != nil {
			return "", err
		}
		again := must(image.ReadArchive(bytes.NewReader(exported.Bytes()), int64(exported.Len())))[0]
		if err := validate.Image(again.Image); err != nil {
			return "", err
		}
		lines = append(lines, again.Name+" "+must(again.Image.ConfigFile()).Architecture)
	}
	return strings.Join(lines, ", "), nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
