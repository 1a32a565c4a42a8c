package supply

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/kubernetes/cmd/kubeadm/app/constants"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// The default version has the same tags as the patch release that this module builds with.
func TestKnownTagsOfTheDefaultVersion(t *testing.T) {
	etcd, _, err := constants.EtcdSupportedVersion(constants.SupportedEtcdVersion, defaults.Kubernetes)
	check(t, err)
	tags := knownTags[defaults.Kubernetes]
	equal(t, "tags", []string{tags.coreDNS, tags.pause, tags.etcd}, []string{constants.CoreDNSVersion, constants.PauseVersion, etcd.String()})
}

func TestRealKubeadmAgreesWithTheKnownTags(t *testing.T) {
	path, err := exec.LookPath("kubeadm")
	if err != nil {
		t.Skip("kubeadm is not on the PATH")
	}
	k := must(newKubeadm(program{"kubeadm", path}, t.TempDir()))
	version := k.version(t.Context())
	if _, ok := knownTags[version]; !ok {
		t.Skipf("the tags of kubeadm %q are not known", version)
	}
	for repository, etcd := range map[string]string{upstreamRepository: "", "registry.example:5000/k8s": "3.6.11-0"} {
		choice, versions := kubeadmChoice{ImageRepository: repository}, berth.Versions{Kubernetes: version, Etcd: etcd}
		listed, err := k.images(t.Context(), choice, versions)
		check(t, err)
		equal(t, "images", choice.known(versions), listed)
	}
}

func TestKubeadmIsAskedWithThePoolsSettings(t *testing.T) {
	folder, spec := newFolder(t), newSpec()
	spec.ImageRepository, spec.Versions.Etcd = "registry.example/k8s", "3.6.11-0"
	spec.Network.Plugin, spec.Kubeadm.SkipCoreDNS, spec.Kubeadm.SkipKubeProxy = berth.NetworkNone, true, true
	listed := []string{"registry.example/k8s/kube-proxy:v1.34.3", "registry.example/k8s/coredns:v9", "registry.example/k8s/pause:9", "registry.example/k8s/etcd:3.6.11-0"}
	script := write(t, filepath.Join(folder, "kubeadm"), kubeadmScript(listed)+`[ $1 = version ] || cp "$5" "$0.yaml"`)
	check(t, os.Chmod(script, 0o700))
	save(t, filepath.Join(folder, "own.tar"), "amd64", listed[2:]...)

	path, _ := made(t, localMaker(spec, folder))
	contains(t, string(must(os.ReadFile(script+".yaml"))), "kubernetesVersion: v1.34.3", `imageRepository: "registry.example/k8s"`, `imageTag: "3.6.11-0"`)
	equal(t, "images", opened(t, path, spec).Offer().Images["amd64"], []Image{{Name: listed[2]}, {Name: listed[3], MastersOnly: true}})
}

func TestWithoutAKubeadmToAsk(t *testing.T) {
	for name, c := range map[string]struct{ native, kubeadm, want string }{
		"another system": {"", kubeadmScript(nil), "there is none for this system"},
		"not a program":  {"amd64", "just text", "it does not start on this machine"},
	} {
		t.Run(name, func(t *testing.T) {
			folder, spec := newFolder(t), newSpec()
			write(t, filepath.Join(folder, "kubeadm"), c.kubeadm)
			m := localMaker(spec, folder)
			m.native = c.native
			path, _ := made(t, m)
			equal(t, "images", namesOf(opened(t, path, spec).Offer().Images["amd64"]), slices.Concat(kubeadmImages, flannelImages))

			spec.Versions.Kubernetes = "1.35.1"
			m = localMaker(spec, folder)
			m.native = c.native
			refused(t, m, "only its kubeadm can tell", c.want, "on a Linux machine", "1.34.3 or 1.37.2 or 1.37.3")
		})
	}
}

func TestKubeadmsComplaintIsPassedOn(t *testing.T) {
	folder := newFolder(t)
	write(t, filepath.Join(folder, "kubeadm"), "#!/bin/sh\necho 'error: invalid imageRepository' >&2\nexit 3\n")
	refused(t, localMaker(newSpec(), folder), "exit status 3: error: invalid imageRepository")
}

func TestKubeadmOfAnotherVersion(t *testing.T) {
	folder, spec := newFolder(t), newSpec()
	spec.Versions.Kubernetes = "1.34.1"
	_, summary := made(t, localMaker(spec, folder))
	equal(t, "warnings", summary.Warnings, []string{"kubeadm says that it is 1.34.3, and is recorded as spec.versions.kubernetes, 1.34.1"})
}
