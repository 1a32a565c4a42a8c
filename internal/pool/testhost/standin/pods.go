package standin

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-dev/berth/internal/sandbox/program"
)

// pods keeps the API's pods on this node.
type pods struct {
	node         *node
	manifestsDir string
	controllers  *controllers
	checks       *checkPods
	// healthy has when each process of a static pod last passed its probe, by its ID.
	healthy map[int]time.Time
}

func newPods(n *node, connection *rest.Config, manifestsDir string) (*pods, error) {
	c, err := newControllers(n, connection)
	return &pods{node: n, manifestsDir: manifestsDir, controllers: c, checks: newCheckPods(n, c.nextAddress), healthy: map[int]time.Time{}}, err
}

func (p *pods) sync(ctx context.Context) error {
	list, err := p.node.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", p.node.wanted.Name).String()})
	if err != nil {
		return err
	}
	p.controllers.keepOnly(list.Items)
	p.checks.keepOnly(list.Items)
	static, _ := readManifests(p.manifestsDir) // runStaticPods logs the bad ones
	for _, pod := range list.Items {
		revision, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		if !isMirror {
			err = errors.Join(err, p.syncBound(ctx, &pod))
			continue
		}
		if i := slices.IndexFunc(static, func(s staticPod) bool { return s.revision == revision }); i >= 0 && pod.DeletionTimestamp == nil {
			err = errors.Join(err, p.syncMirror(ctx, &pod, static[i]))
			static = slices.Delete(static, i, i+1)
		} else if _, current, running := daemon(podsDir + strings.TrimSuffix(pod.Name, "-"+p.node.wanted.Name)).find(); !running || current != revision || pod.DeletionTimestamp != nil {
			// Otherwise its process is still being stopped.
			err = errors.Join(err, p.remove(ctx, &pod))
		}
	}
	for _, unmirrored := range static {
		// A pod does not begin before the last of its name has ended.
		if _, current, running := unmirrored.daemon().find(); !running || current == unmirrored.revision {
			err = errors.Join(err, p.mirror(ctx, unmirrored))
		}
	}
	return err
}

// syncMirror calls a pod running once its process has been started, even if that keeps failing.
func (p *pods) syncMirror(ctx context.Context, mirror *corev1.Pod, static staticPod) error {
	report := program.Report{Phase: corev1.PodPending}
	if _, current, _ := static.daemon().find(); current == static.revision {
		report.Phase = corev1.PodRunning
	}
	return p.setStatus(ctx, mirror, report, p.isReady(static))
}

// isReady spares a process that has just passed its probe, since each costs a TLS handshake.
func (p *pods) isReady(static staticPod) bool {
	pid, revision, running := static.daemon().find()
	if running && revision == static.revision && time.Since(p.healthy[pid]) < probePeriod {
		return true
	}
	if static.probe() != nil {
		return false
	}
	p.healthy[pid] = time.Now()
	return true
}

func (p *pods) syncBound(ctx context.Context, pod *corev1.Pod) (err error) {
	report := program.Report{Phase: corev1.PodRunning}
	switch {
	case pod.DeletionTimestamp != nil:
		if !p.controllers.stop(pod) {
			return nil
		}
		return p.remove(ctx, pod)
	case podutil.IsPodTerminal(pod):
		return nil
	case pod.Labels["k8s-app"] == "kube-proxy" && armed(ProxyFault):
		report.Containers = map[string]corev1.ContainerStatus{"kube-proxy": {Name: "kube-proxy",
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}},
		}}
	case isCheckPod(pod):
		report = p.checks.run(ctx, pod)
	case isController(pod):
		if report, err = p.controllers.run(ctx, pod); err != nil {
			return err
		}
	}
	return p.setStatus(ctx, pod, report, report.Phase == corev1.PodRunning)
}

func (p *pods) mirror(ctx context.Context, static staticPod) error {
	// After a restore of etcd, the Node may not be the one that was registered.
	node, err := p.node.kube.CoreV1().Nodes().Get(ctx, p.node.wanted.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := static.DeepCopy()
	pod.Name, pod.Spec.NodeName = pod.Name+"-"+node.Name, node.Name
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}}
	pod.Annotations = labels.Merge(pod.Annotations,
		labels.Set{corev1.MirrorPodAnnotationKey: static.revision, "kubernetes.io/config.hash": static.revision, "kubernetes.io/config.source": "file"})
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
	if pod, err = p.node.kube.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return err
	}
	return p.syncMirror(ctx, pod, static)
}

func (p *pods) remove(ctx context.Context, pod *corev1.Pod) error {
	return p.node.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
}

// setStatus says that the containers which a report leaves out follow its phase, and are ready or not.
func (p *pods) setStatus(ctx context.Context, pod *corev1.Pod, report program.Report, ready bool) error {
	want := pod.DeepCopy()
	status := &want.Status
	if status.StartTime == nil {
		status.StartTime = new(metav1.Now().Rfc3339Copy())
	}
	if pod.Spec.HostNetwork {
		report.IP = p.node.address
	}
	if report.IP != "" {
		status.PodIP, status.PodIPs = report.IP, []corev1.PodIP{{IP: report.IP}}
	}
	status.Phase, status.HostIP, status.HostIPs = report.Phase, p.node.address, []corev1.HostIP{{IP: p.node.address}}
	status.ContainerStatuses = nil
	for _, c := range pod.Spec.Containers {
		s, isProgram := report.Containers[c.Name]
		if !isProgram {
			s = corev1.ContainerStatus{Name: c.Name, Ready: ready, Started: new(true), State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}}
		}
		if !isProgram && report.Phase == corev1.PodPending {
			s.Started, s.State = new(false), corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
		}
		s.Image, ready = c.Image, ready && s.Ready
		status.ContainerStatuses = append(status.ContainerStatuses, s)
	}
	for kind, holds := range map[corev1.PodConditionType]bool{corev1.PodInitialized: true, corev1.ContainersReady: ready, corev1.PodReady: ready} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse}
		if holds {
			condition.Status = corev1.ConditionTrue
		}
		podutil.UpdatePodCondition(status, &condition)
	}
	if equality.Semantic.DeepEqual(want.Status, pod.Status) {
		return nil
	}
	_, err := p.node.kube.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return err
}
