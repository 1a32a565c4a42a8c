package price

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// loopRestarts is how many restarts make a loop of a container that is not ready. The kubelet's own word for that comes
// and goes with each attempt.
const loopRestarts = 3

func unschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

func backingOff(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.InitContainerStatuses, backsOff) || slices.ContainsFunc(pod.Status.ContainerStatuses, backsOff)
}

func backsOff(container corev1.ContainerStatus) bool {
	state := container.State
	if state.Waiting != nil && slices.Contains([]string{"CrashLoopBackOff", "ImagePullBackOff", "ErrImagePull"}, state.Waiting.Reason) {
		return true
	}
	succeeded := state.Terminated != nil && state.Terminated.ExitCode == 0
	return !container.Ready && !succeeded && container.RestartCount >= loopRestarts
}
