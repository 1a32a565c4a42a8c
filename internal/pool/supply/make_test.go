package supply

import (
	"bytes"
	"compress/gzip"
	"context"
	"debug/elf"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/packaging/image"
)

func TestBundleFromPlainPrograms(t *testing.T) {
	folder, spec := newFolder(t), newSpec()
	spec.Berth.Skip, spec.Keepalived.Image, spec.Versions.Keepalived, spec.Versions.Runc = false, "team/keepalived", "2.3.3", "1.5.0"
	save(t, filepath.Join(folder, "images", "more.tar"), "amd64", "team/keepalived:2.3.3", "unused:1")
	m := localMaker(spec, folder)
	m.berthProgram = staticBerth(t, "one")
	path, summary := made(t, m)

	versions := berth.Versions{Kubernetes: "1.34.3", Containerd: defaults.Containerd, Runc: "1.5.0", CNI: defaults.CNI, Flannel: "0.28.9", Keepalived: "2.3.3"}
	equal(t, "summary", summary, Summary{Architectures: []string{"amd64"}, Versions: versions, Size: must(os.Stat(path)).Size()})
	source, own := opened(t, path, spec), inspectSelf(m.berthProgram).name
	equal(t, "offer", source.Offer(), Offer{Bundled: true, Versions: versions, BerthImage: own,
		Lacks: map[string]string{"arm64": "the bundle is only for amd64; make one with arm64 in --arch"},
		Images: map[string][]Image{"amd64": {
			{kubeadmImages[0], true}, {kubeadmImages[1], true}, {kubeadmImages[2], true},
			{kubeadmImages[3], false}, {kubeadmImages[4], false}, {kubeadmImages[5], false}, {kubeadmImages[6], true},
			{flannelImages[0], false}, {flannelImages[1], false}, {"docker.io/team/keepalived:2.3.3", true}, {own, false},
		}}})
	equal(t, "runc", supplied(t, source, Runc, "1.5.0", "amd64"), map[string]string{"/usr/local/bin/runc": "runc for amd64"})
	equal(t, "plugins", supplied(t, source, CNI, defaults.CNI, "amd64"), map[string]string{"/opt/cni/bin/bridge": "cni/bridge for amd64", "/opt/cni/bin/loopback": "cni/loopback for amd64"})
	for _, i := range source.Offer().Images["amd64"] {
		suppliedImage(t, source, i.Name, "amd64")
	}
	equal(t, "pause", must(suppliedImage(t, source, kubeadmImages[5], "amd64").ConfigName()), must(tinyImage(kubeadmImages[5], "amd64").ConfigName()))
}

func TestSameContentsGiveTheSameBundle(t *testing.T) {
	first, _ := made(t, localMaker(newSpec(), newFolder(t)))
	second, _ := made(t, localMaker(newSpec(), newFolder(t)))
	if !bytes.Equal(must(os.ReadFile(first)), must(os.ReadFile(second))) {
		t.Error("the bundles differ")
	}
}

func TestBundleFromUpstreamsArchives(t *testing.T) {
	folder, downloads, spec := newFolder(t), t.TempDir(), newSpec()
	remove(t, folder, "runc", "images/flannel.tar")
	write(t, filepath.Join(downloads, "runc.amd64"), "upstream's")
	write(t, filepath.Join(downloads, "runc.sha256sum"), digestOf("upstream's")+"  runc.amd64\n")
	write(t, filepath.Join(downloads, "containerd-static-2.2.1-linux-amd64.tar.gz"), containerdArchive("2.2.1"))
	write(t, filepath.Join(downloads, "cni-plugins-linux-amd64-v1.9.0.tgz"), tarGz(map[string]string{"./ptp": "1.9.0"}))
	write(t, filepath.Join(downloads, "cni-plugins-linux-arm64-v1.8.0.tgz"), "not looked at")
	for i, name := range flannelImages {
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		check(t, image.Export(zipped, name, tinyImage(name, "amd64")))
		check(t, zipped.Close())
		write(t, filepath.Join(downloads, "images", fmt.Sprint(i, ".tar.gz")), archive.String())
	}

	path, summary := made(t, localMaker(spec, folder, downloads))
	equal(t, "versions", summary.Versions, berth.Versions{Kubernetes: "1.34.3", Containerd: "2.2.1", Runc: defaults.Runc, CNI: "1.9.0", Flannel: "0.28.9"})
	source := opened(t, path, spec)
	equal(t, "ctr", supplied(t, source, Containerd, "2.2.1", "amd64")["/usr/local/bin/ctr"], "2.2.1")
	equal(t, "plugins", supplied(t, source, CNI, "1.9.0", "amd64"), map[string]string{"/opt/cni/bin/ptp": "1.9.0"})
	equal(t, "flannel", must(suppliedImage(t, source, flannelImages[0], "amd64").Digest()), must(tinyImage(flannelImages[0], "amd64").Digest()))

	write(t, filepath.Join(downloads, "containerd-2.3.0-linux-amd64.tar.gz"), containerdArchive("2.3.0"))
	refused(t, localMaker(spec, folder, downloads), "containerd 2.2.1 and 2.3.0; choose with spec.versions.containerd")

	spec.Versions.Containerd = "2.3.5"
	remove(t, folder, "ctr")
	write(t, filepath.Join(downloads, "runc.amd64"), "cut short")
	refused(t, localMaker(spec, folder, downloads), "only the archive of 2.2.1 and 2.3.0", "runc.amd64 does not have the digest that runc.sha256sum gives")
}

func TestBundleForBothArchitectures(t *testing.T) {
	folder, spec := t.TempDir(), newSpec()
	for _, arch := range Architectures {
		fill(t, filepath.Join(folder, arch), arch)
	}
	write(t, filepath.Join(folder, "runc"), "for any")
	path, summary := made(t, localMaker(spec, folder))
	equal(t, "architectures", summary.Architectures, Architectures)
	source := opened(t, path, spec)
	for _, arch := range Architectures {
		equal(t, "runc", supplied(t, source, Runc, defaults.Runc, arch), map[string]string{"/usr/local/bin/runc": "runc for " + arch})
		suppliedImage(t, source, kubeadmImages[0], arch)
	}

	spec.Berth.Skip = false
	m := localMaker(spec, folder)
	m.berthProgram = staticBerth(t, "one")
	refused(t, m, "Berth for arm64", "is built for amd64")
}

func TestAllThatIsMissingIsNamed(t *testing.T) {
	folder, spec := newFolder(t), newSpec()
	spec.Berth.Skip, spec.Keepalived.Image = false, "keepalived:2"
	remove(t, folder, "kubelet", "kubectl", "cni")
	write(t, filepath.Join(folder, "runc"), linuxProgram(elf.EM_AARCH64, elf.PT_LOAD, ""))
	write(t, filepath.Join(folder, "ctr"), "")
	write(t, filepath.Join(folder, "containerd"), elf.ELFMAG)
	write(t, filepath.Join(folder, "images", "broken.tar"), "not a tar file")
	save(t, filepath.Join(folder, "images", "flannel.tar"), "arm64", flannelImages[0])
	refused(t, localMaker(spec, folder),
		"kubernetes 1.34.3 for amd64: no folder has kubectl, kubelet\n",
		"no folder has plugins under cni/, nor cni-plugins-linux-amd64-v",
		"runc is built for arm64", "ctr is empty", "containerd is damaged", "broken.tar: reading it as a tar file",
		"flannel.tar: it is for linux/arm64",
		"image "+flannelImages[1]+" for amd64: no archive in the folders has it",
		"image docker.io/library/keepalived:2 for amd64",
		"Berth for amd64")
}

func TestMistakesInTheOptions(t *testing.T) {
	folder := newFolder(t)
	refused(t, localMaker(newSpec(), filepath.Join(folder, "typo")), "typo: no such file")
	refused(t, localMaker(newSpec(), filepath.Join(folder, "runc")), "runc is not a folder")
	m := localMaker(newSpec(), folder)
	m.options.Architectures = []string{"x86_64"}
	refused(t, m, `"x86_64" is not one of amd64, arm64`)
	for path, want := range map[string]string{folder: "not a regular file", filepath.Join(folder, "typo", "bundle.zip"): "no such file"} {
		_, err := localMaker(newSpec(), folder).make(t.Context(), path)
		fails(t, err, "writing "+path, want)
	}
}

func TestWarnings(t *testing.T) {
	folder, spec := newFolder(t), newSpec()
	spec.VirtualIP, spec.Berth = &berth.VirtualIP{Address: "192.0.2.10"}, berth.Berth{Image: "registry.example/berth"}
	save(t, filepath.Join(folder, "berth.tar"), "amd64", "registry.example/berth:latest")
	write(t, filepath.Join(folder, "notes.tar"), strings.Repeat("\x00", 1024))
	_, summary := made(t, localMaker(spec, folder))
	contains(t, strings.Join(summary.Warnings, "\n"), "need the keepalived package already", "tagged latest", "notes.tar was passed over")
}

// interrupter ends a context once the bundle is being written.
type interrupter context.CancelFunc

func (cancel interrupter) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte("Adding runc")) {
		cancel()
	}
	return len(line), nil
}

func TestInterruptedBundleLeavesNothing(t *testing.T) {
	m, target, scratch := localMaker(newSpec(), newFolder(t)), t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m.options.Progress = interrupter(cancel)
	_, err := m.make(ctx, filepath.Join(target, "bundle.zip"))
	fails(t, err, "canceled")
	equal(t, "files left", slices.Concat(filesUnder(t, target), filesUnder(t, scratch)), nil)
}

func TestBundleFromUpstream(t *testing.T) {
	n, spec := newInternet(t), newSpec()
	for _, name := range slices.Concat(kubeadmImages, flannelImages[:1]) {
		n.push(t, name)
	}
	digest := n.push(t, "registry.example/berth:v1")
	spec.Berth = berth.Berth{Image: "private.example/berth:v1@" + digest}
	spec.Versions.Containerd, spec.Versions.Runc, spec.Versions.CNI = "2.3.9", "1.6.99", "1.10.0"
	online := func() *maker {
		return &maker{spec: spec, downloader: n.downloader(), native: "amd64", options: BundleOptions{Architectures: []string{"arm64"}}}
	}
	refused(t, online(), "runc 1.6.99 for arm64", "404 Not Found", "image "+flannelImages[1], "image private.example/berth@", "401 Unauthorized")

	spec.Versions.Runc = "1.6.1"
	n.push(t, flannelImages[1])
	write(t, filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), fmt.Sprintf(`{"auths": {"private.example": {"auth": %q}}}`, base64.StdEncoding.EncodeToString([]byte("ann:secret"))))
	path, _ := made(t, online())
	source := opened(t, path, spec)
	equal(t, "Berth's image", source.Offer().BerthImage, spec.Berth.Image)
	names := slices.Concat(kubeadmImages, flannelImages, []string{"private.example/berth@" + digest})
	equal(t, "images", namesOf(source.Offer().Images["arm64"]), names)
	for _, name := range names {
		suppliedImage(t, source, name, "arm64")
	}
	equal(t, "kubelet", supplied(t, source, Kubernetes, "1.34.3", "arm64")["/usr/local/bin/kubelet"], "kubelet for arm64")
	const native = "dl.k8s.io/release/v1.34.3/bin/linux/amd64/"
	equal(t, "downloads of this machine's kubeadm and kubelet", []int{n.requests[native+"kubeadm"], n.requests[native+"kubelet"]}, []int{1, 0})
}
