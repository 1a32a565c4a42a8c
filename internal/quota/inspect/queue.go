package inspect

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// allNamespacesHome is the namespace in which a review of all namespaces is created. Every cluster has it.
const allNamespacesHome = metav1.NamespaceDefault

// Queue returns the waiting pods in release order, then those that other gates still hold. If Berth's leader does not
// answer, the list has what status and events last said, and a warning.
func (c *Cluster) Queue(ctx context.Context, namespace string) (List[Pod], error) {
	return c.queue(ctx, namespace, "")
}

// queue is Queue. Given the name of a pod, it may leave the others out.
func (c *Cluster) queue(ctx context.Context, namespace, podName string) (List[Pod], error) {
	list := List[Pod]{Items: []Pod{}}
	spec := berth.QueueReviewSpec{AllNamespaces: namespace == metav1.NamespaceAll, PodName: podName}
	for more := true; more; more = spec.Continue != "" {
		status, err := c.review(ctx, cmp.Or(namespace, allNamespacesHome), spec)
		if err != nil {
			return c.lastReportedQueue(ctx, namespace, err)
		}
		list.Items, spec.Continue = append(list.Items, podsOf(status)...), status.Continue
	}
	last := func(pod Pod) int { return cmp.Or(pod.Position, math.MaxInt) }
	slices.SortStableFunc(list.Items, func(a, b Pod) int { return cmp.Compare(last(a), last(b)) })
	// The queue may have moved between two pages, which leaves gaps and numbers that occur twice.
	for i := range list.Items {
		if podName == "" && list.Items[i].Position > 0 {
			list.Items[i].Position = i + 1
		}
	}
	return list, nil
}

// errUnanswered is the error of a review that came back as it was sent, because no webhook is configured for it.
var errUnanswered = errors.New("no leader has set up its webhook yet")

// review asks Berth's leader.
func (c *Cluster) review(ctx context.Context, namespace string, spec berth.QueueReviewSpec) (berth.QueueReviewStatus, error) {
	// The leader replaces the whole status, so this mark tells an empty answer from none.
	const mark = "unanswered"
	question := &berth.QueueReview{ObjectMeta: metav1.ObjectMeta{Name: "queue"}, Spec: spec, Status: berth.QueueReviewStatus{Continue: mark}}
	var answer berth.QueueReview
	err := c.berth.RESTClient().Post().Namespace(namespace).Resource(berth.QueueReviews).Param("dryRun", metav1.DryRunAll).
		Body(question).Do(ctx).Into(&answer)
	if err == nil && answer.Status.Continue == mark {
		err = errUnanswered
	}
	return answer.Status, err
}

// leaderIsDown reports whether the error of a review is from calling its webhook.
func leaderIsDown(err error) bool {
	return apierrors.IsInternalError(err) || errors.Is(err, errUnanswered)
}

// Outage returns a warning for those who read status if the leader is down, and nothing if it is up or cannot be asked.
func (c *Cluster) Outage(ctx context.Context, namespace string) string {
	// No question costs the leader less than one about a pod that asks for nothing.
	_, err := c.review(ctx, cmp.Or(namespace, allNamespacesHome), berth.QueueReviewSpec{NewPod: &berth.NewPod{}})
	if !leaderIsDown(err) {
		return ""
	}
	return whyNoAnswer(err) + outOfDate
}

// outOfDate follows whyNoAnswer.
const outOfDate = " This is what it last reported, which may be out of date."

// whyNoAnswer says in a sentence why a review has failed.
func whyNoAnswer(err error) string {
	switch {
	case apierrors.IsNotFound(err):
		return "This cluster has no QueueReviews: Berth is not installed, or is older than this program."
	case apierrors.IsForbidden(err):
		return "Berth's leader may not be asked: " + err.Error() + "."
	case leaderIsDown(err):
		// The API server's own words would name the webhook's secret path.
		return "Berth's leader does not answer, so it may not be releasing pods; an administrator can find out with: berth check."
	default:
		return "Berth's leader does not answer: " + err.Error() + "."
	}
}

func podsOf(status berth.QueueReviewStatus) []Pod {
	verdicts := make([]Pod, len(status.Reasons))
	for i, reason := range status.Reasons {
		verdicts[i].setReason(reason)
	}
	pods := make([]Pod, 0, len(status.Pods))
	for _, waiting := range status.Pods {
		var pod Pod
		if i := int(waiting.ReasonIndex); i >= 0 && i < len(verdicts) {
			pod = verdicts[i]
		}
		pod.Namespace, pod.Name, pod.VM, pod.Migration = waiting.Namespace, waiting.Name, waiting.VirtualMachine, waiting.Migration
		pod.Priority, pod.Created, pod.Position = waiting.Priority, waiting.Created, int(waiting.Position)
		if i := waiting.WorkloadIndex; i != nil && *i >= 0 && int(*i) < len(status.Workloads) {
			pod.Workload = &status.Workloads[*i]
		}
		pod.Outlook, pod.Preemption = status.Outlook, status.Preemption // only the answer about one pod has these
		pods = append(pods, pod)
	}
	return pods
}

func (p *Pod) setReason(reason berth.WaitReason) {
	p.Reason, p.Message, p.GangPods, p.Asks = ledger.Kind(reason.Reason), reason.Message, int(reason.GangPods), nil
	p.Guarantee, p.Blocked = reason.Guarantee, ledger.Blocked(reason.Blocked)
	for _, limit := range reason.Limits {
		used, hard := charge.Amount(limit.Used), charge.Amount(limit.Hard)
		p.Asks = append(p.Asks, Ask{
			Quota: limit.Quota, Cluster: limit.Cluster, Usage: newUsage(ledger.Key(limit.Resource), used, hard),
			Ask: limit.Requested, Fits: !charge.Amount(limit.Requested).Exceeds(hard.Minus(used)),
		})
	}
}
