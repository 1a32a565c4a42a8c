package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// NodesToShare leaves out the images, which name what people run.
func (m *Master) NodesToShare(ctx context.Context) ([]corev1.Node, error) {
	var nodes corev1.NodeList
	if err := m.client.List(ctx, &nodes); err != nil {
		return nil, cause(err)
	}
	for i := range nodes.Items {
		trim(&nodes.Items[i].ObjectMeta)
		nodes.Items[i].Status.Images = nil
	}
	return nodes.Items, nil
}

// RecordsToShare returns all records.
func (m *Master) RecordsToShare(ctx context.Context) ([]berth.ProvisionedMachine, error) {
	var records berth.ProvisionedMachineList
	if err := m.client.List(ctx, &records); err != nil {
		return nil, cause(err)
	}
	for i := range records.Items {
		trim(&records.Items[i].ObjectMeta)
	}
	return records.Items, nil
}

func trim(object *metav1.ObjectMeta) {
	object.ManagedFields = nil
	delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
}

// A PodState has no more of a pod's spec and metadata than says which it is, since they may hold secrets.
type PodState struct {
	Namespace string           `json:"namespace"`
	Name      string           `json:"name"`
	Node      string           `json:"node,omitempty"`
	Created   metav1.Time      `json:"created"`
	Deleted   *metav1.Time     `json:"deleted,omitempty"`
	Status    corev1.PodStatus `json:"status"`
}

// PodStates returns those of some namespaces.
func (m *Master) PodStates(ctx context.Context, namespaces []string) (states []PodState, _ error) {
	for _, namespace := range namespaces {
		pods, err := m.kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, cause(err)
		}
		for _, pod := range pods.Items {
			states = append(states, PodState{pod.Namespace, pod.Name, pod.Spec.NodeName, pod.CreationTimestamp, pod.DeletionTimestamp, pod.Status})
		}
	}
	return states, nil
}

// An Event is what a person reads of one.
type Event struct {
	Last      time.Time `json:"last"`
	Count     int32     `json:"count,omitempty"`
	Type      string    `json:"type"`
	Reason    string    `json:"reason"`
	Namespace string    `json:"namespace,omitempty"`
	Object    string    `json:"object"`
	Source    string    `json:"source,omitempty"`
	Message   string    `json:"message"`
}

// Events returns those of Nodes and of some namespaces, the oldest first.
func (m *Master) Events(ctx context.Context, namespaces []string, since time.Time) (events []Event, _ error) {
	selectors := map[string]string{metav1.NamespaceDefault: "involvedObject.kind=Node"}
	for _, namespace := range namespaces {
		selectors[namespace] = ""
	}
	for namespace, selector := range selectors {
		list, err := m.kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
		if err != nil {
			return nil, cause(err)
		}
		for _, e := range list.Items {
			// The two APIs of events fill in different fields.
			series, about := cmp.Or(e.Series, &corev1.EventSeries{}), e.InvolvedObject
			last := slices.MaxFunc([]time.Time{e.CreationTimestamp.Time, e.LastTimestamp.Time, series.LastObservedTime.Time}, time.Time.Compare)
			if !last.Before(since) {
				events = append(events, Event{last.UTC(), max(e.Count, series.Count), e.Type, e.Reason, about.Namespace, about.Kind + "/" + about.Name,
					cmp.Or(e.Source.Component, e.ReportingController), e.Message})
			}
		}
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Last.Compare(b.Last) })
	return events, nil
}
