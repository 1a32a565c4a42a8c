package inspect

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// lastReportedQueue is Queue for when the leader cannot be asked, because of the given error. The order is the one in
// each queue's status, and the reasons are those of the pods' events.
func (c *Cluster) lastReportedQueue(ctx context.Context, namespace string, cause error) (List[Pod], error) {
	list := List[Pod]{Items: []Pod{}, Warning: whyNoAnswer(cause) + outOfDate}
	statuses, err := c.aaq.AAQJobQueueConfigs(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		// Without the right to read it, the order is by priority and age.
		if err := c.orNotInstalled(ctx, err); !apierrors.IsForbidden(err) {
			return list, err
		}
	}
	unscheduled, err := c.kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return list, err
	}
	events, err := c.events(ctx, namespace)
	if err != nil {
		return list, err
	}

	var withOtherGates []Pod
	for i := range unscheduled.Items {
		stored := &unscheduled.Items[i]
		switch {
		case !charge.HasGate(stored.Spec.SchedulingGates) || charge.Ended(stored):
		case len(stored.Spec.SchedulingGates) > 1:
			withOtherGates = append(withOtherGates, outsideQueue(stored))
		default:
			list.Items = append(list.Items, lastReported(stored, events[stored.UID]))
		}
	}
	sortAsReported(list.Items, statuses.Items)
	list.Items = append(list.Items, withOtherGates...)
	return list, nil
}

func lastReported(stored *corev1.Pod, event *corev1.Event) Pod {
	if event == nil {
		return newPod(stored, Undecided, "no event from Berth says why it waits")
	}
	return newPod(stored, cmp.Or(ledger.Kind(event.Annotations[explain.ReasonAnnotation]), Undecided), event.Message)
}

// sortAsReported sorts and numbers the waiting pods by priority and age, and then puts those that a status lists into
// the order of that list.
func sortAsReported(pods []Pod, statuses []aaq.AAQJobQueueConfig) {
	slices.SortStableFunc(pods, func(a, b Pod) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created.Time))
	})
	indexes := map[types.NamespacedName]int{}
	for i, pod := range pods {
		indexes[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = i
	}
	for _, queue := range statuses {
		var (
			listed []Pod
			places []int
		)
		for _, name := range queue.Status.PodsInJobQueue {
			if i, waits := indexes[types.NamespacedName{Namespace: queue.Namespace, Name: name}]; waits {
				listed, places = append(listed, pods[i]), append(places, i)
			}
		}
		slices.Sort(places)
		for i, place := range places {
			pods[place] = listed[i]
		}
	}
	for i := range pods {
		pods[i].Position = i + 1
	}
}

// events returns the event that says why each pod waits, or none if the caller may not list events.
func (c *Cluster) events(ctx context.Context, namespace string) (map[types.UID]*corev1.Event, error) {
	events := map[types.UID]*corev1.Event{}
	list, err := c.kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "source=" + explain.EventSource})
	if apierrors.IsForbidden(err) {
		return events, nil
	} else if err != nil {
		return nil, err
	}
	for i, event := range list.Items {
		if explain.SaysWhyWaiting(event.Reason) {
			events[event.InvolvedObject.UID] = &list.Items[i]
		}
	}
	return events, nil
}
