package diagnosis

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/internal/device"
)

// stateProblem says what in the state of a claim keeps the scheduler from binding a pod, whatever devices there are.
func stateProblem(pod *corev1.Pod, claim *resourceapi.ResourceClaim) string {
	reserved := slices.ContainsFunc(claim.Status.ReservedFor, func(r resourceapi.ResourceClaimConsumerReference) bool { return r.UID == pod.UID })
	switch {
	case claim.DeletionTimestamp != nil && !reserved:
		return "ResourceClaim " + claim.Name + " is being deleted, so no new pod can use it"
	case len(claim.Status.ReservedFor) >= resourceapi.ResourceClaimReservedForMaxSize && !reserved:
		return fmt.Sprintf("ResourceClaim %s is shared by %d pods, which is the most that Kubernetes allows", claim.Name, len(claim.Status.ReservedFor))
	case claim.Status.Allocation == nil:
		return ""
	}
	for _, result := range claim.Status.Allocation.Devices.Results {
		if problem := bindingProblem(claim, &result); problem != "" {
			return problem
		}
	}
	return ""
}

// bindingProblem names the binding condition of an allocated device that has failed, or that is not met yet.
func bindingProblem(claim *resourceapi.ResourceClaim, result *resourceapi.DeviceRequestAllocationResult) string {
	if len(result.BindingConditions) == 0 {
		return ""
	}
	var conditions []metav1.Condition
	for _, status := range claim.Status.Devices {
		if status.Driver == result.Driver && status.Pool == result.Pool && status.Device == result.Device {
			conditions = append(conditions, status.Conditions...)
		}
	}
	name := result.Driver + "/" + result.Pool + "/" + result.Device
	for _, failure := range result.BindingFailureConditions {
		if meta.IsStatusConditionTrue(conditions, failure) {
			return fmt.Sprintf("the driver of device %s reports the failure %s: %s", name, failure, device.Brief(meta.FindStatusCondition(conditions, failure).Message))
		}
	}
	for _, wanted := range result.BindingConditions {
		if !meta.IsStatusConditionTrue(conditions, wanted) {
			return fmt.Sprintf("the driver of device %s has not reported the condition %s yet", name, wanted)
		}
	}
	return ""
}
