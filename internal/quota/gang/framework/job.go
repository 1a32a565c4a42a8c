package framework

import (
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Job is the kind of Kubernetes' own Jobs.
var Job = &Kind{
	Name: "Job", Resource: batchv1.SchemeGroupVersion.WithResource("jobs"), Builtin: true, SuspendField: specSuspend, Preemptible: true,
}

func jobMember(pod *corev1.Pod) *Member {
	owner := indexedJobOf(pod)
	if owner == nil {
		return nil
	}
	return &Member{Object: Ref{Kind: Job, Name: owner.Name, UID: owner.UID}}
}

func indexedJobOf(pod *corev1.Pod) *metav1.OwnerReference {
	if _, indexed := pod.Annotations[batchv1.JobCompletionIndexAnnotation]; indexed {
		if owner := metav1.GetControllerOfNoCopy(pod); Job.matches(owner) {
			return owner
		}
	}
	return nil
}

// ReadJob is Kind.Read for a Job. Only an Indexed Job that runs all of its indexes at once has roles.
func ReadJob(job *batchv1.Job) Spec {
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	spec := Spec{Suspended: ptr.Deref(job.Spec.Suspend, false), Finished: parallelism == 0 || jobEnded(job)}
	indexed := ptr.Deref(job.Spec.CompletionMode, "") == batchv1.IndexedCompletion
	if !indexed || parallelism <= 1 || ptr.Deref(job.Spec.Completions, 0) != parallelism {
		return spec
	}
	done := clamp(job.Status.Succeeded) + countIndexes(ptr.Deref(job.Status.FailedIndexes, ""))
	spec.Roles = rolesOf(podSet{min: clamp(parallelism), done: done, template: &job.Spec.Template})
	// Without a subdomain the pods have no names by which to find each other.
	spec.MayBeSweep = len(spec.Roles) > 0 && job.Spec.Template.Spec.Subdomain == ""
	return spec
}

// jobEnded also counts the conditions that a Job has while its last pods terminate, since it makes no more after those.
func jobEnded(job *batchv1.Job) bool {
	for _, c := range job.Status.Conditions {
		switch c.Type {
		case batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget:
			if c.Status == corev1.ConditionTrue {
				return true
			}
		}
	}
	return false
}

// FailsOnEviction reports whether a Job's podFailurePolicy would fail it for a pod that a signal has ended. The Job
// controller applies that rule even to a pod that it has deleted itself. Such a pod lacks the condition DisruptionTarget, so a
// rule that ignores that condition is no protection.
func FailsOnEviction(job *batchv1.Job) bool {
	const terminated, killed = 128 + 15, 128 + 9
	rules := ptr.Deref(job.Spec.PodFailurePolicy, batchv1.PodFailurePolicy{}).Rules
	failsFor := func(code int32, disrupted bool) bool {
		i := slices.IndexFunc(rules, func(rule batchv1.PodFailurePolicyRule) bool {
			if codes := rule.OnExitCodes; codes != nil {
				return slices.Contains(codes.Values, code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn)
			}
			return disrupted && slices.ContainsFunc(rule.OnPodConditions, func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
				return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
			})
		})
		return i >= 0 && rules[i].Action == batchv1.PodFailurePolicyActionFailJob
	}
	return failsFor(terminated, false) || failsFor(killed, false) || failsFor(terminated, true) || failsFor(killed, true)
}

// countIndexes counts the indexes in a list such as "1,3-5", and skips what it cannot read.
func countIndexes(list string) int {
	count := 0
	for interval := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(interval, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseInt(from, 10, 32)
		last, lastErr := strconv.ParseInt(to, 10, 32)
		if firstErr == nil && lastErr == nil {
			count = clamp(count + clamp(last-first+1))
		}
	}
	return count
}
