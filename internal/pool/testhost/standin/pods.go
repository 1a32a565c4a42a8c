package standin

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/berth-dev/berth/internal/sandbox/program"
)

// pods keeps the API's pods on this node.
type pods struct {
	node         *node
	manifestsDir string
	controllers  *controllers
}

func newPods(n *node, connection *rest.Config, manifestsDir string) (*pods, error) {
	c, err := newControllers(n, connection)
	return &pods{node: n, manifestsDir: manifestsDir, controllers: c}, err
}

func (p *pods) sync(ctx context.Context) error {
	list, err := p.node.kube.CoreV1().Pods(metav1.NamespaceAll).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", p.node.wanted.Name).String()})
	if err != nil {
		return err
	}
	p.controllers.keepOnly(list.Items)
	static, _ := readManifests(p.manifestsDir) // runStaticPods logs the bad ones
	for _, pod := range list.Items {
		revision, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		if !isMirror {
			err = errors.Join(err, p.syncBound(ctx, &pod))
		} else if i := slices.IndexFunc(static, func(s staticPod) bool { return s.revision == revision }); i < 0 || pod.DeletionTimestamp != nil {
			err = errors.Join(err, p.remove(ctx, &pod))
		} else {
			err = errors.Join(err, p.setStatus(ctx, &pod, program.Report{Phase: corev1.PodRunning}, static[i].probe() == nil))
			static = slices.Delete(static, i, i+1)
		}
	}
	for _, unmirrored := range static {
		err = errors.Join(err, p.mirror(ctx, unmirrored))
	}
	return err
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
	case isController(pod):
		if report, err = p.controllers.run(ctx, pod); err != nil {
			return err
		}
	}
	return p.setStatus(ctx, pod, report, report.Phase == corev1.PodRunning)
}

func (p *pods) mirror(ctx context.Context, static staticPod) error {
	pod := static.DeepCopy()
	pod.Name, pod.Spec.NodeName = pod.Name+"-"+p.node.wanted.Name, p.node.wanted.Name
	pod.OwnerReferences = []metav1.OwnerReference{p.node.owner}
	pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: static.revision, "kubernetes.io/config.hash": static.revision, "kubernetes.io/config.source": "file"}
	maps.Copy(pod.Annotations, static.Annotations)
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute})
	_, err := p.node.kube.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	return err
}

func (p *pods) remove(ctx context.Context, pod *corev1.Pod) error {
	return p.node.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
}

// setStatus says that the containers which a report leaves out are running, and are ready or not.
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
