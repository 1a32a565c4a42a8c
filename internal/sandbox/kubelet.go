package sandbox

import (
	"cmp"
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

	"github.com/berth-dev/berth/internal/sandbox/program"
)

// RunForAnnotation says how long a pod runs on a simulated node before it succeeds, such as
// 30s. Without it the pod runs until it is deleted.
const RunForAnnotation = "berth.dev/run-for"

// A kubelet plays the kubelet of one simulated node: it writes the status that the node's pods would
// have. It runs only containers that have a program.
type kubelet struct {
	kube  kubernetes.Interface
	pods  cache.Store
	queue workqueue.TypedRateLimitingInterface[string]

	programs *program.Runtime
	// started has the pods with programs, by key.
	started map[string]*program.Pod
}

func runKubelet(ctx context.Context, kube kubernetes.Interface, programs *program.Runtime, node string) {
	k := kubelet{kube: kube, queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second))}
	k.programs, k.started = programs, map[string]*program.Pod{}
	changed := func(pod any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(pod); err == nil {
			k.queue.Add(key)
		}
	}
	var informer cache.Controller
	k.pods, informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(kube.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.OneTermEqualSelector("spec.nodeName", node)),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, pod any) { changed(pod) }, DeleteFunc: changed},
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
	for _, processes := range k.started {
		processes.Kill()
	}
}

func (k kubelet) sync(ctx context.Context, key string) error {
	cached, exists, err := k.pods.GetByKey(key)
	pod, _ := cached.(*corev1.Pod)
	if processes := k.started[key]; processes != nil && (!exists || pod.UID != processes.UID() || podutil.IsPodTerminal(pod)) {
		processes.Kill()
		delete(k.started, key)
	}
	if !exists {
		return err
	}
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
	if left := time.Until(fate.at); fate.phase != "" && left > 0 {
		k.queue.AddAfter(key, left)
		fate.phase = ""
	}
	report := program.Report{Phase: cmp.Or(fate.phase, corev1.PodRunning)}
	if k.started[key] == nil && fate.phase == "" && k.programs.Runs(pod) {
		if processes, err := k.programs.Start(ctx, pod, func() { k.queue.Add(key) }); err == nil {
			k.started[key] = processes
		} else {
			// A kubelet fails a pod for which it has no room.
			report.Phase, want.Status.Reason, want.Status.Message = corev1.PodFailed, "OutOfpods", err.Error()
		}
	}
	if processes := k.started[key]; processes != nil {
		report = steer(processes, pod, fate.phase)
	}
	setStatus(want, report)
	if report.Phase == fate.phase {
		want.Status.Reason, want.Status.Message = fate.reason, fate.message
	}
	if equality.Semantic.DeepEqual(want.Status, pod.Status) {
		return nil
	}
	_, err = pods.UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return err
}

// steer stops a pod's programs if it is due to end in a phase, which it then has once they are gone.
// That of a deleted pod goes by their exit codes.
func steer(processes *program.Pod, pod *corev1.Pod, due corev1.PodPhase) program.Report {
	report := processes.Report()
	switch {
	case pod.DeletionTimestamp != nil:
		processes.StopWithin(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))
	case due != "" && podutil.IsPodPhaseTerminal(report.Phase):
		report.Phase = due
	case due != "":
		processes.Stop()
	}
	return report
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
