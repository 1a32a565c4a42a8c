package charge

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

const countPrefix = "count/"

var (
	// countedByName has the core resources whose bare name also counts them.
	countedByName = sets.New(corev1.ResourceConfigMaps, corev1.ResourceSecrets, corev1.ResourceQuotas, corev1.ResourceReplicationControllers)
	// uncounted has the namespaced resources that native quota ignores.
	uncounted = sets.New("events", "events.events.k8s.io", "bindings", "localsubjectaccessreviews.authorization.k8s.io")
)

func matches(matching func([]corev1.ResourceName) []corev1.ResourceName, key corev1.ResourceName) bool {
	return len(matching([]corev1.ResourceName{key})) > 0
}

// IsPodKey reports whether a key is one for pods, as every key is that counts no other object. Such a key
// is held at the gate and is never handed to native quota, which would refuse pods and count those that
// only wait.
func IsPodKey(key corev1.ResourceName) bool {
	if strings.HasPrefix(string(key), countPrefix) {
		return key == corev1.ResourceName(ledger.PodCount)
	}
	_, counted := CountedResource(key)
	return !counted
}

// IsNativePodKey reports whether a native ResourceQuota charges pods, or their claims for devices, to a key.
func IsNativePodKey(key corev1.ResourceName) bool {
	return IsPodKey(key) && (matches(podEvaluator.MatchingResources, key) || strings.HasSuffix(string(key), corev1.ResourceClaimsPerClass))
}

// CountedResource returns the resource, other than pods, whose objects use a key.
func CountedResource(key corev1.ResourceName) (resource schema.GroupResource, counted bool) {
	name, isCount := strings.CutPrefix(string(key), countPrefix)
	switch {
	case matches(volumeClaimEvaluator.MatchingResources, key):
		return VolumeClaims, true
	case matches(serviceEvaluator.MatchingResources, key):
		return Services, true
	case isCount || countedByName.Has(key):
		resource = schema.ParseGroupResource(name)
		return resource, name != Pods && !uncounted.Has(name) && resource.Resource != ""
	default:
		return resource, false
	}
}
