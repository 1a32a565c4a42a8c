package install

import (
	"encoding/base64"
	"fmt"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/specs"
)

// WorkloadOf reads back the choices that a Deployment was made with. It may be nil.
func WorkloadOf(d *appsv1.Deployment) (w Workload) {
	if d == nil {
		return w
	}
	pod := d.Spec.Template
	w = workloadOf(pod, specs.ControllerContainer)
	w.Network = networkOf(pod.Spec)
	w.FixedUser = pod.Spec.SecurityContext != nil && pod.Spec.SecurityContext.RunAsUser != nil
	return w
}

func networkOf(pod corev1.PodSpec) Network {
	n := Network{Host: pod.HostNetwork}
	for _, container := range pod.Containers {
		if container.Name != specs.ControllerContainer {
			continue
		}
		for _, port := range container.Ports {
			switch port.Name {
			case webhooksPortName:
				n.WebhookPort = port.ContainerPort
			case metricsPortName:
				n.MetricsPort = port.ContainerPort
			}
		}
		for _, arg := range container.Args {
			if data, found := strings.CutPrefix(arg, clientCAFlag); found {
				n.ClientCA, _ = base64.StdEncoding.DecodeString(data) // Validate finds what is left of a damaged one
			}
			if name, found := strings.CutPrefix(arg, clientNameFlag); found {
				n.ClientName = name
			}
		}
	}
	return n
}

// AgentOf reads back the choices that the agent's DaemonSet was made with. It may be nil.
func AgentOf(d *appsv1.DaemonSet) (w Workload, kubeletDir string) {
	if d == nil {
		return w, ""
	}
	for _, volume := range d.Spec.Template.Spec.Volumes {
		if volume.Name == registryVolume && volume.HostPath != nil {
			kubeletDir = path.Dir(volume.HostPath.Path)
		}
	}
	return workloadOf(d.Spec.Template, agentContainer), kubeletDir
}

func workloadOf(pod corev1.PodTemplateSpec, containerName string) (w Workload) {
	w.Version = pod.Annotations[versionAnnotation]
	for _, secret := range pod.Spec.ImagePullSecrets {
		w.PullSecrets = append(w.PullSecrets, secret.Name)
	}
	for _, container := range pod.Spec.Containers {
		if container.Name != containerName {
			continue
		}
		w.Image = container.Image
		for _, arg := range container.Args {
			if gating, found := strings.CutPrefix(arg, gatingFlag); found {
				w.Gating = Gating(gating)
			}
		}
	}
	return w
}

// Rollout says how far the Deployment is from having only ready replicas of its latest template.
func Rollout(d *appsv1.Deployment) (progress string, complete bool) {
	wanted, s := *d.Spec.Replicas, d.Status
	if s.ObservedGeneration < d.Generation {
		return "the Deployment has just changed", false
	}
	progress = fmt.Sprintf("%d of %d replicas are up to date, and %d are available", s.UpdatedReplicas, wanted, s.AvailableReplicas)
	if old := s.Replicas - s.UpdatedReplicas; old > 0 {
		progress += fmt.Sprintf(", counting %d to be replaced", old)
	}
	if trouble := RolloutTrouble(d); trouble != "" {
		progress += ": " + trouble
	}
	return progress, s.UpdatedReplicas == wanted && s.Replicas == wanted && s.AvailableReplicas == wanted
}

// RolloutTrouble returns why the Deployment cannot make its pods or has stopped making progress, or nothing.
func RolloutTrouble(d *appsv1.Deployment) (trouble string) {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return c.Message
		}
		if c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			trouble = c.Message
		}
	}
	return trouble
}
