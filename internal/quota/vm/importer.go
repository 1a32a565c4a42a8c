package vm

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirt "kubevirt.io/api/core/v1"
)

// An Importer is a pod with which CDI, KubeVirt's Containerized Data Importer, fills a claim: by import, upload or clone.
type Importer struct {
	// Disks has each way in which the pod may refer to that claim.
	Disks []DiskRef
}

// A DiskRef refers to a PersistentVolumeClaim, either by its name or by its UID.
type DiskRef struct {
	types.NamespacedName
	UID types.UID
}

// CDI's populators fill a claim of their own, whose name is one of these and the UID of the claim that it is for.
var populatorPrefixes = []string{"prime-", "tmp-pvc-", "tmp-source-pvc-"}

// cloneSender is the container of the pod that reads the source of a clone. importerContainers has those of all of CDI's
// pods. ImporterVolume alone would not do, since tenants name the volumes of launchers.
const cloneSender = "cdi-clone-source"

var importerContainers = []string{"importer", "cdi-upload-server", cloneSender, "dummy"}

// ImporterOf returns nil for a pod that is no importer.
func ImporterOf(pod *corev1.Pod) *Importer {
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == ImporterVolume })
	if i < 0 || pod.Spec.Volumes[i].PersistentVolumeClaim == nil {
		return nil
	}
	c := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return slices.Contains(importerContainers, c.Name) })
	if c < 0 {
		return nil
	}
	if container := &pod.Spec.Containers[c]; container.Name == cloneSender {
		return senderOf(pod.Name, container)
	}
	claim := pod.Spec.Volumes[i].PersistentVolumeClaim.ClaimName
	importer := &Importer{Disks: []DiskRef{{NamespacedName: types.NamespacedName{Namespace: pod.Namespace, Name: claim}}}}
	for _, prefix := range populatorPrefixes {
		if uid, found := strings.CutPrefix(claim, prefix); found {
			importer.Disks = append(importer.Disks, DiskRef{UID: types.UID(uid)})
		}
	}
	return importer
}

// senderOf describes the sender of a clone, which mounts only the claim that it reads. It is named after the UID of the
// claim that it sends to. If that is a populator's own, the UID of the real one is in its environment.
func senderOf(podName string, container *corev1.Container) *Importer {
	sender := &Importer{Disks: []DiskRef{{UID: types.UID(strings.TrimSuffix(podName, "-source-pod"))}}}
	for _, variable := range container.Env {
		if variable.Name == "OWNER_UID" && variable.Value != "" {
			sender.Disks = append(sender.Disks, DiskRef{UID: types.UID(variable.Value)})
		}
	}
	return sender
}

// disksOf returns the names of the claims behind an instance's volumes. A DataVolume's claim has its name.
func disksOf(vmi *kubevirt.VirtualMachineInstance) (claims []string) {
	for _, volume := range vmi.Spec.Volumes {
		switch {
		case volume.DataVolume != nil:
			claims = append(claims, volume.DataVolume.Name)
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil && volume.Ephemeral.PersistentVolumeClaim != nil:
			claims = append(claims, volume.Ephemeral.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}
