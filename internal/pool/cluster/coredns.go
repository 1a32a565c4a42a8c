package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/render"
)

// immovableAnnotation is on a pod of CoreDNS that the scheduler has put back beside the others. Its value
// is a digest of the other Nodes that were open to it, so that a new one is worth another try.
const immovableAnnotation = "berth.dev/not-spread"

// coreDNS is what the API has of kubeadm's add-on.
type coreDNS struct {
	deployment appsv1.Deployment
	// pods leaves out those that have ended or are being deleted.
	pods    []corev1.Pod
	budgets []policyv1.PodDisruptionBudget
}

func (m *Master) readCoreDNS(ctx context.Context) (*coreDNS, error) {
	var (
		dns     coreDNS
		pods    corev1.PodList
		budgets policyv1.PodDisruptionBudgetList
		reads   errgroup.Group
		system  = client.InNamespace(metav1.NamespaceSystem)
	)
	reads.Go(func() error { return m.getIfExists(ctx, metav1.NamespaceSystem, "coredns", &dns.deployment) })
	reads.Go(func() error { return m.client.List(ctx, &pods, system, client.MatchingLabels(render.CoreDNSLabels())) })
	reads.Go(func() error { return m.client.List(ctx, &budgets, system) })
	err := reads.Wait()
	dns.budgets = budgets.Items
	dns.pods = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		owner := metav1.GetControllerOf(&pod)
		return pod.DeletionTimestamp != nil || podutil.IsPodTerminal(&pod) || owner == nil || !strings.HasPrefix(owner.Name, "coredns-")
	})
	return &dns, err
}

func (d *coreDNS) facts(nodes []corev1.Node) facts.CoreDNS {
	open := d.otherOpenNodes(nodes)
	has := facts.CoreDNS{Absent: d.deployment.Name == "", Crowded: len(open) > 0}
	has.Immovable = has.Crowded && slices.ContainsFunc(d.pods, func(pod corev1.Pod) bool { return pod.Annotations[immovableAnnotation] == digestOf(open) })
	for _, budget := range d.budgets {
		if budget.Name == render.CoreDNSBudgetName {
			has.OwnBudget = true
		} else if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(d.deployment.Spec.Template.Labels)) {
			has.OtherBudget = true
		}
	}
	return has
}

func digestOf(names []string) string { return render.Digest(strings.Join(names, " "))[:16] }

// otherOpenNodes returns, if all replicas are on one ready Node, the other Nodes that could take one.
func (d *coreDNS) otherOpenNodes(nodes []corev1.Node) (open []string) {
	if len(d.pods) < 2 || slices.ContainsFunc(d.pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != d.pods[0].Spec.NodeName }) ||
		!isReadyAmong(nodes, d.pods[0].Spec.NodeName) {
		return nil
	}
	pod := &d.pods[0]
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule && !followsState(*t) }
	for _, node := range nodes {
		_, tainted := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, repels, false)
		selected, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&node) // a term that is not valid selects nothing
		if node.Name != pod.Spec.NodeName && notReady(&node) == nil && !node.Spec.Unschedulable && !tainted && selected {
			open = append(open, node.Name)
		}
	}
	return open
}

// followsState reports whether Kubernetes removes a taint by itself, some time after its Node is ready and uncordoned.
func followsState(taint corev1.Taint) bool {
	return taint.Key == corev1.TaintNodeUnschedulable || taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable
}

// awaitUntainted waits until the scheduler would use some Nodes that have just become ready, or been uncordoned.
func (m *Master) awaitUntainted(ctx context.Context, limit time.Duration, names []string) error {
	return Await(ctx, limit, func(ctx context.Context) error {
		var nodes corev1.NodeList
		if err := m.client.List(ctx, &nodes); err != nil {
			return err
		}
		for _, node := range nodes.Items {
			i := slices.IndexFunc(node.Spec.Taints, followsState)
			if i >= 0 && slices.Contains(names, node.Name) && notReady(&node) == nil && !node.Spec.Unschedulable {
				return fmt.Errorf("the controller manager has not removed the taint %s from Node %s", node.Spec.Taints[i].Key, node.Name)
			}
		}
		return nil
	})
}

func isReadyAmong(nodes []corev1.Node, name string) bool {
	return slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Name == name && notReady(&node) == nil })
}

func unschedulable(pod corev1.Pod) bool {
	_, scheduled := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	return scheduled != nil && scheduled.Reason == corev1.PodReasonUnschedulable
}

// unsettled returns why CoreDNS is still changing, or has no replica that answers. A replica for which
// there is no room, or whose Node is down, is not waited for.
func (d *coreDNS) unsettled(nodes []corev1.Node) error {
	replicas := int(ptr.Deref(d.deployment.Spec.Replicas, 0))
	if replicas == 0 {
		return nil
	}
	for _, pod := range d.pods {
		if !podutil.IsPodReady(&pod) && isReadyAmong(nodes, pod.Spec.NodeName) {
			return fmt.Errorf("CoreDNS is not ready on %s: %w", pod.Spec.NodeName, cmp.Or(failing(&pod), fmt.Errorf("see kubectl logs -n %s %s", pod.Namespace, pod.Name)))
		}
	}
	const advice = "; see kubectl describe pods -n kube-system -l k8s-app=kube-dns"
	switch awaitsScheduler := func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && !unschedulable(pod) }; {
	case d.deployment.Status.ObservedGeneration < d.deployment.Generation || len(d.pods) != replicas || slices.ContainsFunc(d.pods, awaitsScheduler):
		return errors.New("CoreDNS is still being rolled out" + advice)
	case !slices.ContainsFunc(d.pods, func(pod corev1.Pod) bool { return podutil.IsPodReady(&pod) }):
		return errors.New("CoreDNS has no replica on a ready Node" + advice)
	}
	return nil
}

func (m *Master) awaitCoreDNS(ctx context.Context, limit time.Duration) (dns *coreDNS, nodes corev1.NodeList, _ error) {
	err := Await(ctx, limit, func(ctx context.Context) (err error) {
		if dns, err = m.readCoreDNS(ctx); err != nil {
			return err
		}
		if err := m.client.List(ctx, &nodes); err != nil {
			return err
		}
		return dns.unsettled(nodes.Items)
	})
	return dns, nodes, err
}

// AwaitCoreDNS waits until all replicas that can run are ready.
func (m *Master) AwaitCoreDNS(ctx context.Context, limit time.Duration) error {
	_, _, err := m.awaitCoreDNS(ctx, limit)
	return err
}

// SpreadCoreDNS deletes one replica if all are ready on one Node, and waits for the next. kubeadm's
// Deployment prefers a Node without one, but nothing moves a pod that started when there was no such Node.
func (m *Master) SpreadCoreDNS(ctx context.Context, limit time.Duration) error {
	// The scheduler may hear of a Node a moment later than Berth, so there is a second try.
	for triesLeft := 2; ; triesLeft-- {
		dns, nodes, err := m.awaitCoreDNS(ctx, limit)
		if err != nil {
			return err
		}
		open := dns.otherOpenNodes(nodes.Items)
		if len(open) == 0 {
			return nil
		}
		if err := m.awaitUntainted(ctx, limit, open); err != nil {
			return err
		}
		pod := &dns.pods[0]
		if triesLeft == 0 {
			patch := client.MergeFrom(pod.DeepCopy())
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, immovableAnnotation, digestOf(open))
			return m.client.Patch(ctx, pod, patch, fieldOwner)
		}
		if err := Await(ctx, limit, func(ctx context.Context) error { return m.deleteInOrder(ctx, pod) }); err != nil {
			return err
		}
	}
}

// RemoveCoreDNSBudget deletes Berth's own, and no other.
func (m *Master) RemoveCoreDNSBudget(ctx context.Context) error {
	return m.deleteInOrder(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: render.CoreDNSBudgetName}})
}

// UnblockCoreDNS keeps Berth's own budget from failing the drain of a Node, until stop is called. It deletes
// the replicas there once another has been waited for long enough: for the given time, or for a few seconds
// if the scheduler finds no Node for it. A user's budget is respected.
func (m *Master) UnblockCoreDNS(ctx context.Context, name string, patience time.Duration) (stop func()) {
	const schedulerPatience = 10 * time.Second
	ctx, cancel := context.WithCancel(ctx)
	began := time.Now()
	var watcher sync.WaitGroup
	watcher.Go(func() {
		// What fails is tried again, and the drain says what is left at its end.
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			dns, err := m.readCoreDNS(ctx)
			if has := dns.facts(nil); err != nil || !has.OwnBudget || has.OtherBudget {
				return
			}
			if waited := time.Since(began); waited > patience || waited > schedulerPatience && slices.ContainsFunc(dns.pods, unschedulable) {
				for _, pod := range dns.pods {
					if pod.Spec.NodeName == name {
						_ = m.client.Delete(ctx, &pod)
					}
				}
			}
		}, 2*time.Second)
	})
	return func() { cancel(); watcher.Wait() }
}
