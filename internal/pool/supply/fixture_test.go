package supply

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// kubeadmImages are what kubeadm 1.34.3 lists.
var kubeadmImages = []string{
	"registry.k8s.io/kube-apiserver:v1.34.3", "registry.k8s.io/kube-controller-manager:v1.34.3",
	"registry.k8s.io/kube-scheduler:v1.34.3", "registry.k8s.io/kube-proxy:v1.34.3",
	"registry.k8s.io/coredns/coredns:v1.12.1", "registry.k8s.io/pause:3.10.1", "registry.k8s.io/etcd:3.6.5-0",
}

var flannelImages = []string{"ghcr.io/flannel-io/flannel:v0.28.9", "ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3"}

func kubeadmScript(images []string) string {
	return fmt.Sprintf("#!/bin/sh\ncase $1 in\nversion) echo v1.34.3 ;;\nconfig) printf '%%s\\n' %s ;;\nesac\n", strings.Join(images, " "))
}

func newSpec() *berth.PoolSpec {
	return &berth.PoolSpec{Versions: berth.Versions{Kubernetes: "1.34.3", Flannel: "0.28.9"}, Berth: berth.Berth{Skip: true},
		Security: berth.Security{EnforceNetworkPolicy: new(false)}}
}

// newFolder holds all that newSpec needs, for amd64.
func newFolder(t *testing.T) string {
	folder := t.TempDir()
	fill(t, folder, "amd64")
	return folder
}

func fill(t *testing.T, folder, arch string) {
	for _, name := range []string{"kubelet", "kubectl", "containerd", "containerd-shim-runc-v2", "ctr", "runc", "cni/bridge", "cni/loopback", "cni/LICENSE"} {
		write(t, filepath.Join(folder, name), name+" for "+arch)
	}
	write(t, filepath.Join(folder, "kubeadm"), kubeadmScript(kubeadmImages))
	save(t, filepath.Join(folder, "images", "kubeadm.tar"), arch, kubeadmImages...)
	save(t, filepath.Join(folder, "images", "flannel.tar"), arch, flannelImages...)
}

func tinyImage(name, arch string) v1.Image { return must(image.Build([]byte(name), arch, "v0")) }

// save writes what `docker save` would.
func save(t *testing.T, path, arch string, names ...string) {
	images := map[name.Reference]v1.Image{}
	for _, text := range names {
		images[must(name.NewTag(text))] = tinyImage(text, arch)
	}
	var archive bytes.Buffer
	check(t, tarball.MultiRefWrite(images, &archive))
	write(t, path, archive.String())
}

func tarGz(files map[string]string, more ...*tar.Header) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	out := tar.NewWriter(zipped)
	for _, header := range more {
		must(0, out.WriteHeader(header))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(0, out.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}))
		must(io.WriteString(out, files[name]))
	}
	must(0, out.Close())
	must(0, zipped.Close())
	return archive.String()
}

func containerdArchive(content string) string {
	return tarGz(map[string]string{"bin/containerd": content, "bin/containerd-shim-runc-v2": content, "bin/ctr": content, "bin/containerd-stress": content})
}

// linuxProgram is the headers of a program with one segment, and then the content.
func linuxProgram(machine elf.Machine, segment elf.ProgType, content string) string {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	data := must(binary.Append(nil, binary.LittleEndian, header))
	return string(must(binary.Append(data, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))) + content
}

func staticBerth(t *testing.T, content string) string {
	return write(t, filepath.Join(t.TempDir(), "berth"), linuxProgram(elf.EM_X86_64, elf.PT_LOAD, content))
}

// localMaker has no downloader, so it cannot download.
func localMaker(spec *berth.PoolSpec, folders ...string) *maker {
	return &maker{spec: spec, options: BundleOptions{Folders: folders}, native: "amd64"}
}

func made(t *testing.T, m *maker) (string, Summary) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bundle.zip")
	summary, err := m.make(t.Context(), path)
	check(t, err)
	return path, summary
}

// refused also checks that an earlier bundle stays, with nothing beside it.
func refused(t *testing.T, m *maker, words ...string) {
	t.Helper()
	path := write(t, filepath.Join(t.TempDir(), "bundle.zip"), "earlier")
	_, err := m.make(t.Context(), path)
	fails(t, err, words...)
	equal(t, "the earlier bundle", string(must(os.ReadFile(path))), "earlier")
	equal(t, "files in its folder", len(must(os.ReadDir(filepath.Dir(path)))), 1)
}

func opened(t *testing.T, path string, spec *berth.PoolSpec) Source {
	t.Helper()
	source, err := openBundle(path, spec, "")
	check(t, err)
	t.Cleanup(func() { check(t, source.Close()) })
	return source
}

// supplied returns the content of a component's files by their paths, once it has checked their descriptions.
func supplied(t *testing.T, source Source, c Component, version, arch string) map[string]string {
	t.Helper()
	files, err := source.Files(t.Context(), c, version, arch)
	check(t, err)
	contents := map[string]string{}
	for _, file := range files {
		data := readAll(must(file.Open()))
		want := remote.NewFile(file.Path, 0o755, data)
		want.Open, file.Open = nil, nil
		equal(t, "file", file, want)
		contents[file.Path] = string(data)
	}
	return contents
}

func suppliedImage(t *testing.T, source Source, name, arch string) v1.Image {
	t.Helper()
	archive, err := source.OpenImage(t.Context(), name, arch)
	check(t, err)
	data := readAll(archive)
	first := must(image.ReadArchive(bytes.NewReader(data), int64(len(data))))[0]
	equal(t, "name in the archive", first.Name, name)
	check(t, validate.Image(first.Image))
	equal(t, "architecture", must(first.Image.ConfigFile()).Architecture, arch)
	return first.Image
}

func namesOf(images []Image) (names []string) {
	for _, i := range images {
		names = append(names, i.Name)
	}
	return names
}

func readAll(r io.ReadCloser) []byte {
	defer r.Close()
	return must(io.ReadAll(r))
}

func digestOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// write leaves the file without the mark of an executable, as a download is.
func write(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func remove(t *testing.T, folder string, names ...string) {
	for _, name := range names {
		check(t, os.RemoveAll(filepath.Join(folder, name)))
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want %q", words)
	}
	contains(t, err.Error(), words...)
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, want := range words {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
