package sandbox

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-dev/berth/internal/sandbox/program"
)

// setStatus simulates the containers that a report leaves out: they follow its phase.
func setStatus(pod *corev1.Pod, report program.Report) {
	status, start, running := &pod.Status, *pod.Status.StartTime, !podutil.IsPodPhaseTerminal(report.Phase)
	status.Phase, status.ObservedGeneration = report.Phase, pod.Generation
	if report.IP != "" {
		status.PodIP, status.PodIPs = report.IP, []corev1.PodIP{{IP: report.IP}}
	}

	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: start}}
	if !running {
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: start, FinishedAt: metav1.Now()}}
	}
	if report.Phase == corev1.PodFailed {
		state.Terminated.Reason, state.Terminated.ExitCode = "Error", 1
	}

	ready := report.Phase == corev1.PodRunning
	statusOf := func(c corev1.Container, runsFirst bool) corev1.ContainerStatus {
		s, isProgram := report.Containers[c.Name]
		if !isProgram {
			s = corev1.ContainerStatus{Name: c.Name, Image: c.Image, ContainerID: "simulated://" + c.Name, State: state, Ready: running, Started: &running}
			if runsFirst {
				s.Started = new(false)
				s.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: start, FinishedAt: start}}
			}
		}
		ready = ready && (s.Ready || runsFirst)
		// Reporting the resources of the spec makes every resize take effect at once.
		s.Resources, s.AllocatedResources = &corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits}, c.Resources.Requests
		return s
	}
	status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, statusOf(c, false))
	}
	for _, c := range pod.Spec.InitContainers {
		status.InitContainerStatuses = append(status.InitContainerStatuses, statusOf(c, !podutil.IsRestartableInitContainer(&c)))
	}

	setCondition(status, corev1.PodInitialized, !report.Initializing)
	setCondition(status, corev1.ContainersReady, ready)
	setCondition(status, corev1.PodReady, ready)
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	podutil.UpdatePodCondition(status, &condition)
}
