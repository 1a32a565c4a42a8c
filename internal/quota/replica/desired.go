package replica

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	kubevirt "kubevirt.io/api/core/v1"
)

// The resources that say how many replicas a service wants.
var (
	Deployments     = appsv1.SchemeGroupVersion.WithResource("deployments")
	StatefulSets    = appsv1.SchemeGroupVersion.WithResource("statefulsets")
	DaemonSets      = appsv1.SchemeGroupVersion.WithResource("daemonsets")
	VirtualMachines = kubevirt.GroupVersion.WithResource("virtualmachines")
)

// Desired is how many pods a service wants. Those of a StatefulSet have the ordinals from FirstOrdinal on.
type Desired struct {
	Replicas, FirstOrdinal int
	// UID is the service's. OneByOne is set for a StatefulSet that makes each pod only once the one before it is ready.
	UID      types.UID
	OneByOne bool
}

func unlessDeleted(service metav1.Object, replicas int32) Desired {
	if service.GetDeletionTimestamp() != nil {
		return Desired{}
	}
	return Desired{Replicas: int(replicas), UID: service.GetUID()}
}

// DesiredByDeployment returns how many pods a Deployment wants.
func DesiredByDeployment(d *appsv1.Deployment) Desired {
	return unlessDeleted(d, ptr.Deref(d.Spec.Replicas, 1))
}

// DesiredByDaemonSet returns how many pods a DaemonSet wants.
func DesiredByDaemonSet(d *appsv1.DaemonSet) Desired {
	return unlessDeleted(d, d.Status.DesiredNumberScheduled)
}

// DesiredByMachine returns one replica for a VirtualMachine that runs or is about to. It takes an untyped
// object so that one which does not decode affects no other.
func DesiredByMachine(object *unstructured.Unstructured) Desired {
	var machine kubevirt.VirtualMachine
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &machine) != nil || !isMeantToRun(&machine) {
		return Desired{}
	}
	return unlessDeleted(&machine, 1)
}

func isMeantToRun(machine *kubevirt.VirtualMachine) bool {
	status := machine.Status
	// A restart is a request to stop and a request to start. The second stands until there is a new instance.
	if slices.ContainsFunc(status.StateChangeRequests, func(r kubevirt.VirtualMachineStateChangeRequest) bool { return r.Action == kubevirt.StartRequest }) {
		return true
	}
	stopped := status.PrintableStatus == kubevirt.VirtualMachineStatusStopped || status.PrintableStatus == kubevirt.VirtualMachineStatusStopping
	strategy, _ := machine.RunStrategy() // KubeVirt refuses a machine that has two
	switch strategy {
	case kubevirt.RunStrategyAlways:
		return true
	case kubevirt.RunStrategyRerunOnFailure:
		return !stopped
	case kubevirt.RunStrategyManual:
		return status.Created && !stopped
	default:
		return false
	}
}
