package testhost

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/berth-dev/berth/internal/pool/testhost/standin"
)

// The versions that the stand-ins claim.
const (
	containerdVersion = "2.3.9"
	runcVersion       = "1.6.1"
	cniVersion        = "1.10.0"
)

// BundleFolder is BundleFolderOf for KubernetesVersion.
func (n *Network) BundleFolder(images ...string) string {
	n.tb.Helper()
	return n.BundleFolderOf(n.KubernetesVersion(), images...)
}

// BundleFolderOf returns a new folder for `berth pool bundle --from`, with KubernetesVersion or
// OlderKubernetesVersion. Its programs are scripts that lead to the stand-ins, from wherever they are
// put. Outside a host they give their versions, and kubeadm also lists images. The images hold one
// small file each: they are those that kubeadm lists, and the given ones.
func (n *Network) BundleFolderOf(version string, images ...string) string {
	n.tb.Helper()
	all := releases()
	i := slices.IndexFunc(all, func(r release) bool { return r.version == version })
	if i < 0 {
		n.tb.Fatalf("neither %s nor %s has Kubernetes %q", kubernetesVariable, olderVariable, version)
	}
	folder, r := n.tb.TempDir(), all[i]
	programs := map[string]string{
		"kubeadm": fmt.Sprintf("[ -d /testhost ] || case \"$*\" in version* | 'config images list'*) exec %s \"$@\" ;; esac\nexec /testhost/shared/kubeadm %s \"$@\"",
			quote(r.program("kubeadm")), version),
		"kubectl":                 fmt.Sprintf("[ -d /testhost ] || exec %s \"$@\"\nexec /testhost/programs/%s/kubectl \"$@\"", quote(r.program("kubectl")), version),
		"kubelet":                 versioned("Kubernetes v"+version, "exec "+standin.Command+" kubelet "+version+` "$@"`),
		"containerd":              versioned("containerd github.com/containerd/containerd/v2 v"+containerdVersion+" stand-in", "[ $# = 0 ] || [ \"$1\" = --config ] || exit 1\n[ -d /testhost ] && exec sleep infinity"),
		"containerd-shim-runc-v2": versioned("containerd-shim-runc-v2 v"+containerdVersion, "exit 1"),
		"ctr":                     versioned("ctr github.com/containerd/containerd/v2 v"+containerdVersion, `exec /testhost/shared/ctr "$@"`),
		"runc":                    versioned("runc version "+runcVersion, "exit 1"),
	}
	for _, plugin := range []string{"bridge", "host-local", "loopback", "portmap"} {
		programs["cni/"+plugin] = fmt.Sprintf("echo 'CNI %s plugin v%s' >&2", plugin, cniVersion)
	}
	for path, script := range programs {
		n.write(filepath.Join(folder, path), "#!/bin/sh\n"+script+"\n", 0o755)
	}

	n.must(os.Mkdir(filepath.Join(folder, "images"), 0o755))
	listed, err := r.kubeadm("config", "images", "list", "--kubernetes-version", version)
	n.must(err)
	for _, image := range slices.Concat(strings.Fields(listed), images) {
		n.must(writeImage(filepath.Join(folder, "images", strings.NewReplacer("/", "_", ":", "_").Replace(image)+".tar"), image))
	}
	return folder
}

// versioned returns a script that answers --version, and otherwise goes on to the rest.
func versioned(version, rest string) string {
	return fmt.Sprintf("case $1 in --version | -v) exec echo %s ;; esac\n%s", quote(version), rest)
}

func writeImage(path, reference string) error {
	tag, err := name.NewTag(reference)
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(fstest.MapFS{"name": {Data: []byte(reference), Mode: 0o644}}), writer.Close()); err != nil {
		return err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil })
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	if err != nil {
		return err
	}
	if image, err = mutate.AppendLayers(image, layer); err != nil {
		return err
	}
	return tarball.WriteToFile(path, tag, image)
}
