package render

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// PatchesFolder is written anew before each run of kubeadm.
const PatchesFolder = "/etc/berth/patches"

// filesAnnotation has a digest of the files that a static pod reads, so that it restarts when they change.
const filesAnnotation = "berth.dev/files"

// Patches returns the files of a node's [PatchesFolder]. kubeadm takes the target and the type from their
// names, and applies them in the order of those.
func (p *Pool) Patches(n *Node) (files []File) {
	for i, patch := range p.patches(n) {
		files = append(files, File{fmt.Sprintf("%s/%s-%04d+%s.yaml", PatchesFolder, patch.Target, i, patch.Type), 0o600, patch.Patch})
	}
	return files
}

// patches has the groups' settings of the kubelet last, since kubeadm knows only one configuration for all nodes.
func (p *Pool) patches(n *Node) (patches []berth.KubeadmPatch) {
	for _, patch := range p.Spec.Kubeadm.Patches {
		if n.Master() || patch.Target == berth.PatchKubelet {
			patches = append(patches, patch)
		}
	}
	for _, settings := range p.groupKubelets(n) {
		patches = append(patches, berth.KubeadmPatch{Target: berth.PatchKubelet, Type: berth.PatchMerge, Patch: string(settings.Raw)})
	}
	digests := p.fileDigests(n)
	for _, c := range p.components() {
		if digest := digests[c.name]; digest != "" {
			annotated := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{filesAnnotation: digest}}}
			patches = append(patches, berth.KubeadmPatch{Target: c.name, Type: berth.PatchMerge, Patch: compact(annotated)})
		}
	}
	return patches
}

func (p *Pool) patchesFolder(n *Node) *kubeadm.Patches {
	if len(p.patches(n)) == 0 {
		return nil
	}
	return &kubeadm.Patches{Directory: PatchesFolder}
}

func (p *Pool) groupKubelets(n *Node) (settings []*runtime.RawExtension) {
	for _, group := range p.Spec.GroupsOf(&n.Machine) {
		if group.Kubelet != nil {
			settings = append(settings, group.Kubelet)
		}
	}
	return settings
}

// fileDigests has one for each component of a master that reads any of the pool file's files.
func (p *Pool) fileDigests(n *Node) map[berth.PatchTarget]string {
	digests := map[berth.PatchTarget]string{}
	if !n.Master() {
		return digests
	}
	files := p.HostFiles(n)
	for _, c := range p.components() {
		for _, file := range files {
			if c.sees(file.Path) {
				digests[c.name] = Digest(digests[c.name] + file.Path + Digest(file.Text))
			}
		}
	}
	return digests
}
