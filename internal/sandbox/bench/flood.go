package bench

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// flood times other tenants while one submits many pods over its quota, and then while all those are released.
func (b *bench) flood(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const endless = 1 << 20
	noisy := spread{"flood", 1}
	lone, loneErr := b.newProbe(ctx, "none", b.withoutQuota, 0)
	roomy, roomyErr := b.newProbe(ctx, "roomy", b.withBerth, endless)
	line, lineErr := b.newLine(ctx, "line", 1)
	shut, shutErr := b.newProbe(ctx, "shut", b.withBerth, 0)
	if err := errors.Join(loneErr, roomyErr, lineErr, shutErr, b.withBerth(ctx, noisy, 0)); err != nil {
		return err
	}
	shut.changes.Stop()

	rows := []string{"THE FLOOD\tANOTHER TENANT'S TIME\tMS\tRATIO TO NO QUOTA"}
	for _, phase := range []struct {
		title string
		run   func(context.Context) error
	}{
		{"arrives", func(ctx context.Context) error { return b.createPods(ctx, noisy, 0, b.Flood) }},
		{"is released", func(ctx context.Context) error { return b.releaseAll(ctx, noisy.namespace(0), b.Flood) }},
	} {
		b.say("the flood %s", phase.title)
		timings := []*timing{
			{title: "a create with no quota", take: lone.create},
			{title: "a pod that fits", take: roomy.create},
			{title: "freed room to next release", take: line.free},
			{title: "event and status of a pod that waits", take: shut.report},
		}
		if err := during(ctx, phase.run, timings[:3], timings[3:]); err != nil {
			return err
		}
		for _, t := range timings {
			rows = append(rows, fmt.Sprintf("%s\t%s\t%.0f\t%.1f", phase.title, t.title, median(t.results), median(t.results)/median(timings[0].results)))
		}
	}
	return b.print(fmt.Sprintf("One tenant's %d pods from %d clients, medians", b.Flood, clients), rows...)
}

// during takes timings until a load ends: those of one series in turn, and the series side by side.
func during(ctx context.Context, load func(context.Context) error, series ...[]*timing) error {
	var over atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer over.Store(true)
		return load(ctx)
	})
	for _, timings := range series {
		group.Go(func() error {
			for {
				if err := takeTurns(ctx, timings...); err != nil || over.Load() {
					return err
				}
			}
		})
	}
	return group.Wait()
}

// releaseAll raises a quota, and returns once the pods that waited for it have been seen released.
func (b *bench) releaseAll(ctx context.Context, namespace string, waiting int) error {
	changes, err := b.WatchPods(ctx, namespace)
	if err != nil {
		return err
	}
	defer changes.Stop()
	if err := b.Client.Patch(ctx, newQuota(namespace, waiting), client.MergeFrom(newQuota(namespace, 0))); err != nil {
		return err
	}
	return changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
		if len(pod.Spec.SchedulingGates) == 0 {
			waiting--
		}
		return waiting == 0
	})
}

// report times a pod that cannot fit, until it has its event and its quota's status counts it.
func (p *probe) report(ctx context.Context) (float64, error) {
	time.Sleep(settle)
	start := time.Now()
	pod, err := p.add(ctx)
	if err != nil {
		return 0, err
	}
	err = wait.PollUntilContextCancel(ctx, 50*time.Millisecond, false, func(ctx context.Context) (bool, error) {
		quota := newQuota(p.namespace, 0)
		if err := p.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota); err != nil || int(ptr.Deref(quota.Status.Waiting, 0)) < p.pods {
			return false, err
		}
		events, err := p.Kube.CoreV1().Events(p.namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + pod.Name})
		return err == nil && len(events.Items) > 0, err
	})
	return millisecondsSince(start), err
}
