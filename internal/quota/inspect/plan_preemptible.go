package inspect

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/gang/framework"
	"github.com/berth-dev/berth/internal/quota/preemptible/rule"
)

// whyNotPreemptible foresees, from an object alone, what package preemptible will say of its pods. It is empty if they may be.
func whyNotPreemptible(object runtime.Object) string {
	var (
		template *corev1.PodTemplateSpec
		job      *batchv1.Job
	)
	switch o := object.(type) {
	case *batchv1.Job:
		template, job = &o.Spec.Template, o
	case *batchv1.CronJob:
		template, job = &o.Spec.JobTemplate.Spec.Template, &batchv1.Job{ObjectMeta: o.Spec.JobTemplate.ObjectMeta, Spec: o.Spec.JobTemplate.Spec}
	case *appsv1.Deployment:
		template = &o.Spec.Template
	case *appsv1.StatefulSet:
		template = &o.Spec.Template
	case *appsv1.DaemonSet:
		template = &o.Spec.Template
	case *appsv1.ReplicaSet:
		template = &o.Spec.Template
	default:
		return rule.NoOwner
	}
	pods := rule.Template{OfJob: job != nil, Label: rule.LabelIn(template.Labels), Grace: charge.Grace(&corev1.Pod{Spec: template.Spec})}
	switch {
	case pods.Obstacle() != "" || pods.Label == rule.OptedIn:
		return pods.Obstacle()
	case framework.FailsOnEviction(job):
		return rule.JobWouldFail
	case rule.LabelIn(job.Labels) == rule.OptedOut:
		return rule.OwnerOptedOut(framework.Job.Name)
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
			p.notPreemptible = rule.GangMember
		}
	}
}

// haveGuarantees reports whether some team has a guarantee in one of a namespace's cluster quotas.
func (q quotaObjects) haveGuarantees() bool {
	return slices.ContainsFunc(q.views, func(view aaq.ApplicationAwareAppliedClusterResourceQuota) bool {
		return len(view.Status.GuaranteedToTeams) > 0
	})
}
