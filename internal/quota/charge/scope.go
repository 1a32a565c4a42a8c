package charge

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	quota "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The evaluators get no listers, because they are only asked about single objects.
var (
	podEvaluator         = core.NewPodEvaluator(nil, clock.RealClock{})
	volumeClaimEvaluator = core.NewPersistentVolumeClaimEvaluator(nil)
	serviceEvaluator     = core.NewServiceEvaluator(nil)
)

func exists(scope corev1.ResourceQuotaScope) corev1.ScopedResourceSelectorRequirement {
	return corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}
}

func matchesAll(evaluator quota.Evaluator, object runtime.Object, requirements ...corev1.ScopedResourceSelectorRequirement) bool {
	matched, err := evaluator.MatchingScopes(object, requirements)
	return err == nil && len(matched) == len(requirements)
}

func podScope(pod *corev1.Pod) ledger.Scope {
	return ledger.Scope{
		Pod:                    true,
		Terminating:            core.IsTerminating(pod),
		BestEffort:             qos.GetPodQOS(pod) == corev1.PodQOSBestEffort,
		CrossNamespaceAffinity: pod.Spec.Affinity != nil && matchesAll(podEvaluator, pod, exists(corev1.ResourceQuotaScopeCrossNamespacePodAffinity)),
		PriorityClass:          pod.Spec.PriorityClassName,
	}
}

func volumeClaimScope(claim *corev1.PersistentVolumeClaim) ledger.Scope {
	classes := []string{
		ptr.Deref(claim.Spec.VolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	}
	slices.Sort(classes)
	return ledger.Scope{VolumeClaim: true, VolumeAttributesClasses: strings.Trim(strings.Join(slices.Compact(classes), ","), ",")}
}

// Covers returns the test for whether a quota applies to an object, or nil if it applies to all.
func Covers(spec corev1.ResourceQuotaSpec) func(ledger.Scope) bool {
	var requirements []corev1.ScopedResourceSelectorRequirement
	for _, scope := range spec.Scopes {
		requirements = append(requirements, exists(scope))
	}
	if spec.ScopeSelector != nil {
		requirements = append(requirements, spec.ScopeSelector.MatchExpressions...)
	}
	if len(requirements) == 0 {
		return nil
	}
	return func(scope ledger.Scope) bool {
		return scope.Pod && matchesAll(podEvaluator, podIn(scope), requirements...) ||
			scope.VolumeClaim && matchesAll(volumeClaimEvaluator, volumeClaimIn(scope), requirements...)
	}
}

// podIn returns the least pod that has a scope, for the evaluator to judge.
func podIn(scope ledger.Scope) *corev1.Pod {
	pod := &corev1.Pod{
		Spec:   corev1.PodSpec{PriorityClassName: scope.PriorityClass},
		Status: corev1.PodStatus{QOSClass: corev1.PodQOSBurstable},
	}
	if scope.Terminating {
		pod.Spec.ActiveDeadlineSeconds = new(int64(1))
	}
	if scope.BestEffort {
		pod.Status.QOSClass = corev1.PodQOSBestEffort
	}
	if scope.CrossNamespaceAffinity {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{NamespaceSelector: &metav1.LabelSelector{}}},
		}}
	}
	return pod
}

// volumeClaimIn is podIn for volume claims.
func volumeClaimIn(scope ledger.Scope) *corev1.PersistentVolumeClaim {
	var classes [3]string
	copy(classes[:], strings.Split(scope.VolumeAttributesClasses, ","))
	return &corev1.PersistentVolumeClaim{
		Spec: corev1.PersistentVolumeClaimSpec{VolumeAttributesClassName: &classes[0]},
		Status: corev1.PersistentVolumeClaimStatus{
			CurrentVolumeAttributesClassName: &classes[1],
			ModifyVolumeStatus:               &corev1.ModifyVolumeStatus{TargetVolumeAttributesClassName: classes[2]},
		},
	}
}

// SharePods reports whether there can be a pod to which two quotas both apply.
func SharePods(a, b corev1.ResourceQuotaSpec) bool {
	coversA, coversB := Covers(a), Covers(b)
	// No priority class has a capital in its name, so that one stands for all that neither quota names.
	classes := []string{"", "Other"}
	for _, selector := range []*corev1.ScopeSelector{a.ScopeSelector, b.ScopeSelector} {
		for _, requirement := range ptr.Deref(selector, corev1.ScopeSelector{}).MatchExpressions {
			classes = append(classes, requirement.Values...)
		}
	}
	for _, class := range classes {
		for _, terminating := range []bool{false, true} {
			for _, bestEffort := range []bool{false, true} {
				// No scope leaves out the pods that have an affinity across namespaces.
				scope := ledger.Scope{Pod: true, Terminating: terminating, BestEffort: bestEffort, CrossNamespaceAffinity: true, PriorityClass: class}
				if (coversA == nil || coversA(scope)) && (coversB == nil || coversB(scope)) {
					return true
				}
			}
		}
	}
	return false
}
