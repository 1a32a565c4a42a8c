package preemptible

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// stated is what is kept of a pod that has the label, or that a Job has made. No other pod is preemptible.
type stated struct {
	// optedIn is set if the label is "true", and optedOut if it is anything else.
	optedIn, optedOut bool
	// started is when the pod started on its node, or else when it was created.
	started int64
	// labels is kept only while a disruption budget may have to be matched with the pod.
	labels labels.Set
}

func read(pod *corev1.Pod, r *price.Record) {
	value, labelled := pod.Labels[aaq.PreemptibleLabel]
	if !labelled && !r.IsOfJob() {
		return
	}
	s := &stated{optedIn: strings.EqualFold(value, "true"), started: r.Object.Created}
	s.optedOut = labelled && !s.optedIn
	if pod.Status.StartTime != nil {
		s.started = pod.Status.StartTime.Unix()
	}
	if r.Object.Waiting || r.InAdmission || r.Receipt != nil && r.Receipt.Preemption != nil {
		s.labels = pod.Labels
	}
	price.AddDetail(r, s)
}

func statedBy(r *price.Record) stated {
	if s := price.Detail[stated](r); s != nil {
		return *s
	}
	return stated{}
}

// Obstacle says why a pod is not preemptible by what it says itself, or nothing if it may be.
func Obstacle(pod *corev1.Pod) string {
	r := price.NewPodRecord(pod)
	read(pod, r)
	return obstacle(r)
}

func obstacle(r *price.Record) string {
	switch {
	case r.Launcher != nil:
		return "it runs a virtual machine"
	case r.Controller().Kind == "":
		return "it has no owner that would make it again"
	case !r.IsOfJob() && price.Detail[stated](r) == nil:
		return "its owner is no Job, and it lacks the label " + aaq.PreemptibleLabel + `: "true"`
	}
	return templateObstacle(r)
}

// templateObstacle is the part of obstacle that can be told from a pod's template.
func templateObstacle(r *price.Record) string {
	switch {
	case statedBy(r).optedOut:
		return "its label " + aaq.PreemptibleLabel + ` is not "true"`
	case r.Grace > ledger.LongestGrace:
		return fmt.Sprintf("its grace period is over %d minutes", ledger.LongestGrace/60)
	}
	return ""
}
