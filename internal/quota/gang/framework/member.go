package framework

import (
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// Kinds has every kind, Job included. Two of them can share a name, or a group and a name in different versions.
var Kinds = []*Kind{
	Job, NativePodGroup, JobSet, TrainJob, LeaderWorkerSet,
	PyTorchJob, TFJob, XGBoostJob, PaddleJob, JAXJob, MPIJobV1, MPIJobV2,
	RayCluster, RayJob, SparkApplication, VolcanoJob, VolcanoPodGroup, CoschedulingPodGroup,
}

// finders each return the gang of a pod in one framework, or nil. The first answer counts. Frameworks come before the
// groups that they make for a scheduler, since only a framework's own object tells which pods come later. Job is last,
// since many of the others are built on it.
var finders = []func(*corev1.Pod) *Member{
	jobSetMember, leaderWorkerSetMember, kubeflowMember, mpiMember, rayMember, raySubmitterMember, sparkMember,
	kueueMember, volcanoMember, coschedulingMember, jobMember,
}

// ServiceLabels and ServiceAnnotations have the keys, any one of which can put a pod of a StatefulSet or a ReplicaSet into a gang.
var (
	ServiceLabels      = []string{lwsNameLabel, coschedulingLabel}
	ServiceAnnotations = []string{v1alpha1.GangSizeAnnotation, kueueCountAnnotation, volcanoGroupAnnotation}
)

// MemberOf returns the gang that a pod may be in, or nil. It allocates nothing for a pod that is in none.
func MemberOf(pod *corev1.Pod) *Member {
	// The scheduler holds a whole native group while one of its pods is gated, so a pod cannot opt out of that.
	if member := nativeMember(pod); member != nil {
		return member
	}

	name := pod.Labels[v1alpha1.GangLabel]
	text, sized := pod.Annotations[v1alpha1.GangSizeAnnotation]
	if !sized {
		if name != "" {
			return mistake(name, "the label %s is %s, but the annotation %s is missing; set it to the number of pods in the gang",
				v1alpha1.GangLabel, quote(name), v1alpha1.GangSizeAnnotation)
		}
		return recognize(pod)
	}

	size, valid := parseSize(text)
	switch {
	case !valid:
		return badSize(name, v1alpha1.GangSizeAnnotation, text)
	case size == 1:
		return nil
	case name != "":
		return &Member{Object: Ref{Name: name}, Size: size}
	}
	if member := recognize(pod); member != nil {
		member.Size, member.Role, member.Mistake = size, "", ""
		return member
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		// A rollout replaces the pods of one ReplicaSet with those of another, a few at a time.
		if hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; owner.Kind == "ReplicaSet" && hash != "" {
			return &Member{Object: Ref{Name: "deployment/" + strings.TrimSuffix(owner.Name, "-"+hash)}, Size: size}
		}
		return &Member{Object: Ref{Name: strings.ToLower(owner.Kind) + "/" + owner.Name, UID: owner.UID}, Size: size}
	}
	return mistake("", "the annotation %s is %s, but the pod has no controller to name its gang after; give the gang's pods the label %s",
		v1alpha1.GangSizeAnnotation, quote(text), v1alpha1.GangLabel)
}

func recognize(pod *corev1.Pod) *Member {
	for _, find := range finders {
		if member := find(pod); member != nil {
			return member
		}
	}
	return nil
}

// staysInGang reports whether MemberOf leaves the pods of a template to their framework, in the role that it gives them.
func staysInGang(template *corev1.PodTemplateSpec) bool {
	_, sized := template.Annotations[v1alpha1.GangSizeAnnotation]
	return !sized && template.Labels[v1alpha1.GangLabel] == "" && nativeGroupName(&template.Spec) == ""
}

func parseSize(text string) (size int, valid bool) {
	size, err := strconv.Atoi(strings.TrimSpace(text))
	return size, err == nil && size >= 1 && size <= MaxSize
}

func badSize(gang, annotation, text string) *Member {
	return mistake(gang, "the annotation %s is %s; set it to the number of pods in the gang, a whole number from 1 to %d",
		annotation, quote(text), MaxSize)
}

func mistake(gang, format string, args ...any) *Member {
	return &Member{Object: Ref{Name: gang}, Mistake: fmt.Sprintf(format, args...)}
}

// quote shortens a value for a message, since an annotation can be far longer than an event may be.
func quote(value string) string {
	const longest = 63
	if len(value) > longest {
		return strconv.Quote(strings.ToValidUTF8(value[:longest], "")) + "..."
	}
	return strconv.Quote(value)
}

// matches reports whether an owner reference is to an object of this kind and version.
func (k *Kind) matches(owner *metav1.OwnerReference) bool {
	if owner == nil || owner.Kind != k.Name {
		return false
	}
	group, version, _ := strings.Cut(owner.APIVersion, "/")
	return group == k.Resource.Group && version == k.Resource.Version
}

// named returns a reference to the object that a pod's label names, with its UID if it is among the pod's owners.
func (k *Kind) named(name string, pod *corev1.Pod) Ref {
	for i := range pod.OwnerReferences {
		if owner := &pod.OwnerReferences[i]; owner.Name == name && k.matches(owner) {
			return Ref{Kind: k, Name: name, UID: owner.UID}
		}
	}
	return Ref{Kind: k, Name: name}
}
