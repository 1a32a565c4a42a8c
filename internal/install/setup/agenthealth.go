package setup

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
)

// A fleet is how the agent fares on the nodes that are to run it. The DaemonSet's own status is no guide,
// since it counts the nodes that are down.
type fleet struct {
	// ready counts the nodes with an available pod of the latest template, and down those that are not Ready.
	ready, down int
	// lagging has the other nodes.
	lagging []laggard
}

// A laggard is a Ready node without an available pod of the latest template.
type laggard struct {
	node string
	// pod is nil if the node has none.
	pod *corev1.Pod
	// outdated is true of a pod that is yet to be replaced.
	outdated bool
}

func (c *Cluster) fleetOf(ctx context.Context, agent *appsv1.DaemonSet) (f fleet, err error) {
	var (
		nodes     corev1.NodeList
		revisions appsv1.ControllerRevisionList
	)
	pods, err := c.running(ctx, agent.Namespace, install.AgentLabels)
	if err := errors.Join(err, c.client.List(ctx, &nodes), c.client.List(ctx, &revisions, client.InNamespace(agent.Namespace), client.MatchingLabels(install.AgentLabels))); err != nil {
		return f, err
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
			return f, err
		} else if !wanted {
			continue
		}
		const hash = appsv1.DefaultDaemonSetUniqueLabelKey
		pod := byNode[node.Name]
		outdated := pod != nil && (agent.Status.ObservedGeneration < agent.Generation || pod.DeletionTimestamp != nil || pod.Labels[hash] != latest.Labels[hash])
		switch {
		case !nodeutil.IsNodeReady(&node):
			f.down++
		case pod != nil && !outdated && podutil.IsPodAvailable(pod, agent.Spec.MinReadySeconds, metav1.Now()):
			f.ready++
		default:
			f.lagging = append(f.lagging, laggard{node.Name, pod, outdated})
		}
	}
	return f, nil
}

// lag returns what keeps a fleet from being ready. That is a warning unless a cause is known.
func (c *Cluster) lag(ctx context.Context, agent *appsv1.DaemonSet, f fleet) error {
	if len(f.lagging) == 0 {
		return nil
	}
	progress := fmt.Sprintf("the agent is up to date and ready on %d of %d nodes", f.ready, f.ready+len(f.lagging))
	if f.down > 0 {
		progress += fmt.Sprintf(", not counting %d that are down", f.down)
	}
	// Each may take a request, and a few show a cause that many share.
	const most = 5
	suspects := slices.DeleteFunc(slices.Clone(f.lagging), func(l laggard) bool { return l.outdated })
	for _, l := range suspects[:min(most, len(suspects))] {
		if cause, err := c.causeOf(ctx, agent, l.pod); err != nil {
			return err
		} else if cause != "" {
			return fmt.Errorf("%s; on %s, %s", progress, l.node, cause)
		}
	}
	return warning{fmt.Errorf("%s; not yet on %s", progress, append(suspects, f.lagging...)[0].node)}
}

// causeOf returns why a pod does not start, or why there is none. It may not be known.
func (c *Cluster) causeOf(ctx context.Context, agent *appsv1.DaemonSet, pod *corev1.Pod) (string, error) {
	if pod == nil {
		return c.lastEvent(ctx, agent, "FailedCreate", "there is no pod: %s")
	}
	if trouble := podTrouble([]corev1.Pod{*pod}); trouble != "" || pod.Status.Phase != corev1.PodPending {
		return trouble, nil
	}
	// A pod's status does not tell of a folder that is missing.
	return c.lastEvent(ctx, pod, "FailedMount", "pod "+pod.Name+" waits: %s; if the kubelet has another --root-dir, give it as --agent-kubelet-dir")
}

// lastEvent formats the message of an object's last event with a reason, if it has one.
func (c *Cluster) lastEvent(ctx context.Context, object client.Object, reason, format string) (string, error) {
	var events corev1.EventList
	err := c.client.List(ctx, &events, client.InNamespace(object.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(object.GetUID()), "reason": reason})
	if err != nil || len(events.Items) == 0 {
		return "", err
	}
	return fmt.Sprintf(format, slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) }).Message), nil
}

// agentsReady returns what keeps the agent from being ready on each node that is.
func (c *Cluster) agentsReady(ctx context.Context) error {
	agent, err := c.agent(ctx)
	if err != nil || agent == nil {
		return cmp.Or(err, errors.New("there is no "+agentDaemonSet.String()))
	}
	f, err := c.fleetOf(ctx, agent)
	if err != nil {
		return err
	}
	return c.lag(ctx, agent, f)
}

func (c *Cluster) checkAgent(ctx context.Context, agent *appsv1.DaemonSet) (string, error) {
	rights := refsOf(install.AgentRights())
	present, err := install.Existing(ctx, c.client, rights)
	if err != nil {
		return "", err
	}
	if missing := slices.DeleteFunc(rights, func(ref install.Ref) bool { return slices.Contains(present, ref) }); len(missing) > 0 {
		return "", fmt.Errorf("%s is missing; install Berth again", missing[0])
	}
	f, err := c.fleetOf(ctx, agent)
	if err != nil {
		return "", err
	}
	if err := c.lag(ctx, agent, f); err != nil {
		return "", err
	}
	d, err := c.deployment(ctx, install.Namespace, install.Controller)
	if err != nil {
		return "", err
	}
	w, _ := install.AgentOf(agent)
	switch image := install.WorkloadOf(d).Image; {
	case image != "" && image != w.Image:
		return warn("it has the image %s, and the controller has %s; install Berth again", w.Image, image)
	case f.down > 0:
		return warn("ready on %d of %d nodes, and the others are down", f.ready, f.ready+f.down)
	}
	return fmt.Sprintf("%d of %s, one on each node", f.ready, w.Image), nil
}
