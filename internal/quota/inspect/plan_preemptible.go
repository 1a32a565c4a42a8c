package inspect

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// whyNotPreemptible foresees, from an object alone, what package preemptible will say of its pods. It is empty if they may be.
func whyNotPreemptible(object runtime.Object) string {
	var (
		template *corev1.PodTemplateSpec
		job      *batchv1.JobSpec
	)
	switch o := object.(type) {
	case *batchv1.Job:
		template, job = &o.Spec.Template, &o.Spec
	case *batchv1.CronJob:
		template, job = &o.Spec.JobTemplate.Spec.Template, &o.Spec.JobTemplate.Spec
	case *appsv1.Deployment:
		template = &o.Spec.Template
	case *appsv1.StatefulSet:
		template = &o.Spec.Template
	case *appsv1.DaemonSet:
		template = &o.Spec.Template
	case *appsv1.ReplicaSet:
		template = &o.Spec.Template
	default:
		return "it has no owner that would make it again"
	}
	value, labelled := template.Labels[aaq.PreemptibleLabel]
	switch {
	case !labelled && job == nil:
		return "its owner is no Job, and it lacks the label " + aaq.PreemptibleLabel + `: "true"`
	case labelled && !strings.EqualFold(value, "true"):
		return "its label " + aaq.PreemptibleLabel + ` is not "true"`
	case charge.Grace(&corev1.Pod{Spec: template.Spec}) > ledger.LongestGrace:
		return fmt.Sprintf("its grace period is over %d minutes", ledger.LongestGrace/60)
	case !labelled && framework.FailsOnEviction(&batchv1.Job{Spec: *job}):
		return "the podFailurePolicy of its Job would fail the Job for an evicted pod"
	}
	return ""
}

// shareObstacles makes none of a gang preemptible unless all of it is.
func shareObstacles(members []*pricedPlan) {
	if !slices.ContainsFunc(members, func(p *pricedPlan) bool { return p.notPreemptible != "" }) {
		return
	}
	for _, p := range members {
		if p.notPreemptible == "" {
			p.notPreemptible = "another pod of its gang is not preemptible"
		}
	}
}

// haveGuarantees reports whether some team has a guarantee in one of a namespace's cluster quotas.
func (q quotaObjects) haveGuarantees() bool {
	return slices.ContainsFunc(q.views, func(view aaq.ApplicationAwareAppliedClusterResourceQuota) bool {
		return len(view.Status.GuaranteedToTeams) > 0
	})
}
