package render

import (
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// ControlPlane names a master's static pods, and their manifests.
var ControlPlane = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

// RestartedAnnotation restarts a pod when it changes. Moving a manifest away and back would too, but
// would leave a master without it if the host went down in between.
const RestartedAnnotation = "berth.dev/restarted"

const forceFlag = "--force-new-cluster"

// Restarted returns a static pod's manifest with a new stamp. Only if force is set does it have the flag
// with which etcd drops all other members, as it would at every later start too.
func Restarted(manifest []byte, stamp string, force bool) ([]byte, error) {
	var pod corev1.Pod
	if err := yaml.Unmarshal(manifest, &pod); err != nil {
		return nil, err
	} else if len(pod.Spec.Containers) == 0 {
		return nil, errors.New("it has no container")
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, RestartedAnnotation, stamp)
	c := &pod.Spec.Containers[0]
	c.Command = slices.DeleteFunc(c.Command, func(word string) bool { return strings.HasPrefix(word, forceFlag) })
	if force {
		c.Command = append(c.Command, forceFlag)
	}
	return yaml.Marshal(&pod)
}
