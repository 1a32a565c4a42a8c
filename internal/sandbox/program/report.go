package program

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// A Report is the state of a pod's programs.
type Report struct {
	// Phase is terminal only once no process is left.
	Phase corev1.PodPhase
	IP    string
	// Initializing is true until every init container that is no sidecar has succeeded.
	Initializing bool
	// Containers has the status of those that have a program, by name.
	Containers map[string]corev1.ContainerStatus
}

// Report returns the state of the pod's programs now.
func (p *Pod) Report() Report {
	// Read first, so that a pod which is over has only final statuses.
	over := false
	select {
	case <-p.done:
		over = true
	default:
	}
	report := Report{Phase: corev1.PodRunning, IP: p.object.Status.PodIP, Containers: map[string]corev1.ContainerStatus{}}
	if over {
		report.Phase = corev1.PodSucceeded
	}
	for _, c := range slices.Concat(p.inits, p.mains) {
		status := c.report()
		report.Containers[status.Name] = status
		if c.init && podutil.IsRestartableInitContainer(c.spec) || succeeded(status) {
			continue
		}
		report.Initializing = report.Initializing || c.init
		if over {
			report.Phase = corev1.PodFailed
		} else if c.init || status.ContainerID == "" {
			report.Phase = corev1.PodPending
		}
	}
	return report
}

func succeeded(status corev1.ContainerStatus) bool {
	return status.State.Terminated != nil && status.State.Terminated.ExitCode == 0
}
