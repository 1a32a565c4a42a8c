package vm

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The marks of the helper pods, which work on a machine's disks. Each is a field that cannot change once a pod exists,
// and admission lets nobody but the helper's real maker create a pod that has it.
const (
	// AttachmentContainer is the container of the pods that bring hot-plugged disks to a launcher's node.
	AttachmentContainer = "hotplug-disk"
	// RecoveryScript is an argument of the pod that finds out how an interrupted migration ended.
	RecoveryScript = "ls /meta/migrated || exit 42"
	// ImporterVolume is the volume of the pods with which CDI fills a claim.
	ImporterVolume = "cdi-data-vol"
)

// IsKubeVirtHelper reports whether a pod is a helper of KubeVirt's.
func IsKubeVirtHelper(pod *corev1.Pod) bool {
	for i := range pod.Spec.Containers {
		if c := &pod.Spec.Containers[i]; c.Name == AttachmentContainer || slices.Contains(c.Args, RecoveryScript) {
			return true
		}
	}
	return false
}
