package supply

import (
	"path/filepath"
	"slices"
	"testing"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

func TestFlannelPluginOfEachVersion(t *testing.T) {
	for version, tag := range map[string]string{"0.27.4": "v1.9.1-flannel3", "0.28.9": "v1.9.1-flannel3", "0.28.10": "v1.9.1-flannel3",
		"0.28.11": "v1.10.0-flannel1", "0.29.0": "v1.10.0-flannel1"} {
		_, plugin := FlannelImages(version)
		equal(t, "the plugin of "+version, plugin, "ghcr.io/flannel-io/flannel-cni-plugin:"+tag)
	}
}

func TestNewerFlannelWithTheOlderPlugin(t *testing.T) {
	const flannel = "ghcr.io/flannel-io/flannel:v0.29.0"
	folder, spec := newFolder(t), newSpec()
	spec.Versions.Flannel = "0.29.0"
	save(t, filepath.Join(folder, "images", "flannel.tar"), "amd64", flannel, olderFlannelPlugin)
	path, _ := made(t, localMaker(spec, folder))
	offer := opened(t, path, spec).Offer()
	equal(t, "the substitute", offer.FlannelPlugin, olderFlannelPlugin)
	equal(t, "images", namesOf(offer.Images["amd64"]), slices.Concat(kubeadmImages, []string{flannel, olderFlannelPlugin}))

	save(t, filepath.Join(folder, "images", "plugin.tar"), "amd64", newerFlannelPlugin)
	path, _ = made(t, localMaker(spec, folder))
	offer = opened(t, path, spec).Offer()
	equal(t, "the substitute", offer.FlannelPlugin, "")
	equal(t, "images", namesOf(offer.Images["amd64"]), slices.Concat(kubeadmImages, []string{flannel, newerFlannelPlugin}))
}

// Folders that were filled for the defaults of an earlier release must outlast a change of defaults.
func TestFoldersTellTheVersionsOfKubernetesAndFlannel(t *testing.T) {
	folder, spec := newFolder(t), newSpec()
	spec.Versions = berth.Versions{}
	save(t, filepath.Join(folder, "images", "older.tar"), "amd64", "ghcr.io/flannel-io/flannel:v0.9.1", "registry.k8s.io/kube-apiserver:v1.33.4")
	for _, native := range []string{"amd64", ""} {
		m := localMaker(spec, folder)
		m.native = native
		_, summary := made(t, m)
		equal(t, "versions", []string{summary.Versions.Kubernetes, summary.Versions.Flannel}, []string{"1.34.3", "0.28.9"})
	}

	save(t, filepath.Join(folder, "images", "newer.tar"), "amd64", "ghcr.io/flannel-io/flannel:v"+defaults.Flannel,
		"ghcr.io/flannel-io/flannel:v9.0.0", "registry.k8s.io/kube-apiserver:v1.35.0")
	_, summary := made(t, localMaker(spec, folder))
	equal(t, "kubeadm's own version and the default flannel", []string{summary.Versions.Kubernetes, summary.Versions.Flannel}, []string{"1.34.3", defaults.Flannel})
}
