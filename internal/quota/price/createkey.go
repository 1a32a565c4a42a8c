package price

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A CreateKey links the steps of one pod's create: mutation, validation and the watch event. Nothing better does, since
// a mutating webhook sees no UID, and often no name.
type CreateKey uint64

var createKeySeed = maphash.MakeSeed()

// CreateKeyOf returns a pod's key, and whether another create is unlikely to have the same one.
func CreateKeyOf(pod *corev1.Pod) (key CreateKey, unique bool) {
	parts := struct{ namespace, name, tokenVolume string }{namespace: pod.Namespace, name: cmp.Or(pod.GenerateName, pod.Name)}
	// Before any webhook is called, the API server adds a volume of this name with a random ending.
	isToken := func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, "kube-api-access-") }
	if i := slices.IndexFunc(pod.Spec.Volumes, isToken); i >= 0 {
		parts.tokenVolume = pod.Spec.Volumes[i].Name
	}
	return CreateKey(maphash.Comparable(createKeySeed, parts)), pod.GenerateName == "" || parts.tokenVolume != ""
}
