package inspect

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
)

// A Group is waiting pods that are shown as one: a gang, those of one owner that wait for the same reason, or a single pod.
type Group struct {
	Pods int `json:"pods"`
	// First is the first of them in the queue. Its workload has no kind and name if the members of a gang differ in those.
	First Pod `json:"first"`
}

// Groups returns the groups in a queue, each at the place of its first pod.
func Groups(queue []Pod) (groups []Group) {
	type groupKey struct {
		namespace, gang, kind, name, message string
		reason                               ledger.Kind
		priority                             int32
	}
	indexes := map[groupKey]int{}
	for _, pod := range queue {
		w := pod.Workload
		if w == nil || pod.VM != "" && w.Gang == "" {
			groups = append(groups, Group{1, pod})
			continue
		}
		key := groupKey{namespace: pod.Namespace, gang: w.Gang, reason: pod.Reason, message: pod.Message}
		if w.Gang == "" {
			key.kind, key.name, key.priority = w.Kind, w.Name, pod.Priority
		}
		i, known := indexes[key]
		if !known {
			indexes[key], groups = len(groups), append(groups, Group{1, pod})
			continue
		}
		group := &groups[i]
		group.Pods++
		if first := group.First.Workload; first.Name != "" && (first.Kind != w.Kind || first.Name != w.Name) {
			group.First.Workload = &berth.Workload{Gang: first.Gang, GangName: first.GangName}
		}
	}
	return groups
}

// QueueMatching is Queue for the pods that match a label selector. They keep their positions in the whole queue.
func (c *Cluster) QueueMatching(ctx context.Context, namespace, selector string) (List[Pod], error) {
	queue, err := c.Queue(ctx, namespace)
	if err != nil || selector == "" {
		return queue, err
	}
	matching, err := c.metadata.Resource(podsResource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector, FieldSelector: "spec.nodeName="})
	if err != nil {
		return queue, err
	}
	names := sets.New[types.NamespacedName]()
	for _, pod := range matching.Items {
		names.Insert(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	}
	queue.Items = slices.DeleteFunc(queue.Items, func(pod Pod) bool { return !names.Has(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}) })
	return queue, nil
}

var podsResource = corev1.SchemeGroupVersion.WithResource("pods")

// workloadOf returns as much of a pod's workload as the pod itself shows, or nil. Only the leader knows its gang.
func workloadOf(pod *corev1.Pod) *berth.Workload {
	if service := replica.OwnerOf(pod, nil); replica.KindOf(service) == replica.Deployment {
		_, name, _ := strings.Cut(service, "/")
		return &berth.Workload{Kind: "Deployment", Name: name}
	}
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		return &berth.Workload{Kind: controller.Kind, Name: controller.Name}
	}
	return nil
}
