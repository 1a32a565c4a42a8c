package framework

import corev1 "k8s.io/api/core/v1"

const coschedulingLabel = "scheduling.x-k8s.io/pod-group"

// CoschedulingPodGroup is the kind of the PodGroups of the scheduler's coscheduling plugin.
var CoschedulingPodGroup = &Kind{
	Name: "PodGroup", Resource: resourceOf("scheduling.x-k8s.io", "v1alpha1", "podgroups"),
	MayFollowPods: true, Read: reader(readMinMember),
}

func coschedulingMember(pod *corev1.Pod) *Member {
	name := pod.Labels[coschedulingLabel]
	if name == "" {
		return nil
	}
	return &Member{Object: CoschedulingPodGroup.named(name, pod)}
}

// minMemberGroup is a PodGroup of coscheduling or of Volcano. Its status is not read, because a group can outlive its
// pods and be used for new ones.
type minMemberGroup struct {
	Spec struct {
		MinMember int64 `json:"minMember"`
	} `json:"spec"`
}

func readMinMember(group *minMemberGroup) Spec {
	return Spec{Roles: []Role{{Min: max(1, clamp(group.Spec.MinMember))}}}
}
