package framework

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-dev/berth/api/aaq/v1alpha1"
)

const (
	volcanoGroupAnnotation = "scheduling.k8s.io/group-name"
	volcanoTaskAnnotation  = "volcano.sh/task-spec"
)

var (
	// VolcanoPodGroup is the kind of Volcano's PodGroups.
	VolcanoPodGroup = &Kind{
		Name: "PodGroup", Resource: resourceOf("scheduling.volcano.sh", "v1beta1", "podgroups"),
		MayFollowPods: true, Read: reader(readMinMember),
	}
	// VolcanoJob is the kind of Volcano's Jobs. It is read in place of the Job's PodGroup, whose minMember also counts the
	// pods of tasks that are made only once other tasks run.
	VolcanoJob = &Kind{Name: "Job", Resource: resourceOf("batch.volcano.sh", "v1alpha1", "jobs"), Read: reader(readVolcanoJob)}
)

func volcanoMember(pod *corev1.Pod) *Member {
	name := pod.Annotations[volcanoGroupAnnotation]
	if name == "" {
		return nil
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if VolcanoJob.matches(owner) {
		return &Member{Object: VolcanoJob.named(owner.Name, pod), Role: pod.Annotations[volcanoTaskAnnotation]}
	}
	// Volcano gives a pod without a group one of its own making, some time after the pod is created. That must not take
	// the pod out of the gang that it is in already.
	if uid, cut := strings.CutPrefix(name, "podgroup-"); cut && owner != nil && uid == string(owner.UID) {
		if indexedJobOf(pod) != nil || pod.Annotations[v1alpha1.GangSizeAnnotation] != "" {
			return nil
		}
	}
	return &Member{Object: VolcanoPodGroup.named(name, pod)}
}

type volcanoJob struct {
	Spec struct {
		MinAvailable int64 `json:"minAvailable"`
		Tasks        []struct {
			Name         string                 `json:"name"`
			Replicas     int64                  `json:"replicas"`
			MinAvailable *int64                 `json:"minAvailable"`
			Template     corev1.PodTemplateSpec `json:"template"`
			DependsOn    struct {
				Name []string `json:"name"`
			} `json:"dependsOn"`
		} `json:"tasks"`
	} `json:"spec"`
	Status struct {
		State struct {
			Phase string `json:"phase"`
		} `json:"state"`
		TaskStatusCount map[string]struct {
			Phase map[corev1.PodPhase]int64 `json:"phase"`
		} `json:"taskStatusCount"`
	} `json:"status"`
}

func readVolcanoJob(job *volcanoJob) Spec {
	var first, later []podSet
	for _, task := range job.Spec.Tasks {
		replicas := clamp(task.Replicas)
		// Volcano leaves a failed pod in place, and makes no other unless a policy restarts it.
		phases := job.Status.TaskStatusCount[task.Name].Phase
		set := podSet{
			name: task.Name, min: min(replicas, countOr(task.MinAvailable, replicas)), template: &task.Template,
			done: clamp(phases[corev1.PodSucceeded]) + clamp(phases[corev1.PodFailed]), later: len(task.DependsOn.Name) > 0,
		}
		if set.later {
			later = append(later, set)
		} else {
			first = append(first, set)
		}
	}
	sets := slices.Concat(first, later)
	if job.Spec.MinAvailable > 0 {
		lowerTo(clamp(job.Spec.MinAvailable), sets)
	}
	phase := job.Status.State.Phase
	return Spec{
		Roles:     rolesOf(sets...),
		Suspended: phase == "Aborting" || phase == "Aborted",
		Finished:  slices.Contains([]string{"Completing", "Completed", "Terminating", "Terminated", "Failed"}, phase),
	}
}
