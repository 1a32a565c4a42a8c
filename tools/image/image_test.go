package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

const hello = "./testdata/hello"

func TestPush(t *testing.T) {
	host := startRegistry(t)
	out := build(t, "--push", host+"/team/berth", "--version", "v1.2.3+dirty")
	tag, digest, _ := strings.Cut(strings.TrimSuffix(out, "\n"), "@")
	equal(t, "tag", tag, host+"/team/berth:v1.2.3_dirty")

	index := must(remote.Index(must(name.NewTag(tag)), remote.WithAuthFromKeychain(authn.DefaultKeychain)))
	equal(t, "digest", digest, must(index.Digest()).String())
	if err := validate.Index(index); err != nil {
		t.Error(err)
	}
	equal(t, "platforms", platformsOf(index), []string{"linux/amd64", "linux/arm64"})
	manifest := must(index.IndexManifest())
	equal(t, "index type", manifest.MediaType, types.OCIImageIndex)
	for key, want := range map[string]string{"source": "https://github.com/berth-dev/berth", "version": "v1.2.3+dirty", "licenses": "Apache-2.0"} {
		equal(t, key, manifest.Annotations["org.opencontainers.image."+key], want)
	}

	machines := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}
	for _, entry := range manifest.Manifests {
		t.Run(entry.Platform.Architecture, func(t *testing.T) {
			image := must(index.Image(entry.Digest))
			parts := must(image.Manifest())
			equal(t, "types", []types.MediaType{parts.MediaType, parts.Config.MediaType, parts.Layers[0].MediaType},
				[]types.MediaType{types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer})
			config := must(image.ConfigFile())
			equal(t, "platform", config.Platform(), entry.Platform)
			equal(t, "config", config.Config, v1.Config{Entrypoint: []string{"/berth"}, User: "65532:65532", Labels: manifest.Annotations})
			equal(t, "creation", config.Created.Unix(), 0)

			files := mutate.Extract(image)
			defer files.Close()
			root, listing := untar(t, files)
			equal(t, "files", listing, []string{"berth 755"})
			path := filepath.Join(root, "berth")
			program := must(elf.Open(path))
			defer program.Close()
			equal(t, "machine", program.Machine, machines[entry.Platform.Architecture])
			if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP || p.Type == elf.PT_DYNAMIC }) {
				t.Error("the program is linked dynamically")
			}
			if entry.Platform.String() == runtime.GOOS+"/"+runtime.GOARCH {
				equal(t, "reported version", string(must(exec.Command(path).Output())), "v1.2.3+dirty\n")
			}
		})
	}
}

func TestArchive(t *testing.T) {
	for _, c := range []struct {
		args      []string
		name, tag string
	}{
		{nil, "ghcr.io/berth-dev/berth:v1.2.3", "v1.2.3"},
		{[]string{"--name", "berth:dev"}, "docker.io/library/berth:dev", "dev"},
	} {
		path := filepath.Join(t.TempDir(), "image.tar")
		equal(t, "output", build(t, append(c.args, "--archive", path, "--version", "v1.2.3", "--platform", "linux/arm64")...), "")
		equal(t, "files in the folder", len(must(os.ReadDir(filepath.Dir(path)))), 1)

		root, _ := untar(t, bytes.NewReader(must(os.ReadFile(path))))
		outer := must(layout.ImageIndexFromPath(root))
		if err := validate.Index(outer); err != nil {
			t.Error(err)
		}
		entries := must(outer.IndexManifest()).Manifests
		equal(t, "entries", len(entries), 1)
		equal(t, "name", entries[0].Annotations["io.containerd.image.name"], c.name)
		equal(t, "tag", entries[0].Annotations["org.opencontainers.image.ref.name"], c.tag)
		equal(t, "platforms", platformsOf(must(outer.ImageIndex(entries[0].Digest))), []string{"linux/arm64"})
	}
}

func TestReproducible(t *testing.T) {
	path := filepath.Join(t.TempDir(), "image.tar")
	args := []string{"--archive", path, "--push", startRegistry(t) + "/berth:dev", "--version", "v1.2.3"}
	pushed := build(t, args...)
	first := must(os.ReadFile(path))

	t.Setenv("CGO_ENABLED", "1")
	t.Setenv("GOAMD64", "v3")
	t.Setenv("GOARM64", "v9.0")
	equal(t, "second reference", build(t, append(args, "--platform", "linux/arm64,linux/amd64,linux/arm64")...), pushed)
	if !bytes.Equal(first, must(os.ReadFile(path))) {
		t.Error("the second archive differs")
	}
}

func TestFailedBuildKeepsTheArchive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "image.tar")
	write(t, path, "earlier")
	_, messages, err := execute(t, "./testdata/missing", "--archive", path, "--version", "v1.2.3")
	if err == nil || !strings.Contains(messages, "testdata/missing") {
		t.Errorf("got %v after %q, want a failure with the go command's words", err, messages)
	}
	equal(t, "archive", string(must(os.ReadFile(path))), "earlier")
	equal(t, "files in the folder", len(must(os.ReadDir(filepath.Dir(path)))), 1)
}

func TestMistakesFailBeforeTheBuild(t *testing.T) {
	host := startRegistry(t)
	login(t, host, "ann:wrong")
	t.Chdir(t.TempDir())
	for args, want := range map[string]string{
		"extra":                              "unknown command",
		"--platform linux/s390x":             `"linux/s390x" is not one of linux/amd64, linux/arm64`,
		"--platform=":                        "at least one",
		"--version 1.2.3":                    "not a semantic version",
		"--version v1.2":                     "not a semantic version",
		"--push=":                            "--push is empty",
		"--archive missing/image.tar":        "--archive missing/image.tar: no such file",
		"--archive .":                        "not a regular file",
		"--name Berth":                       "lowercase",
		"--name berth --push HOST/berth":     "needs --archive",
		"--push HOST/berth:-":                "invalid reference",
		"--push HOST/berth@sha256:" + zeroes: "leave it out",
		"--push HOST/berth":                  "401 Unauthorized",
	} {
		_, messages, err := execute(t, hello, strings.Fields("--version v1.2.3 "+strings.ReplaceAll(args, "HOST", host))...)
		if err == nil || !strings.Contains(err.Error(), want) || messages != "" {
			t.Errorf("%s: got %v after %q, want %q at once", args, err, messages, want)
		}
	}
	equal(t, "files left", len(must(os.ReadDir("."))), 0)
}

func TestDestinationNamesItsRegistry(t *testing.T) {
	for text, want := range map[string]string{
		"berth":                      "",
		"team/berth:dev":             "",
		"localhost:5000":             "",
		"localhost:5000/berth":       "localhost:5000/berth:v1.2.3",
		"docker.io/team/berth:dev":   "docker.io/team/berth:dev",
		"registry.example.com/berth": "registry.example.com/berth:v1.2.3",
	} {
		tag, err := parseDestination(text, "v1.2.3")
		if (err != nil) != (want == "") || err == nil && tag.String() != want {
			t.Errorf("%s: got %s, %v, want %q", text, tag, err, want)
		}
	}
}

var zeroes = strings.Repeat("0", 64)

func execute(t *testing.T, program string, args ...string) (out, messages string, err error) {
	var stdout, stderr strings.Builder
	cmd := newCommand(program)
	cmd.SetArgs(args)
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	err = cmd.ExecuteContext(t.Context())
	return stdout.String(), stderr.String(), err
}

func build(t *testing.T, args ...string) string {
	t.Helper()
	out, messages, err := execute(t, hello, args...)
	if err != nil {
		t.Fatalf("%v\n%s", err, messages)
	}
	return out
}

// startRegistry returns the host of a registry that wants a password, and logs in to it.
func startRegistry(t *testing.T) string {
	handler := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	host := server.Listener.Addr().String()
	login(t, host, "ann:secret")
	return host
}

func login(t *testing.T, host, credentials string) {
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	write(t, filepath.Join(dir, "config.json"), fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(credentials))))
}

// untar returns a folder with the files, and their names and modes. It expects no time or owner.
func untar(t *testing.T, r io.Reader) (dir string, listing []string) {
	t.Helper()
	dir = t.TempDir()
	root := must(os.OpenRoot(dir))
	defer root.Close()
	for files := tar.NewReader(r); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir, listing
		} else if err != nil {
			t.Fatal(err)
		}
		equal(t, "time and owner of "+header.Name, []int{int(header.ModTime.Unix()), header.Uid, header.Gid}, []int{0, 0, 0})
		listing = append(listing, fmt.Sprintf("%s %o", header.Name, header.Mode))
		if header.Typeflag == tar.TypeDir {
			err = root.MkdirAll(header.Name, 0o700)
		} else {
			err = root.WriteFile(header.Name, must(io.ReadAll(files)), 0o700)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func platformsOf(index v1.ImageIndex) (platforms []string) {
	for _, entry := range must(index.IndexManifest()).Manifests {
		platforms = append(platforms, entry.Platform.String())
	}
	return platforms
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
