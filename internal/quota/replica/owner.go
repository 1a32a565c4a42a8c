// Package replica keeps the room of a service's pod for the pod that replaces it. It makes no request, and
// the time is an input.
//
// A service is whatever replaces its pods when they go: a Deployment, a StatefulSet, a DaemonSet, a
// VirtualMachine, or any other controller of pods that never end by themselves.
package replica

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/quota/vm"
)

// A Kind is the kind of a service with its API group.
type Kind string

// The kinds whose number of replicas Berth follows.
const (
	Deployment     Kind = "Deployment.apps"
	StatefulSet    Kind = "StatefulSet.apps"
	DaemonSet      Kind = "DaemonSet.apps"
	VirtualMachine Kind = "VirtualMachine.kubevirt.io"

	replicaSet Kind = "ReplicaSet.apps"
)

// deploymentNameLength is how much of a Deployment's name is sure to be in that of its ReplicaSets, which end
// in a hyphen and a hash of up to ten characters.
const deploymentNameLength = validation.DNS1123SubdomainMaxLength - 11

// Owner returns the name by which the ledger knows a service in its namespace, such as Deployment.apps/web.
func (k Kind) Owner(name string) string {
	if k == Deployment {
		name = name[:min(len(name), deploymentNameLength)]
	}
	return string(k) + "/" + name
}

// ServiceOf splits the name of an owner. A pod of a StatefulSet or a DaemonSet can be replaced only by one with
// the same ordinal or for the same node, so each such replica is an owner of its own: StatefulSet.apps/db/0.
func ServiceOf(owner string) (service, replica string) {
	kind, rest, _ := strings.Cut(owner, "/")
	name, replica, found := strings.Cut(rest, "/")
	if !found {
		return owner, ""
	}
	return owner[:len(kind)+1+len(name)], replica
}

// KindOf returns the kind in the name of an owner.
func KindOf(owner string) Kind {
	kind, _, _ := strings.Cut(owner, "/")
	return Kind(kind)
}

// OwnerOf returns what would replace a pod, or nothing: see ServiceOf. The launcher is nil for any other pod.
func OwnerOf(pod *corev1.Pod, launcher *vm.Launcher) string {
	if launcher != nil {
		return VirtualMachine.Owner(launcher.Name)
	}
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
		return ""
	}
	kind := Kind(schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind).GroupKind().String())
	switch hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; {
	case kind == replicaSet && hash != "":
		// A rollout replaces the pods of one ReplicaSet with those of another.
		return Deployment.Owner(strings.TrimSuffix(controller.Name, "-"+hash))
	case kind == StatefulSet:
		return kind.Owner(controller.Name) + "/" + pod.Name[strings.LastIndex(pod.Name, "-")+1:]
	case kind == DaemonSet:
		return kind.Owner(controller.Name) + "/" + targetNode(pod)
	default:
		return kind.Owner(controller.Name)
	}
}

// targetNode returns the node that a DaemonSet has made a pod for. Its controller names it in the pod's affinity.
func targetNode(pod *corev1.Pod) string {
	affinity := ptr.Deref(ptr.Deref(pod.Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	for _, term := range ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{}).NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return pod.Spec.NodeName
}

// waitsForDeletion reports whether a service makes no replacement while the old pod's object exists, even if
// that pod's node is lost.
func (k Kind) waitsForDeletion() bool {
	return k == StatefulSet || k == DaemonSet || k == VirtualMachine
}
