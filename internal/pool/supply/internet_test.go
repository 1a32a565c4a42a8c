package supply

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const (
	runcURL       = "github.com/opencontainers/runc/releases/download/v1.6.1/"
	containerdURL = "github.com/containerd/containerd/releases/download/v2.3.9/containerd-static-2.3.9-linux-ARCH.tar.gz"
	cniURL        = "github.com/containernetworking/plugins/releases/download/v1.10.0/cni-plugins-linux-ARCH-v1.10.0.tgz"
)

// An internet is one local server that plays every download site and registry.
type internet struct {
	server *httptest.Server
	cache  string

	mu sync.Mutex
	// files, faults and requests are by URL, without the scheme. A fault answers one request.
	files    map[string]string
	faults   map[string][]http.HandlerFunc
	requests map[string]int
}

func newInternet(t *testing.T) *internet {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_RUNTIME_DIR", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	n := &internet{cache: t.TempDir(), files: map[string]string{}, faults: map[string][]http.HandlerFunc{}, requests: map[string]int{}}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	n.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); r.Host == "private.example" && user+":"+password != "ann:secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if strings.HasPrefix(r.URL.Path, "/v2/") {
			images.ServeHTTP(w, r)
		} else {
			n.answer(r.Host+r.URL.Path)(w, r)
		}
	}))
	t.Cleanup(n.server.Close)

	runcList := "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n"
	for _, arch := range Architectures {
		n.files[runcURL+"runc."+arch] = "runc for " + arch
		runcList += digestOf("runc for "+arch) + "  runc." + arch + "\n"
		n.publish(forArch(containerdURL, arch), ".sha256sum", containerdArchive("containerd for "+arch))
		n.publish(forArch(cniURL, arch), ".sha256", tarGz(map[string]string{"./bridge": "bridge for " + arch, "./LICENSE": "text", "./README.md": "text"}))
		for name, content := range map[string]string{"kubeadm": kubeadmScript(kubeadmImages), "kubectl": "kubectl for " + arch, "kubelet": "kubelet for " + arch} {
			url := "dl.k8s.io/release/v1.34.3/bin/linux/" + arch + "/" + name
			n.files[url], n.files[url+".sha256"] = content, digestOf(content)
		}
	}
	n.files[runcURL+"runc.sha256sum"] = runcList + "-----BEGIN PGP SIGNATURE-----\n"
	return n
}

func forArch(url, arch string) string { return strings.ReplaceAll(url, "ARCH", arch) }

func (n *internet) publish(url, suffix, content string) {
	n.files[url], n.files[url+suffix] = content, digestOf(content)+"  "+url[strings.LastIndex(url, "/")+1:]+"\n"
}

func (n *internet) answer(url string) http.HandlerFunc {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.requests[url]++
	if faults := n.faults[url]; len(faults) > 0 {
		n.faults[url] = faults[1:]
		return faults[0]
	}
	if content, ok := n.files[url]; ok {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, content) }
	}
	return http.NotFound
}

// RoundTrip sends every request to the local server.
func (n *internet) RoundTrip(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	request.Host = request.URL.Host
	request.URL.Scheme, request.URL.Host = "http", n.server.Listener.Addr().String()
	response, err := n.server.Client().Transport.RoundTrip(request)
	if err == nil {
		response.Request = original
	}
	return response, err
}

func (n *internet) downloader() downloader {
	return downloader{transport: impatient{n}, cache: func() (string, error) { return n.cache, nil }}
}

func (n *internet) online() Source { return newOnline(newSpec(), n.downloader(), "") }

// push publishes an index with an image for each architecture, and returns its digest. Registries
// share their repositories.
func (n *internet) push(t *testing.T, text string) string {
	var index v1.ImageIndex = empty.Index
	for _, arch := range Architectures {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: tinyImage(text, arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
	}
	check(t, remote.WriteIndex(must(name.NewTag(text)), index, remote.WithTransport(n)))
	return must(index.Digest()).String()
}
