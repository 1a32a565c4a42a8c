package inspect

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/specs"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// Queue returns the waiting pods in release order, then those that other gates still hold.
//
// The reasons come from a ledger of its own, filled from the pods and the quotas' status, so their
// figures are as fresh as that status. What only the controller can know comes from its events.
func (c *Cluster) Queue(ctx context.Context, namespace string) (List[Pod], error) {
	list := List[Pod]{Items: []Pod{}}
	q, err := c.readQueue(ctx, namespace)
	if err != nil {
		return list, err
	}
	for i, waiter := range replay(q.quotas, q.waiting) {
		pod := queued(q.pods[waiter.Place.UID], waiter.Reason, q.events[waiter.Place.UID])
		pod.Position = i + 1
		if dated := q.quotas.dated(pod.Namespace); dated != "" {
			pod.Message += " (" + dated + ")"
		}
		list.Items = append(list.Items, pod)
	}
	list.Items = append(list.Items, q.held...)
	return list, nil
}

// A queue is what the reasons of waiting pods are worked out from.
type queue struct {
	quotas  quotaObjects
	waiting map[ledger.ID]ledger.Object
	// pods and events are by the UID of a waiting pod.
	pods   map[string]*corev1.Pod
	events map[string]corev1.Event
	// held has the pods that other gates still hold.
	held []Pod
}

func (c *Cluster) readQueue(ctx context.Context, namespace string) (q queue, err error) {
	if q.quotas, err = c.listQuotas(ctx, namespace); err != nil {
		return q, err
	}
	unscheduled, err := c.kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return q, err
	}
	orders, err := c.aaq.AAQJobQueueConfigs(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return q, err
	}

	q.waiting, q.pods = map[ledger.ID]ledger.Object{}, map[string]*corev1.Pod{}
	for i := range unscheduled.Items {
		pod := &unscheduled.Items[i]
		if object := charge.Pod(pod); object.Waiting {
			q.waiting[object.ID], q.pods[object.Version.UID] = object, pod
		} else if charge.HasGate(pod.Spec.SchedulingGates) && !charge.Ended(pod) {
			q.held = append(q.held, outsideQueue(pod))
		}
	}
	for _, order := range orders.Items {
		restoreArrivals(q.waiting, order)
	}
	if len(q.waiting) > 0 {
		if q.events, err = c.events(ctx, namespace); err != nil {
			return q, err
		}
	}
	for id, object := range q.waiting {
		q.waiting[id] = repriced(object, q.pods[object.Version.UID], q.events[object.Version.UID])
	}
	return q, nil
}

// repriced gives a pod the price that its event tells of, if the ordinary one does not apply.
func repriced(object ledger.Object, pod *corev1.Pod, event corev1.Event) ledger.Object {
	var ask explain.Ask
	switch {
	case event.Reason == explain.EventUnpriced:
		object.Cost = ledger.Cost{}
	case json.Unmarshal([]byte(event.Annotations[explain.AskAnnotation]), &ask) == nil:
		object.Cost.Price, object.Cost.Unstated, object.Urgent = ledger.Price(ask.Price), ask.Unstated, ask.Urgent
	case vm.LauncherOf(pod) != nil:
		object.Cost = ledger.Cost{}
	}
	return object
}

// restoreArrivals hands the listed pods' revisions out again in the order of the list. Pods of one
// second go by the first revision that the controller saw, and a pod may have changed since.
func restoreArrivals(waiting map[ledger.ID]ledger.Object, queue aaq.AAQJobQueueConfig) {
	var (
		listed    []ledger.Object
		revisions []uint64
	)
	for _, name := range queue.Status.PodsInJobQueue {
		if object, found := waiting[ledger.ID{Resource: charge.Pods, Namespace: queue.Namespace, Name: name}]; found {
			listed, revisions = append(listed, object), append(revisions, object.Version.Revision)
		}
	}
	slices.Sort(revisions)
	for i, object := range listed {
		object.Version.Revision = revisions[i]
		waiting[object.ID] = object
	}
}

func replay(quotas quotaObjects, waiting map[ledger.ID]ledger.Object) (waiters []ledger.Waiter) {
	l := ledger.New()
	// A cluster quota comes up once for each of its views, and goes into the ledger once.
	latest := map[ledger.QuotaID]ledger.Quota{}
	set := func(quota ledger.Quota, used corev1.ResourceList) {
		quota.Outside = charge.Amounts(used)
		latest[quota.ID] = quota
	}
	for _, q := range quotas.own {
		set(specs.NamespaceQuota(&q), q.Status.Used)
	}
	memberOf := map[string][]string{}
	for _, view := range quotas.views {
		memberOf[view.Namespace] = append(memberOf[view.Namespace], view.Name)
		set(specs.ClusterQuota(&view, view.Spec), view.Status.Total.Used)
	}
	// Views may lag behind the cluster quota itself.
	for _, q := range quotas.cluster {
		set(specs.ClusterQuota(&q, q.Spec), q.Status.Total.Used)
	}
	for _, quota := range latest {
		l.SetQuota(quota)
	}
	namespaces := map[string]bool{}
	for id, object := range waiting {
		namespaces[id.Namespace] = true
		l.SetNamespace(id.Namespace, true, memberOf[id.Namespace])
		l.Observe(object)
	}
	for namespace := range namespaces {
		waiters = append(waiters, l.Waiters(namespace)...)
	}
	ledger.Sort(waiters)
	return waiters
}

// events returns Berth's event for each pod, by the pod's UID.
func (c *Cluster) events(ctx context.Context, namespace string) (map[string]corev1.Event, error) {
	list, err := c.kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "source=" + explain.EventSource})
	if apierrors.IsForbidden(err) {
		return map[string]corev1.Event{}, nil // ordinary pods can be explained without them
	}
	if err != nil {
		return nil, err
	}
	events := map[string]corev1.Event{}
	for _, event := range list.Items {
		events[string(event.InvolvedObject.UID)] = event
	}
	return events, nil
}

func queued(stored *corev1.Pod, reason *ledger.Reason, event corev1.Event) Pod {
	pod := newPod(stored, reason.Kind, explain.Brief(reason))
	pod.unheard = event.Name == ""
	switch {
	case reason.Kind == ledger.NoRoom:
		pod.Message += explain.UnseenUseIn(event.Message) // a quota's status does not tell such room from the rest
	case reason.Kind != ledger.Unjudged:
	case event.Reason == explain.EventRefused:
		pod.Reason, pod.Message = ledger.Refused, event.Message
	case event.Reason == explain.EventUnpriced:
		pod.Reason, pod.Message = ledger.Unpriced, event.Message
	case strings.HasPrefix(event.Message, explain.BehindPrefix):
		// The earlier pod is in a namespace that was not asked about.
		pod.Reason, pod.Message = ledger.Behind, event.Message
	case pod.unheard && (pod.VM != "" || len(stored.Spec.ResourceClaims) > 0):
		pod.Message = "Berth's controller has not reported on it yet"
	}
	for _, f := range reason.Limits {
		pod.Asks = append(pod.Asks, Ask{
			Quota: f.Quota.Name, Cluster: f.Quota.IsCluster(), Usage: newUsage(f.Key, f.Used, f.Hard),
			Ask: charge.Quantity(f.Key, f.Ask), Fits: !f.Ask.Exceeds(f.Free()),
		})
	}
	return pod
}
