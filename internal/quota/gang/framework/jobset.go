package framework

import (
	"math/big"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	jobSetNameLabel              = "jobset.sigs.k8s.io/jobset-name"
	jobSetUIDLabel               = "jobset.sigs.k8s.io/jobset-uid"
	jobSetRoleLabel              = "jobset.sigs.k8s.io/replicatedjob-name"
	jobSetExclusiveAnnotation    = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	jobSetNodeSelectorAnnotation = "alpha.jobset.sigs.k8s.io/node-selector"

	// followersSuffix ends the role of the pods that JobSet's webhook refuses until pod 0 of their Job has a node.
	followersSuffix = "/followers"
)

var (
	// JobSet is the kind of JobSets, those that TrainJobs make included.
	JobSet = &Kind{
		Name: "JobSet", Resource: resourceOf("jobset.x-k8s.io", "v1alpha2", "jobsets"),
		SuspendField: specSuspend, Preemptible: true, Read: reader(readJobSet),
	}
	// TrainJob is the kind of Kubeflow's TrainJobs. It has no roles, since its JobSet has them.
	TrainJob = &Kind{
		Name: "TrainJob", Resource: resourceOf("trainer.kubeflow.org", "v1alpha1", "trainjobs"),
		SuspendField: specSuspend, Read: reader(readTrainJob),
	}
)

func jobSetMember(pod *corev1.Pod) *Member {
	name, role := pod.Labels[jobSetNameLabel], pod.Labels[jobSetRoleLabel]
	if name == "" || role == "" {
		return nil
	}
	if placesFirstPodFirst(pod.Annotations) && pod.Annotations[batchv1.JobCompletionIndexAnnotation] != "0" {
		role += followersSuffix
	}
	return &Member{Object: Ref{Kind: JobSet, Name: name, UID: types.UID(pod.Labels[jobSetUIDLabel])}, Role: role}
}

// placesFirstPodFirst reports whether a pod with these annotations is placed beside pod 0 of its Job. The annotations of
// the JobSet and of the Job's template are copied to the pod, but only where they ask for an exclusive topology.
func placesFirstPodFirst(pod map[string]string, owners ...map[string]string) bool {
	_, exclusive := pod[jobSetExclusiveAnnotation]
	_, bySelector := pod[jobSetNodeSelectorAnnotation]
	for _, owner := range owners {
		if _, copied := owner[jobSetExclusiveAnnotation]; copied {
			_, selects := owner[jobSetNodeSelectorAnnotation]
			exclusive, bySelector = true, bySelector || selects
		}
	}
	return exclusive && !bySelector
}

type jobSet struct {
	Metadata annotated `json:"metadata"`
	Spec     struct {
		Suspend       bool `json:"suspend"`
		StartupPolicy struct {
			Order string `json:"startupPolicyOrder"`
		} `json:"startupPolicy"`
		ReplicatedJobs []replicatedJob `json:"replicatedJobs"`
	} `json:"spec"`
	Status struct {
		Conditions     []condition `json:"conditions"`
		ReplicatedJobs []struct {
			Name      string `json:"name"`
			Succeeded int64  `json:"succeeded"`
		} `json:"replicatedJobsStatus"`
	} `json:"status"`
}

type replicatedJob struct {
	Name      string                  `json:"name"`
	Replicas  *int64                  `json:"replicas"`
	Template  batchv1.JobTemplateSpec `json:"template"`
	DependsOn []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"dependsOn"`
}

func readJobSet(set *jobSet) Spec {
	succeeded := map[string]int{}
	for _, status := range set.Status.ReplicatedJobs {
		succeeded[status.Name] = clamp(status.Succeeded)
	}
	starts := startsOf(set.Spec.ReplicatedJobs)
	inOrder := set.Spec.StartupPolicy.Order == "InOrder"

	var sets []podSet
	anyPods := false
	for i, job := range set.Spec.ReplicatedJobs {
		replicas, template := countOr(job.Replicas, 1), &job.Template.Spec.Template
		podsPerJob := countOr(job.Template.Spec.Parallelism, 1)
		podsPerJob = min(podsPerJob, countOr(job.Template.Spec.Completions, podsPerJob))
		later := starts[i].later || inOrder && anyPods
		anyPods = anyPods || replicas*podsPerJob > 0

		add := func(name string, perJob int, later bool) {
			sets = append(sets, podSet{
				name: name, min: replicas * perJob, done: succeeded[job.Name] * perJob,
				stage: starts[i].stage, later: later, template: template,
			})
		}
		switch {
		case job.Template.Spec.Scheduling != nil:
			// The Job controller may put these pods in a native PodGroup, and they are then no members here.
		case podsPerJob > 1 && placesFirstPodFirst(template.Annotations, set.Metadata.Annotations, job.Template.Annotations):
			add(job.Name, 1, later)
			add(job.Name+followersSuffix, podsPerJob-1, true)
		default:
			add(job.Name, podsPerJob, later)
		}
	}
	return Spec{
		Roles:     rolesOf(sets...),
		Suspended: set.Spec.Suspend,
		Finished:  !anyPods || anyTrue(set.Status.Conditions, "Completed", "Failed"),
	}
}

// A start says when the pods of a replicated Job are made.
type start struct {
	stage int
	later bool
}

// startsOf puts Jobs in one stage if the very same Jobs must be complete before them, directly or through others. Depth
// alone would not do: two Jobs that each follow a different one may never exist at once.
func startsOf(jobs []replicatedJob) []start {
	starts := make([]start, len(jobs))
	// Bit j of after[i] is set if Job j must be complete before Job i is made.
	after := make([]big.Int, len(jobs))
	earlier, stages := map[string]int{}, map[string]int{}
	for i, job := range jobs {
		var ready []int
		for _, dependency := range job.DependsOn {
			j, known := earlier[dependency.Name]
			if !known {
				// JobSet allows a dependency only on an earlier Job, which rules out cycles. A Job that breaks that rule
				// gets a bit, and so a stage, of its own, where no other Job waits for it.
				after[i].SetBit(&after[i], len(jobs)+i, 1)
				continue
			}
			after[i].Or(&after[i], &after[j])
			if dependency.Status == "Complete" {
				after[i].SetBit(&after[i], j, 1)
			} else {
				ready = append(ready, j)
			}
		}

		key := string(after[i].Bytes())
		if _, known := stages[key]; !known {
			stages[key] = len(stages)
		}
		starts[i].stage = stages[key]
		for _, j := range ready {
			starts[i].later = starts[i].later || starts[j].stage == starts[i].stage
		}
		earlier[job.Name] = i
	}
	return starts
}

type trainJob struct {
	Spec struct {
		Suspend bool `json:"suspend"`
	} `json:"spec"`
	Status struct {
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

func readTrainJob(job *trainJob) Spec {
	return Spec{Suspended: job.Spec.Suspend, Finished: anyTrue(job.Status.Conditions, "Complete", "Failed")}
}
