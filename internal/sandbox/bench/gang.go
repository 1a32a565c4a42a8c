package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// gang compares the release of one gang with that of as many single pods.
func (b *bench) gang(ctx context.Context) error {
	timings := []*timing{{title: "single pods"}, {title: "one gang"}}
	for round := range b.Rounds {
		for i := range timings {
			which := turn(round, i, len(timings))
			in := spread{fmt.Sprint("gang-", round, "-", which), 1}
			elapsed, err := b.releaseAtOnce(ctx, in, which == 1)
			if err := errors.Join(err, b.empty(ctx, in)); err != nil {
				return fmt.Errorf("%s: %w", timings[which].title, err)
			}
			timings[which].results = append(timings[which].results, elapsed)
			b.say("round %d: %s: %.0f ms", round+1, timings[which].title, elapsed)
		}
	}
	rows := []string{"PODS\tMS\tRATIO TO THE FIRST"}
	for _, t := range timings {
		rows = append(rows, fmt.Sprintf("%s\t%.0f\t%.2f", t.title, median(t.results), median(t.results)/median(timings[0].results)))
	}
	return b.print(fmt.Sprintf("From freed room until %d pods have no gate, medians of %d interleaved rounds", b.Pods, b.Rounds), rows...)
}

// releaseAtOnce has pods wait behind one that fills their quota, deletes that one, and returns the milliseconds until all are released.
func (b *bench) releaseAtOnce(ctx context.Context, in spread, asGang bool) (float64, error) {
	pods := b.Kube.CoreV1().Pods(in.namespace(0))
	holder := newPod(in.namespace(0), "holder")
	holder.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = roomFor(b.Pods).Hard[corev1.ResourceRequestsCPU]
	if err := b.withBerth(ctx, in, b.Pods); err != nil {
		return 0, err
	}
	if _, err := pods.Create(ctx, holder, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	err := inParallel(ctx, b.Pods, clients, func(ctx context.Context, i int) error {
		pod := newPod(in.namespace(0), fmt.Sprint("pod-", i))
		if asGang {
			pod.Labels, pod.Annotations = map[string]string{aaq.GangLabel: "bench"}, map[string]string{aaq.GangSizeAnnotation: fmt.Sprint(b.Pods)}
		}
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return 0, err
	}
	if err := b.awaitEvents(ctx, in.namespace(0), b.Pods); err != nil {
		return 0, err
	}

	changes, err := b.WatchPods(ctx, in.namespace(0))
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	start, released := time.Now(), sets.New[string]()
	if err := pods.Delete(ctx, holder.Name, metav1.DeleteOptions{}); err != nil {
		return 0, err
	}
	err = changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
		return pod.Name != holder.Name && len(pod.Spec.SchedulingGates) == 0 && released.Insert(pod.Name).Len() == b.Pods
	})
	return millisecondsSince(start), err
}
