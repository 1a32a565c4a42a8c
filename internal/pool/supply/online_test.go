package supply

import (
	"archive/tar"
	"debug/elf"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

func TestOnlineSuppliesEachComponent(t *testing.T) {
	n := newInternet(t)
	source := n.online()
	equal(t, "offer", source.Offer(), newOffer(defaults))
	equal(t, "requests so far", len(n.requests), 0)

	equal(t, "runc", supplied(t, source, Runc, "1.6.1", "arm64"), map[string]string{"/usr/local/bin/runc": "runc for arm64"})
	equal(t, "plugins", supplied(t, source, CNI, "1.10.0", "arm64"), map[string]string{"/opt/cni/bin/bridge": "bridge for arm64"})
	equal(t, "containerd", supplied(t, source, Containerd, "2.3.9", "amd64"), map[string]string{
		"/usr/local/bin/containerd": "containerd for amd64", "/usr/local/bin/containerd-shim-runc-v2": "containerd for amd64", "/usr/local/bin/ctr": "containerd for amd64"})
	equal(t, "kubernetes", supplied(t, source, Kubernetes, "1.34.3", "amd64"), map[string]string{
		"/usr/local/bin/kubeadm": kubeadmScript(kubeadmImages), "/usr/local/bin/kubectl": "kubectl for amd64", "/usr/local/bin/kubelet": "kubelet for amd64"})
	_, err := source.OpenImage(t.Context(), "registry.k8s.io/pause:3.10.1", "amd64")
	fails(t, err, "not among those to load")
}

func TestHostsAndRunsShareADownload(t *testing.T) {
	n := newInternet(t)
	var all sync.WaitGroup
	for range 3 {
		source := n.online()
		for range 10 {
			all.Go(func() {
				files, err := source.Files(t.Context(), CNI, "1.10.0", "amd64")
				if err != nil {
					t.Error(err)
					return
				}
				equal(t, "content", string(readAll(must(files[0].Open()))), "bridge for amd64")
			})
		}
	}
	all.Wait()
	url := forArch(cniURL, "amd64")
	equal(t, "requests", n.requests, map[string]int{url: 1, url + ".sha256": 1})
}

func TestDamagedCacheIsDownloadedAgain(t *testing.T) {
	n := newInternet(t)
	want := supplied(t, n.online(), Runc, "1.6.1", "amd64")
	write(t, filepath.Join(n.cache, "runc", "1.6.1", "amd64", "runc.amd64"), "rot")
	equal(t, "runc", supplied(t, n.online(), Runc, "1.6.1", "amd64"), want)
	equal(t, "downloads", n.requests[runcURL+"runc.amd64"], 2)
}

func TestDownloadFaults(t *testing.T) {
	text := func(content string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }
	}
	busy := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	cut := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "ru")
	}
	redirect := func(to string) http.HandlerFunc { return http.RedirectHandler(to, http.StatusFound).ServeHTTP }
	for name, c := range map[string]struct {
		file   string
		faults []http.HandlerFunc
		want   string
	}{
		"busy, then cut off": {"runc.amd64", []http.HandlerFunc{busy, cut}, ""},
		"redirect":           {"runc.amd64", []http.HandlerFunc{redirect("https://" + runcURL + "runc.amd64")}, ""},
		"always busy":        {"runc.amd64", []http.HandlerFunc{busy, busy, busy}, "503 Service Unavailable"},
		"other content":      {"runc.amd64", []http.HandlerFunc{text("other")}, "but upstream published " + digestOf("runc for amd64")},
		"no such version":    {"runc.sha256sum", []http.HandlerFunc{http.NotFound}, "404 Not Found; check the version"},
		"login page":         {"runc.sha256sum", []http.HandlerFunc{text("<html>")}, "no SHA-256 digest for runc.amd64"},
		"plain HTTP":         {"runc.sha256sum", []http.HandlerFunc{redirect("http://" + runcURL + "runc.sha256sum")}, "without HTTPS"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newInternet(t)
			n.faults[runcURL+c.file] = c.faults
			source := n.online()
			if c.want != "" {
				_, err := source.Files(t.Context(), Runc, "1.6.1", "amd64")
				fails(t, err, "runc 1.6.1 for amd64", "https://"+runcURL+c.file, c.want)
				equal(t, "cache", filesUnder(t, n.cache), []string{"runc/1.6.1/amd64/.lock"})
			}
			equal(t, "runc", supplied(t, source, Runc, "1.6.1", "amd64"), map[string]string{"/usr/local/bin/runc": "runc for amd64"})
		})
	}
}

func TestBadReleasesAreNotRequested(t *testing.T) {
	n := newInternet(t)
	for r, want := range map[release]string{
		{Runc, "../1.6.1", "amd64"}: "not of the form 1.2.3",
		{Runc, "", "amd64"}:         "not of the form 1.2.3",
		{Runc, "1.6.1", "s390x"}:    "not one of amd64, arm64",
		{"crun", "1.6.1", "amd64"}:  `no component "crun"`,
	} {
		_, err := n.online().Files(t.Context(), r.component, r.version, r.arch)
		fails(t, err, want)
	}
	equal(t, "requests", len(n.requests), 0)
}

func TestArchiveChoosesNoPath(t *testing.T) {
	root := t.TempDir()
	archive := write(t, filepath.Join(t.TempDir(), "cni.tgz"), tarGz(
		map[string]string{"bridge": "good", "../outside": "bad", filepath.Join(root, "absolute"): "bad", "deep/plugin": "bad", "a b": "bad"},
		&tar.Header{Typeflag: tar.TypeSymlink, Name: "bridge", Linkname: "../linked"}))
	_, err := unpack(t.Context(), release{CNI, "1.10.0", "amd64"}, archive, filepath.Join(root, "unpacked"))
	check(t, err)
	equal(t, "files", filesUnder(t, root), []string{"unpacked/bridge"})
}

func TestBadArchives(t *testing.T) {
	whole := containerdArchive("content")
	for want, content := range map[string]string{
		"lacks containerd-shim-runc-v2, ctr": tarGz(map[string]string{"bin/containerd": "content"}),
		"is built for arm64":                 containerdArchive(linuxProgram(elf.EM_AARCH64, elf.PT_LOAD, "")),
		"invalid header":                     "this is not an archive",
		"unexpected EOF":                     whole[:len(whole)-4],
	} {
		archive := write(t, filepath.Join(t.TempDir(), "containerd.tar.gz"), content)
		_, err := unpack(t.Context(), release{Containerd, "2.3.9", "amd64"}, archive, t.TempDir())
		fails(t, err, archive, want)
	}
}

func filesUnder(t *testing.T, root string) (files []string) {
	check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	slices.Sort(files)
	return files
}
