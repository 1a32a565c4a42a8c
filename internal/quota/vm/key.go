package vm

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The keys under which a guest is charged in every mode but IgnoreVmiCalculator.
var (
	instanceKeys    = guestKeys("instances")
	guestCPUKeys    = guestKeys(corev1.ResourceCPU)
	guestMemoryKeys = guestKeys(corev1.ResourceMemory)
)

// guestKeys returns every spelling of the key for one measure of a guest.
func guestKeys(measure corev1.ResourceName) (keys []corev1.ResourceName) {
	for _, prefix := range []corev1.ResourceName{"", "requests.", "limits."} {
		keys = append(keys, prefix+measure+"/vmi", prefix+measure+"/vm")
	}
	return keys
}

// IsGuestKey reports whether a key counts guests, their CPUs or their memory.
func IsGuestKey(key corev1.ResourceName) bool { return Spellings(key) != nil }

// Spellings returns every spelling of such a key, and nil for any other. The caller must not change the list.
func Spellings(key corev1.ResourceName) []corev1.ResourceName {
	for _, keys := range [][]corev1.ResourceName{instanceKeys, guestCPUKeys, guestMemoryKeys} {
		if slices.Contains(keys, key) {
			return keys
		}
	}
	return nil
}

// The keys of ordinary pods whose amounts depend on the mode.
var (
	countKeys  = []corev1.ResourceName{corev1.ResourcePods, corev1.ResourceName(ledger.PodCount)}
	cpuKeys    = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceRequestsCPU, corev1.ResourceLimitsCPU}
	memoryKeys = []corev1.ResourceName{corev1.ResourceMemory, corev1.ResourceRequestsMemory, corev1.ResourceLimitsMemory}
	diskKeys   = []corev1.ResourceName{corev1.ResourceEphemeralStorage, corev1.ResourceRequestsEphemeralStorage, corev1.ResourceLimitsEphemeralStorage}

	computeKeys = slices.Concat(countKeys, cpuKeys, memoryKeys)
)

// IsComputeKey reports whether a key is an ordinary one for pods, CPU or memory. The mode
// DedicatedVirtualResources charges a virtual machine nothing under these.
func IsComputeKey(key corev1.ResourceName) bool { return slices.Contains(computeKeys, key) }
