package framework

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

const (
	kueueGroupKey                = "kueue.x-k8s.io/pod-group-name"
	kueueCountAnnotation         = "kueue.x-k8s.io/pod-group-total-count"
	kueueFastAdmissionAnnotation = "kueue.x-k8s.io/pod-group-fast-admission"
)

func kueueMember(pod *corev1.Pod) *Member {
	group := cmp.Or(pod.Labels[kueueGroupKey], pod.Annotations[kueueGroupKey])
	if group == "" {
		return nil
	}
	// A label's value cannot have a slash, so this name is never that of a gang with Berth's label.
	name := "kueue/" + group
	text, sized := pod.Annotations[kueueCountAnnotation]
	size, valid := parseSize(text)
	switch {
	case !sized:
		return mistake(name, "%s is %s, but the annotation %s is missing; set it to the number of pods in the gang",
			kueueGroupKey, quote(group), kueueCountAnnotation)
	case !valid:
		return badSize(name, kueueCountAnnotation, text)
	case size == 1:
		return nil
	}
	return &Member{Object: Ref{Name: name}, Size: size, SizedByFirst: pod.Annotations[kueueFastAdmissionAnnotation] == "true"}
}
