package inspect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// An Owner says how far the pods of a Job, a Deployment or any other owner have come.
type Owner struct {
	Namespace string    `json:"namespace"`
	Kind      string    `json:"kind"`
	Name      string    `json:"name"`
	Pods      PodCounts `json:"pods"`
	// Message says why it makes no pods, or no more of them, if that is known.
	Message string `json:"message,omitempty"`
	// Waiting has its gated pods in the order of release. Only the first group has an outlook.
	Waiting []Group `json:"waiting,omitempty"`
	// Pending explains one of the pods that are past quota and do not run yet.
	Pending *Pod `json:"pending,omitempty"`
	// Preemption is that of its oldest pod that holds room, under a cluster quota with guarantees in it.
	Preemption *berth.Preemption `json:"preemption,omitempty"`
	// Warnings says that the answer is not the leader's, or that the caller's rights may hide some of its pods.
	Warnings []string `json:"warnings,omitempty"`
}

// PodCounts counts each of an owner's pods once.
type PodCounts struct {
	// Waiting have a scheduling gate. Pending have none, and do not run yet.
	Waiting     int `json:"waiting"`
	Pending     int `json:"pending"`
	Running     int `json:"running"`
	Terminating int `json:"terminating"`
	Succeeded   int `json:"succeeded"`
	Failed      int `json:"failed"`
}

// Early is Pod.Early for an owner, whose controller may also be yet to make its pods.
func (o Owner) Early() bool {
	return o.Pods == PodCounts{} && o.Message == "" || slices.ContainsFunc(o.Waiting, func(g Group) bool { return g.First.Early() })
}

// WhyOwner explains all the pods below an object of a kind that ResolveKind has returned.
func (c *Cluster) WhyOwner(ctx context.Context, namespace string, kind *meta.RESTMapping, name string) (Owner, error) {
	owner := Owner{Namespace: namespace, Kind: kind.GroupVersionKind.Kind, Name: name}
	object, err := c.dynamic.Resource(kind.Resource).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return owner, fmt.Errorf("in namespace %s: %w", namespace, err)
	}
	tree := c.newOwnership(namespace, kind.GroupVersionKind.GroupKind(), object.GetUID())
	pods, err := tree.pods(ctx)
	if err != nil {
		return owner, err
	}
	if len(pods) == 0 && len(tree.unreadable) > 0 {
		owner.Warnings = append(owner.Warnings, "You may not list "+strings.Join(tree.unreadable, " or ")+", so any pods that it has through those are not shown.")
	}

	gated, pending := owner.Pods.count(pods)
	if len(gated) > 0 {
		if err := c.explainWaiting(ctx, &owner, gated); err != nil {
			return owner, err
		}
	}
	if pending != nil {
		owner.Pending = new(outsideQueue(pending))
		if err := c.addDevices(ctx, owner.Pending, pending); err != nil {
			return owner, err
		}
	}
	if holders := slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !holdsRoom(pod) }); len(holders) > 0 && len(owner.Warnings) == 0 {
		owner.Preemption = c.preemption(ctx, slices.MinFunc(holders, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
	}
	owner.Message = whyStopped(object)
	incomplete := slices.ContainsFunc(owner.Waiting, func(g Group) bool { return g.First.Reason == ledger.Incomplete })
	if owner.Message == "" && (incomplete || owner.Pods.Waiting+owner.Pods.Pending+owner.Pods.Running == 0) {
		owner.Message, err = tree.lastRefusal(ctx)
	}
	return owner, err
}

func (o *ownership) pods(ctx context.Context) (pods []*corev1.Pod, _ error) {
	all, err := o.kube.CoreV1().Pods(o.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for i, pod := range all.Items {
		below, err := o.leadsToTop(ctx, pod.OwnerReferences...)
		if err != nil {
			return nil, err
		}
		if below {
			pods = append(pods, &all.Items[i])
		}
	}
	return pods, nil
}

// count returns the pods that have a gate, and the pending one that is furthest from running.
func (n *PodCounts) count(pods []*corev1.Pod) (gated []*corev1.Pod, pending *corev1.Pod) {
	for _, pod := range pods {
		switch {
		case pod.Status.Phase == corev1.PodSucceeded:
			n.Succeeded++
		case charge.Finished(pod):
			n.Failed++
		case pod.DeletionTimestamp != nil:
			n.Terminating++
		case len(pod.Spec.SchedulingGates) > 0:
			n.Waiting++
			gated = append(gated, pod)
		case pod.Status.Phase == corev1.PodRunning:
			n.Running++
		default:
			n.Pending++
			if pending == nil || pending.Spec.NodeName != "" && pod.Spec.NodeName == "" {
				pending = pod
			}
		}
	}
	return gated, pending
}

func (c *Cluster) explainWaiting(ctx context.Context, owner *Owner, gated []*corev1.Pod) error {
	queue, err := c.Queue(ctx, owner.Namespace)
	if err != nil && !errors.Is(err, errNotInstalled) {
		return err
	}
	if err == nil && queue.Warning != "" {
		owner.Warnings = append(owner.Warnings, queue.Warning)
	}
	unlisted := map[string]bool{}
	for _, pod := range gated {
		unlisted[pod.Name] = true
	}
	var waiting []Pod
	for _, pod := range queue.Items {
		if unlisted[pod.Name] {
			waiting, unlisted[pod.Name] = append(waiting, pod), false
		}
	}
	for _, pod := range gated {
		if unlisted[pod.Name] {
			waiting = append(waiting, outsideQueue(pod))
		}
	}
	owner.Waiting = Groups(waiting)

	// A pod that is being released would hide the reason of those behind it.
	slices.SortStableFunc(owner.Waiting, func(a, b Group) int { return rankForWhy(a) - rankForWhy(b) })
	first := &owner.Waiting[0].First
	if queue.Warning != "" || first.Position == 0 {
		return nil
	}
	alone, err := c.queue(ctx, owner.Namespace, first.Name)
	if len(alone.Items) == 1 && alone.Items[0].Reason == first.Reason {
		first.Outlook, first.Preemption = alone.Items[0].Outlook, alone.Items[0].Preemption
	}
	if err != nil || len(first.shortDeviceKeys()) == 0 {
		return err
	}
	return c.addDevices(ctx, first, gated[slices.IndexFunc(gated, func(pod *corev1.Pod) bool { return pod.Name == first.Name })])
}

func rankForWhy(g Group) int {
	if g.First.Reason == ledger.Unjudged || g.First.Position == 0 {
		return 1
	}
	return 0
}
