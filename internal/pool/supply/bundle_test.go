package supply

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// format1 was made by the first release. It must never be made again: if a change stops it from
// opening, that change also breaks the bundles that users have.
const format1 = "testdata/format1.zip"

const format1Berth = "registry.example/berth:v0.1.0"

func TestFormat1(t *testing.T) {
	equal(t, "the file's digest", digestOf(string(must(os.ReadFile(format1)))), "7b3c0a877b33a6105ab73d4e700cf77a9ca07511e74110c8482a3590250e9d1d")
	source := opened(t, format1, &berth.PoolSpec{Keepalived: berth.Keepalived{Image: "team/keepalived:2.3.3"}})
	offer := source.Offer()
	equal(t, "versions", offer.Versions, berth.Versions{Kubernetes: "1.34.3", Containerd: "2.3.9", Runc: "1.6.1", CNI: "1.10.0", Flannel: "0.28.9"})
	equal(t, "Berth's image", offer.BerthImage, format1Berth)
	equal(t, "images", namesOf(offer.Images["amd64"]), slices.Concat(kubeadmImages, flannelImages, []string{"docker.io/team/keepalived:2.3.3", format1Berth}))
	equal(t, "the first image", offer.Images["amd64"][0], Image{kubeadmImages[0], true})
	for _, i := range offer.Images["amd64"] {
		suppliedImage(t, source, i.Name, "amd64")
	}
	for c, count := range map[Component]int{Containerd: 3, Runc: 1, CNI: 2, Kubernetes: 3} {
		equal(t, "files of "+string(c), len(supplied(t, source, c, c.In(offer.Versions), "amd64")), count)
	}
}

func TestPoolGetsOnlyTheImagesThatItRuns(t *testing.T) {
	source := opened(t, format1, &berth.PoolSpec{Network: berth.Network{Plugin: berth.NetworkNone}, Berth: berth.Berth{Skip: true},
		Kubeadm: berth.Kubeadm{SkipCoreDNS: true, SkipKubeProxy: true}, Versions: berth.Versions{Etcd: "3.6.5-0"}})
	equal(t, "images", namesOf(source.Offer().Images["amd64"]), slices.Concat(kubeadmImages[:3], kubeadmImages[5:]))
	equal(t, "Berth's image", source.Offer().BerthImage, "")
}

func TestBundleThatDoesNotFitThePool(t *testing.T) {
	smaller := newSpec()
	smaller.Kubeadm = berth.Kubeadm{SkipCoreDNS: true, SkipKubeProxy: true}
	path, _ := made(t, localMaker(smaller, newFolder(t)))
	_, err := OpenBundle(path, &berth.PoolSpec{
		Versions:        berth.Versions{Kubernetes: "1.35.0", Runc: "1.0.0", Flannel: "0.27.0", Etcd: "3.7.0-0"},
		ImageRepository: "registry.example/k8s", Keepalived: berth.Keepalived{Image: "keepalived:2"}, Berth: berth.Berth{Image: format1Berth},
	})
	fails(t, err, "bundle "+path, "kubernetes 1.34.3, and spec.versions.kubernetes is 1.35.0", "spec.versions.runc is 1.0.0",
		"etcd 3.6.5-0, and spec.versions.etcd is 3.7.0-0", "needs them under registry.example/k8s", "lacks CoreDNS", "lacks kube-proxy",
		"flannel:v0.27.0", "docker.io/library/keepalived:2", format1Berth)
}

func TestAskingForWhatTheBundleLacks(t *testing.T) {
	source := opened(t, format1, &berth.PoolSpec{})
	_, err := source.Files(t.Context(), Kubernetes, "1.35.0", "amd64")
	fails(t, err, "has kubernetes 1.34.3, not 1.35.0; set spec.versions.kubernetes to 1.35.0")
	_, err = source.Files(t.Context(), Kubernetes, "1.34.3", "arm64")
	fails(t, err, "--arch arm64")
	_, err = source.OpenImage(t.Context(), kubeadmImages[0], "arm64")
	fails(t, err, "not among those to load")
}

func TestBundleWithoutBerthUsesTheRunningProgram(t *testing.T) {
	path, _ := made(t, localMaker(newSpec(), newFolder(t)))
	contains(t, opened(t, path, &berth.PoolSpec{}).Offer().Lacks["amd64"], "is not built for Linux")

	source := must(openBundle(path, &berth.PoolSpec{}, staticBerth(t, "one")))
	defer source.Close()
	suppliedImage(t, source, source.Offer().BerthImage, "amd64")
	contains(t, source.Offer().Lacks["arm64"], "only for amd64")
}

// A controller of an earlier release does not start with the flags that this one gives it.
func TestBundleOfAnotherProgramUsesTheRunningOne(t *testing.T) {
	spec := newSpec()
	spec.Berth.Skip = false
	m := localMaker(spec, newFolder(t))
	m.berthProgram = staticBerth(t, "earlier")
	path, _ := made(t, m)

	running := staticBerth(t, "later")
	source := must(openBundle(path, spec, running))
	defer source.Close()
	offer := source.Offer()
	equal(t, "Berth's image", offer.BerthImage, inspectSelf(running).name)
	equal(t, "loads the earlier image", offer.Provides(inspectSelf(m.berthProgram).name, "amd64"), false)
	suppliedImage(t, source, offer.BerthImage, "amd64")
	equal(t, "the image where the program makes none", opened(t, path, spec).Offer().BerthImage, inspectSelf(m.berthProgram).name)
}

// edited copies the frozen bundle with one text replaced in the members whose names have that ending.
func edited(t *testing.T, ending, old, with string) string {
	original := must(zip.OpenReader(format1))
	defer original.Close()
	var copied bytes.Buffer
	out := zip.NewWriter(&copied)
	for _, member := range original.File {
		content := string(readAll(must(member.Open())))
		if strings.HasSuffix(member.Name, ending) {
			contains(t, content, old)
			content = strings.Replace(content, old, with, 1)
		}
		must(io.WriteString(must(out.Create(member.Name)), content))
	}
	check(t, out.Close())
	return write(t, filepath.Join(t.TempDir(), "bundle.zip"), copied.String())
}

func TestFilesThatAreNoSoundBundle(t *testing.T) {
	whole := string(must(os.ReadFile(format1)))
	file := func(content string) string { return write(t, filepath.Join(t.TempDir(), "bundle.zip"), content) }
	for want, path := range map[string]string{
		"no such file":                     filepath.Join(t.TempDir(), "typo.zip"),
		"is a directory":                   t.TempDir(),
		"or only the start of one":         file(whole[:len(whole)/2]),
		"it has no index.json":             file("PK\x05\x06" + strings.Repeat("\x00", 18)),
		"names no format":                  edited(t, indexName, `"format"`, `"other"`),
		"it has format 2":                  edited(t, indexName, `"format": 1`, `"format": 2, "versions": []`),
		`"../bridge" is not a program`:     edited(t, indexName, `"name": "bridge"`, `"name": "../bridge"`),
		"it lacks kubelet for amd64":       edited(t, indexName, `"name": "kubelet"`, `"name": "kubectl"`),
		"it lacks amd64/runc/gone":         edited(t, indexName, "amd64/runc/runc", "amd64/runc/gone"),
		`the version "1.6; true" of runc`:  edited(t, indexName, "1.6.1", "1.6; true"),
		"is not the full name of an image": edited(t, indexName, "registry.k8s.io/pause", "--pause"),
		"amd64/runc/runc has 10 bytes":     edited(t, "/runc", " for", ""),
	} {
		_, err := OpenBundle(path, &berth.PoolSpec{})
		fails(t, err, "bundle "+path, want)
	}
}

func TestDamagedEntriesAreNotHandedOut(t *testing.T) {
	source := opened(t, edited(t, "/runc", "runc", "RUNC"), &berth.PoolSpec{})
	_, err := source.Files(t.Context(), Runc, "1.6.1", "amd64")
	fails(t, err, "is damaged", "amd64/runc/runc")

	source = opened(t, edited(t, "pause.tar", "oci-layout", "OCI-LAYOUT"), &berth.PoolSpec{})
	_, err = source.OpenImage(t.Context(), kubeadmImages[5], "amd64")
	fails(t, err, "is damaged", "pause.tar")
}
