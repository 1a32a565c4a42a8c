package framework

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// NativePodGroup is the kind of Kubernetes' own PodGroups.
var NativePodGroup = &Kind{
	Name: "PodGroup", Resource: resourceOf("scheduling.k8s.io", "v1beta1", "podgroups"),
	Builtin: true, MayFollowPods: true, Read: reader(readNativePodGroup),
}

func nativeMember(pod *corev1.Pod) *Member {
	name := nativeGroupName(&pod.Spec)
	if name == "" {
		return nil
	}
	return &Member{Object: NativePodGroup.named(name, pod), Together: true}
}

func nativeGroupName(spec *corev1.PodSpec) string {
	if spec.SchedulingGroup == nil {
		return ""
	}
	return ptr.Deref(spec.SchedulingGroup.PodGroupName, "")
}

type nativePodGroup struct {
	Spec struct {
		SchedulingPolicy struct {
			Gang struct {
				MinCount int64 `json:"minCount"`
			} `json:"gang"`
		} `json:"schedulingPolicy"`
	} `json:"spec"`
}

// readNativePodGroup gives a basic group, which has no minCount, a minimum of one.
func readNativePodGroup(group *nativePodGroup) Spec {
	return Spec{Roles: []Role{{Min: max(1, clamp(group.Spec.SchedulingPolicy.Gang.MinCount))}}}
}
