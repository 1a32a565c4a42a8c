package sandbox

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

// A PodWatch shows every change to a pod, in order. A busy API server drops watchers, so it resumes
// where it was.
type PodWatch struct{ *watchtools.RetryWatcher }

// WatchPods starts to watch the pods of a namespace, or of all. The caller must Stop the watch.
func (s *Sandbox) WatchPods(ctx context.Context, namespace string) (PodWatch, error) {
	pods := s.Kube.CoreV1().Pods(namespace)
	now, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return PodWatch{}, err
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, now.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	return PodWatch{watcher}, err
}

// Until hands changes to a function until it returns true.
func (w PodWatch) Until(done func(change watch.EventType, pod *corev1.Pod) bool) error {
	for event := range w.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return apierrors.FromObject(event.Object)
		}
		if done(event.Type, pod) {
			return nil
		}
	}
	return errors.New("the pod watch was stopped before the end")
}
