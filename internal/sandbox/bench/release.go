package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth-dev/berth/internal/sandbox"
)

// measureRelease returns, in milliseconds, the times from sending the delete of the one pod that
// fills a quota until the next is seen released, and from sending a lone create until it is seen.
func measureRelease(ctx context.Context, s *sandbox.Sandbox, options Options) (release, create []float64, err error) {
	const full, idle = "full", "idle"
	samples := options.Rounds * samplesPerRound
	holder := newPod(full, "first")
	if err := errors.Join(withBerth(ctx, s, full, 1), withoutQuota(ctx, s, idle, 0), s.Client.Create(ctx, holder)); err != nil {
		return nil, nil, err
	}
	waiting := options.Waiting + samples
	if err := createPods(ctx, s, waiting, func(int) string { return full }); err != nil {
		return nil, nil, err
	}
	if err := wait.PollUntilContextCancel(ctx, settle, false, func(ctx context.Context) (bool, error) {
		events, err := s.Kube.CoreV1().Events(full).List(ctx, metav1.ListOptions{})
		return err == nil && len(events.Items) >= waiting, err
	}); err != nil {
		return nil, nil, fmt.Errorf("wait for the pods' events: %w", err)
	}

	changes, err := s.WatchPods(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer changes.Stop()
	// untilFree times a write until a pod in the namespace, other than the holder, shows without a gate.
	untilFree := func(namespace string, write func() error) (seen *corev1.Pod, milliseconds float64, err error) {
		time.Sleep(20 * time.Millisecond)
		start := time.Now()
		if err := write(); err != nil {
			return nil, 0, err
		}
		err = changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
			seen = pod
			return pod.Namespace == namespace && pod.UID != holder.UID && len(pod.Spec.SchedulingGates) == 0
		})
		return seen, time.Since(start).Seconds() * 1000, err
	}
	for i := range samples {
		_, created, err := untilFree(idle, func() error { return s.Client.Create(ctx, newPod(idle, fmt.Sprint("pod-", i))) })
		if err != nil {
			return nil, nil, err
		}
		next, released, err := untilFree(full, func() error { return s.Client.Delete(ctx, holder) })
		if err != nil {
			return nil, nil, err
		}
		holder, create, release = next, append(create, created), append(release, released)
	}
	return release, create, nil
}
