package evict

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// The reasons of the events about a victim, about the workload that gets its room, and about the owner of a pod that is replaced.
const (
	EventPreempted      = "Preempted"
	EventPreempting     = "Preempting"
	EventClaimOverQuota = "ClaimOverQuota"
)

// mostNamed is how many pods of a workload get an event beside its owner, and how many namespaces an event names.
const mostNamed = 5

// A subject has the objects that get a workload's events: its top owner, a Job below that, and its first pods.
type subject []corev1.ObjectReference

func (v *Evictor) subjectOf(tx *engine.Tx, w ledger.Workload) (s subject) {
	add := func(apiVersion, kind, name string, uid types.UID) {
		ref := corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: w.Namespace, Name: name, UID: uid}
		if uid != "" && !slices.Contains(s, ref) {
			s = append(s, ref)
		}
	}
	w.Pods = w.Pods[:min(len(w.Pods), mostNamed)]
	for _, p := range podsOf(tx, w) {
		top := v.tracker.WorkloadOf(tx, p).Owner
		add(top.APIVersion, top.Kind, top.Name, top.UID)
		if job := p.Controller(); p.IsOfJob() {
			add(job.APIVersion, job.Kind, job.Name, job.UID)
		}
		add("v1", "Pod", p.Name, types.UID(p.Object.Version.UID))
	}
	return s
}

func (s subject) name() string {
	if len(s) == 0 {
		return ""
	}
	return s[0].Name
}

// An event is one that is due.
type event struct {
	about                      corev1.ObjectReference
	eventType, reason, message string
}

// announce returns the events for the victims that have begun to go since it was last called. They name other teams only by
// their namespaces, which a tenant can see in its view of the cluster quota.
func (v *Evictor) announce(tx *engine.Tx, e *Eviction) (events []event) {
	// The pods of one Job are victims of their own, and the Job gets one event.
	add := func(about subject, eventType, reason, message string) {
		for _, ref := range about {
			if !e.told[ref.UID] {
				events, e.told[ref.UID] = append(events, event{ref, eventType, reason, message}), true
			}
		}
	}
	for _, victim := range e.victims {
		if !e.begun || victim.announced || len(victim.running(tx)) == len(victim.pods) {
			continue
		}
		victim.announced = true
		v.onEvicted(len(victim.pods))
		klog.InfoS("Evicted a borrower to restore a guarantee", "namespace", victim.Namespace, "victim", victim.subject.name(), "pods", len(victim.pods), "eviction", e)
		add(victim.subject, corev1.EventTypeWarning, EventPreempted, fmt.Sprintf(
			"Evicted to give back borrowed %s under %s: namespace %s has asked for room that is guaranteed to it. The work waits in the queue again.",
			e.Key, explain.QuotaName(e.Quota), e.For.Namespace))
		add(e.taker, corev1.EventTypeNormal, EventPreempting, fmt.Sprintf(
			"It is within the guarantee of %s, so %s that borrowed %s under %s.",
			explain.QuotaName(e.Guarantee), describeVictims(e.Victims), e.Key, explain.QuotaName(e.Quota)))
	}
	return events
}

func describeVictims(victims []ledger.Workload) string {
	var (
		pods       int
		namespaces []string
	)
	for _, victim := range victims {
		pods, namespaces = pods+len(victim.Pods), append(namespaces, victim.Namespace)
	}
	slices.Sort(namespaces)
	switch namespaces = slices.Compact(namespaces); {
	case pods == 1:
		return "Berth evicts a pod of namespace " + namespaces[0]
	case len(namespaces) == 1:
		return fmt.Sprintf("Berth evicts %d pods of namespace %s", pods, namespaces[0])
	case len(namespaces) > mostNamed:
		return fmt.Sprintf("Berth evicts %d pods of %d namespaces", pods, len(namespaces))
	}
	return fmt.Sprintf("Berth evicts %d pods of the namespaces %s", pods, strings.Join(namespaces, ", "))
}

// writeEvents tries each once.
func writeEvents(ctx context.Context, api engine.API, events ...event) {
	for _, e := range events {
		now := metav1.Now()
		err := within(ctx, func(ctx context.Context) error {
			return api.CreateEvent(ctx, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{Namespace: e.about.Namespace, GenerateName: strings.ToLower(e.reason) + "-"},
				InvolvedObject: e.about, Source: corev1.EventSource{Component: explain.EventSource}, ReportingController: explain.EventSource,
				Type: e.eventType, Reason: e.reason, Message: e.message, FirstTimestamp: now, LastTimestamp: now, Count: 1,
			})
		})
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot write the event of an eviction", "object", klog.KRef(e.about.Namespace, e.about.Name))
		}
	}
}
