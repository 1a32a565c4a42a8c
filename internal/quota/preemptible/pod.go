package preemptible

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-dev/berth/internal/quota/preemptible/rule"
	"github.com/berth-dev/berth/internal/quota/price"
)

// stated is what is kept of a pod that has the label, or that a Job has made. No other pod is preemptible.
type stated struct {
	label rule.Label
	// started is when the pod started on its node, or else when it was created.
	started int64
	// labels is kept only while a disruption budget may have to be matched with the pod.
	labels labels.Set
}

func read(pod *corev1.Pod, r *price.Record) {
	label := rule.LabelIn(pod.Labels)
	if label == rule.Unlabelled && !r.IsOfJob() {
		return
	}
	s := &stated{label: label, started: r.Object.Created}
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

func optedIn(r *price.Record) bool { return statedBy(r).label == rule.OptedIn }

// obstacle says why a pod is not preemptible by what it says itself, or nothing if it may be.
func obstacle(r *price.Record) string {
	switch {
	case r.Launcher != nil:
		return "it runs a virtual machine"
	case r.Controller().Kind == "":
		return rule.NoOwner
	}
	return rule.Template{OfJob: r.IsOfJob(), Label: statedBy(r).label, Grace: int64(r.Grace)}.Obstacle()
}

// templateForbids is for a pod that does not exist yet, and so has no owner. It is judged as a Job's.
func templateForbids(r *price.Record) bool {
	return rule.Template{OfJob: true, Label: statedBy(r).label, Grace: int64(r.Grace)}.Obstacle() != ""
}
