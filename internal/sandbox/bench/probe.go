package bench

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth-dev/berth/internal/sandbox"
)

// A probe times single pods in a namespace of its own, in milliseconds. Its watch ends with the context
// that made it.
type probe struct {
	*bench
	namespace string
	changes   sandbox.PodWatch
	pods      int
	// holder is the last pod that was seen without a gate.
	holder *corev1.Pod
}

func (b *bench) newProbe(ctx context.Context, name string, setUp setUp, room int) (p *probe, err error) {
	in := spread{name, 1}
	if err := setUp(ctx, in, room); err != nil {
		return nil, err
	}
	p = &probe{bench: b, namespace: in.namespace(0), holder: &corev1.Pod{}}
	p.changes, err = b.WatchPods(ctx, p.namespace)
	return p, err
}

// newLine returns a probe whose quota one pod fills, with some pods waiting.
func (b *bench) newLine(ctx context.Context, name string, waiting int) (*probe, error) {
	p, err := b.newProbe(ctx, name, b.withBerth, 1)
	if err != nil {
		return nil, err
	}
	if _, err := p.create(ctx); err != nil {
		return nil, err
	}
	p.changes.Stop()
	if err := b.createPods(ctx, spread{name, 1}, 0, waiting); err != nil {
		return nil, err
	}
	if err := b.awaitEvents(ctx, p.namespace, waiting); err != nil {
		return nil, fmt.Errorf("wait for the pods' events: %w", err)
	}
	p.changes, err = b.WatchPods(ctx, p.namespace)
	return p, err
}

func (p *probe) add(ctx context.Context) (*corev1.Pod, error) {
	p.pods++
	return p.createPod(ctx, p.namespace, fmt.Sprint("probe-", p.pods))
}

// untilFree times a write until another pod shows without a gate.
func (p *probe) untilFree(write func() error) (float64, error) {
	time.Sleep(20 * time.Millisecond)
	start, last := time.Now(), p.holder.UID
	if err := write(); err != nil {
		return 0, err
	}
	err := p.changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
		p.holder = pod
		return pod.UID != last && len(pod.Spec.SchedulingGates) == 0
	})
	return millisecondsSince(start), err
}

// create times a pod that fits.
func (p *probe) create(ctx context.Context) (float64, error) {
	return p.untilFree(func() error {
		_, err := p.add(ctx)
		return err
	})
}

func (p *probe) deleteHolder(ctx context.Context) error {
	return p.Kube.CoreV1().Pods(p.namespace).Delete(ctx, p.holder.Name, metav1.DeleteOptions{})
}

// free times a line from the delete of its holder. The line is as long afterwards as before.
func (p *probe) free(ctx context.Context) (float64, error) {
	took, err := p.untilFree(func() error { return p.deleteHolder(ctx) })
	if err == nil {
		_, err = p.add(ctx)
	}
	return took, err
}

// A timing is one thing that a probe times, with its results.
type timing struct {
	title   string
	take    func(context.Context) (float64, error)
	results []float64
}

// takeTurns takes each timing once.
func takeTurns(ctx context.Context, timings ...*timing) error {
	for _, t := range timings {
		took, err := t.take(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", t.title, err)
		}
		t.results = append(t.results, took)
	}
	return nil
}
