// Package vm says what the pods of a KubeVirt virtual machine cost. It makes no request.
//
// All the launchers of one instance are one group in the ledger, which charges the largest of them.
// A migration therefore asks only for growth, and no order of events can double or drop the charge.
// A hot-plug is charged from the moment that the instance's spec has it.
package vm

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// KubeVirt's names.
const (
	// LauncherLabelValue is the value of kubevirt.AppLabel on a launcher.
	LauncherLabelValue = "virt-launcher"
	// ComputeContainer is the container of a launcher in which the guest runs.
	ComputeContainer = "compute"
	// OverheadAnnotation is where a launcher says how many bytes of overhead it has, from KubeVirt 1.8.
	OverheadAnnotation = "kubevirt.io/memory-overhead-bytes"
	// ControllerAccount is the service account that creates launchers.
	ControllerAccount = "kubevirt-controller"
	// DefaultNamespace is where KubeVirt runs, unless its object is in another.
	DefaultNamespace = "kubevirt"
)

// The resources of KubeVirt that bear on a price.
var (
	Instances  = kubevirt.GroupVersion.WithResource("virtualmachineinstances")
	Migrations = kubevirt.GroupVersion.WithResource("virtualmachineinstancemigrations")
	Platforms  = kubevirt.GroupVersion.WithResource("kubevirts")
)

// A Launcher is what a pod says about the virtual machine that it runs.
type Launcher struct {
	// Name and UID are those of the instance, which is named after its VirtualMachine.
	Name string
	UID  types.UID
	// Migration is the one for which the pod was created, if any.
	Migration types.UID
	Node      string
	Finished  bool

	compute ledger.Cost
	// requestedBytes is the memory request of that container. reportedOverhead is zero without OverheadAnnotation.
	requestedBytes, reportedOverhead int64
}

// LauncherOf returns nil for a pod that is not marked as a launcher. Admission sees to it that only
// KubeVirt can mark one.
func LauncherOf(pod *corev1.Pod) *Launcher {
	if !isLauncher(pod) {
		return nil
	}
	owners := pod.OwnerReferences
	l := &Launcher{
		Name: owners[0].Name, UID: owners[0].UID, Migration: types.UID(pod.Labels[kubevirt.MigrationJobLabel]),
		Node: pod.Spec.NodeName, Finished: charge.Finished(pod), compute: charge.Container(pod, ComputeContainer),
	}
	for i := range pod.Spec.Containers {
		if c := &pod.Spec.Containers[i]; c.Name == ComputeContainer {
			l.requestedBytes = bytesOf(c.Resources.Requests[corev1.ResourceMemory])
		}
	}
	if bytes, err := strconv.ParseUint(pod.Annotations[OverheadAnnotation], 10, 61); err == nil {
		l.reportedOverhead = int64(bytes)
	}
	return l
}

// IsTarget reports whether a pod is the launcher to which a machine is to migrate.
func IsTarget(pod *corev1.Pod) bool {
	return isLauncher(pod) && pod.Labels[kubevirt.MigrationJobLabel] != ""
}

func isLauncher(pod *corev1.Pod) bool {
	owners := pod.OwnerReferences
	return pod.Labels[kubevirt.AppLabel] == LauncherLabelValue && len(owners) > 0 && owners[0].Kind == kubevirt.VirtualMachineInstanceGroupVersionKind.Kind
}
