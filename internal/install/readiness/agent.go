package readiness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	nodeutil "k8s.io/kubernetes/pkg/util/node"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/install"
	"github.com/berth-dev/berth/internal/install/lookup"
)

// An AgentStatus is how the agent fares on the nodes that are to run it. The DaemonSet's own status is no guide,
// since it counts the nodes that are down.
type AgentStatus struct {
	// Ready counts the nodes with an available pod of the latest template, and Down those that are not Ready.
	Ready, Down int
	// lagging has the other nodes.
	lagging []unreadyNode
}

// An unreadyNode is a Ready node without an available pod of the latest template.
type unreadyNode struct {
	node string
	// pod is nil if the node has none.
	pod *corev1.Pod
	// outdated is true of a pod that is yet to be replaced.
	outdated bool
}

// A RolloutInProgress says that the agent is not ready on some node, and that no cause is known.
type RolloutInProgress struct{ error }

// AgentStatusOf looks at each node that is to run the agent.
func AgentStatusOf(ctx context.Context, c client.Client, agent *appsv1.DaemonSet) (status AgentStatus, err error) {
	var (
		nodes     corev1.NodeList
		revisions appsv1.ControllerRevisionList
	)
	pods, err := lookup.RunningPods(ctx, c, agent.Namespace, install.AgentLabels)
	err = errors.Join(err, c.List(ctx, &nodes),
		c.List(ctx, &revisions, client.InNamespace(agent.Namespace), client.MatchingLabels(install.AgentLabels)))
	if err != nil {
		return status, err
	}
	var latest appsv1.ControllerRevision
	for _, revision := range revisions.Items {
		if metav1.IsControlledBy(&revision, agent) && revision.Revision > latest.Revision {
			latest = revision
		}
	}
	byNode := map[string]*corev1.Pod{}
	for _, pod := range pods {
		if node, err := daemonutil.GetTargetNodeName(&pod); err == nil && (byNode[node] == nil || pod.DeletionTimestamp == nil) {
			byNode[node] = &pod
		}
	}
	placement := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: agent.Spec.Template.Spec})
	for _, node := range nodes.Items {
		if wanted, err := placement.Match(&node); err != nil {
			return status, err
		} else if !wanted {
			continue
		}
		const hash = appsv1.DefaultDaemonSetUniqueLabelKey
		pod := byNode[node.Name]
		outdated := pod != nil && (agent.Status.ObservedGeneration < agent.Generation ||
			pod.DeletionTimestamp != nil || pod.Labels[hash] != latest.Labels[hash])
		switch {
		case !nodeutil.IsNodeReady(&node):
			status.Down++
		case pod != nil && !outdated && podutil.IsPodAvailable(pod, agent.Spec.MinReadySeconds, metav1.Now()):
			status.Ready++
		default:
			status.lagging = append(status.lagging, unreadyNode{node.Name, pod, outdated})
		}
	}
	return status, nil
}

// AgentProblem returns what keeps the agent from being ready on all nodes. That is a RolloutInProgress unless a cause is known.
func AgentProblem(ctx context.Context, c client.Client, agent *appsv1.DaemonSet, status AgentStatus) error {
	if len(status.lagging) == 0 {
		return nil
	}
	progress := fmt.Sprintf("the agent is up to date and ready on %d of %d nodes", status.Ready, status.Ready+len(status.lagging))
	if status.Down > 0 {
		progress += fmt.Sprintf(", not counting %d that are down", status.Down)
	}
	// Each node may take a request, and a cause that many have shows in the first few.
	const most = 5
	suspects := slices.DeleteFunc(slices.Clone(status.lagging), func(l unreadyNode) bool { return l.outdated })
	for _, l := range suspects[:min(most, len(suspects))] {
		if cause, err := startFailure(ctx, c, agent, l.pod); err != nil {
			return err
		} else if cause != "" {
			return fmt.Errorf("%s; on %s, %s", progress, l.node, cause)
		}
	}
	return RolloutInProgress{fmt.Errorf("%s; not yet on %s", progress, append(suspects, status.lagging...)[0].node)}
}

// startFailure returns why a pod does not start, or why there is none. It may not be known.
func startFailure(ctx context.Context, c client.Client, agent *appsv1.DaemonSet, pod *corev1.Pod) (string, error) {
	if pod == nil {
		return lastEvent(ctx, c, agent, "FailedCreate", "there is no pod: %s")
	}
	if trouble := podTrouble([]corev1.Pod{*pod}); trouble != "" || pod.Status.Phase != corev1.PodPending {
		return trouble, nil
	}
	// A pod's status does not tell of a folder that is missing.
	return lastEvent(ctx, c, pod, "FailedMount",
		"pod "+pod.Name+" waits: %s; if the kubelet has another --root-dir, give it as --agent-kubelet-dir")
}

// Agents returns what keeps the agent from being ready on every Ready node.
func Agents(ctx context.Context, c client.Client) error {
	agent, err := lookup.Agent(ctx, c)
	if err != nil || agent == nil {
		return cmp.Or(err, errors.New("there is no "+install.AgentDaemonSet.String()))
	}
	status, err := AgentStatusOf(ctx, c, agent)
	if err != nil {
		return err
	}
	return AgentProblem(ctx, c, agent, status)
}
