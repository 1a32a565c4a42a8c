package sandbox

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RunForAnnotation says how long a pod runs on a simulated node before it succeeds, such as
// 30s. Without it the pod runs until it is deleted.
const RunForAnnotation = "berth.dev/run-for"

// NewPod returns a pod of one container.
func NewPod(namespace, name string, requests corev1.ResourceList) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: "registry.k8s.io/pause", Resources: corev1.ResourceRequirements{Requests: requests}}},
		},
	}
}

// A kubelet plays the kubelet of one simulated node: it writes the status that the node's pods would
// have, and nothing else.
type kubelet struct {
	kube  kubernetes.Interface
	pods  cache.Store
	queue workqueue.TypedRateLimitingInterface[string]
}

func runKubelet(ctx context.Context, kube kubernetes.Interface, node string) {
	k := kubelet{kube: kube, queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second))}
	changed := func(pod any) { k.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod)).String()) }
	var informer cache.Controller
	k.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(kube.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.OneTermEqualSelector("spec.nodeName", node)),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, pod any) { changed(pod) }},
	})
	go informer.RunWithContext(ctx)
	context.AfterFunc(ctx, k.queue.ShutDown)
	for key, shutdown := k.queue.Get(); !shutdown; key, shutdown = k.queue.Get() {
		if err := k.sync(ctx, key); client.IgnoreNotFound(err) != nil {
			k.queue.AddRateLimited(key)
		} else {
			k.queue.Forget(key)
		}
		k.queue.Done(key)
	}
}

func (k kubelet) sync(ctx context.Context, key string) error {
	cached, exists, err := k.pods.GetByKey(key)
	if !exists {
		return err
	}
	pod := cached.(*corev1.Pod)
	pods := k.kube.CoreV1().Pods(pod.Namespace)
	if podutil.IsPodTerminal(pod) {
		if ptr.Deref(pod.DeletionGracePeriodSeconds, 0) == 0 {
			return nil
		}
		return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}

	want := pod.DeepCopy()
	if want.Status.StartTime == nil {
		want.Status.StartTime = new(metav1.Now().Rfc3339Copy())
	}
	fate := fateOf(want)
	if left := time.Until(fate.at); fate.phase == "" || left > 0 {
		setPhase(want, corev1.PodRunning)
		if fate.phase != "" {
			k.queue.AddAfter(key, left)
		}
	} else {
		setPhase(want, fate.phase)
		want.Status.Reason, want.Status.Message = fate.reason, fate.message
	}
	if equality.Semantic.DeepEqual(want.Status, pod.Status) {
		return nil
	}
	_, err = pods.UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return err
}

// A fate is how and when a pod ends. Without a phase, it does not.
type fate struct {
	at              time.Time
	phase           corev1.PodPhase
	reason, message string
}

func fateOf(pod *corev1.Pod) (f fate) {
	if pod.DeletionTimestamp != nil {
		return fate{phase: corev1.PodFailed}
	}
	// The start time is stored in whole seconds, and a pod must not end early.
	start := pod.Status.StartTime.Add(time.Second)
	if text, annotated := pod.Annotations[RunForAnnotation]; annotated {
		duration, err := time.ParseDuration(text)
		if err != nil || duration < 0 {
			return fate{phase: corev1.PodFailed, reason: "BadAnnotation", message: fmt.Sprintf("%s is %q; it must be a duration such as 30s", RunForAnnotation, text)}
		}
		f = fate{at: start.Add(duration), phase: corev1.PodSucceeded}
	}
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		if deadline := start.Add(time.Duration(*seconds) * time.Second); f.phase == "" || deadline.Before(f.at) {
			f = fate{deadline, corev1.PodFailed, "DeadlineExceeded", "The pod was active for longer than its deadline."}
		}
	}
	return f
}

func setPhase(pod *corev1.Pod, phase corev1.PodPhase) {
	status, start, running := &pod.Status, *pod.Status.StartTime, phase == corev1.PodRunning
	status.Phase, status.ObservedGeneration = phase, pod.Generation

	ready, state := corev1.ConditionTrue, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: start}}
	if !running {
		ready, state = corev1.ConditionFalse, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: start, FinishedAt: metav1.Now()}}
	}
	if phase == corev1.PodFailed {
		state.Terminated.Reason, state.Terminated.ExitCode = "Error", 1
	}
	podutil.UpdatePodCondition(status, &corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue})
	podutil.UpdatePodCondition(status, &corev1.PodCondition{Type: corev1.ContainersReady, Status: ready})
	podutil.UpdatePodCondition(status, &corev1.PodCondition{Type: corev1.PodReady, Status: ready})

	// Reporting the resources of the spec makes every resize take effect at once.
	statusOf := func(c corev1.Container) corev1.ContainerStatus {
		return corev1.ContainerStatus{
			Name: c.Name, Image: c.Image, ContainerID: "simulated://" + c.Name, State: state, Ready: running, Started: &running,
			Resources: &corev1.ResourceRequirements{Requests: c.Resources.Requests, Limits: c.Resources.Limits}, AllocatedResources: c.Resources.Requests,
		}
	}
	status.ContainerStatuses, status.InitContainerStatuses = nil, nil
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, statusOf(c))
	}
	for _, c := range pod.Spec.InitContainers {
		initStatus := statusOf(c)
		if !podutil.IsRestartableInitContainer(&c) {
			initStatus.Started = new(false)
			initStatus.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: start, FinishedAt: start}}
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, initStatus)
	}
}
