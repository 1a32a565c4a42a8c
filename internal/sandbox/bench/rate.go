package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/berth-dev/berth/internal/install"
)

const fewNamespaces = 10

// A system is one way to limit namespaces, with its result in each round.
type system struct {
	title  string
	in     spread
	setUp  setUp
	rates  []float64
	writes float64
}

func (b *bench) rate(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	systems := []*system{
		{title: "no quota", in: spread{"none", fewNamespaces}, setUp: b.withoutQuota},
		{title: "native ResourceQuota", in: spread{"native", fewNamespaces}, setUp: b.withNativeQuota},
		{title: "Berth", in: spread{"berth", fewNamespaces}, setUp: b.withBerth},
	}
	if b.Gating == install.GatingWebhook {
		systems = append(systems, &system{title: "the same webhooks, doing nothing", in: spread{"bare", fewNamespaces}, setUp: b.withBareWebhooks})
	}
	return b.compare(ctx, fmt.Sprintf("%d pods over %d namespaces", b.Pods, fewNamespaces), "NO QUOTA", systems)
}

// members has no quota beside Berth, since the API server has costs of its own for each namespace.
func (b *bench) members(ctx context.Context) error {
	title := func(quota string, n int) string { return fmt.Sprintf("%s, %d namespaces", quota, n) }
	return b.compare(ctx, fmt.Sprintf("%d pods over all namespaces", b.Pods), "THE FIRST", []*system{
		{title: title("cluster quota", fewNamespaces), in: spread{"few", fewNamespaces}, setUp: b.withLimitRanges(b.withClusterQuota)},
		{title: title("cluster quota", b.Members), in: spread{"many", b.Members}, setUp: b.withLimitRanges(b.withClusterQuota)},
		{title: title("no quota", fewNamespaces), in: spread{"none-few", fewNamespaces}, setUp: b.withLimitRanges(b.withoutQuota)},
		{title: title("no quota", b.Members), in: spread{"none-many", b.Members}, setUp: b.withLimitRanges(b.withoutQuota)},
	})
}

// compare gives the rate of each system as a share of that of the first.
func (b *bench) compare(ctx context.Context, title, first string, systems []*system) error {
	for _, y := range systems {
		if err := y.setUp(ctx, y.in, b.Pods); err != nil {
			return fmt.Errorf("%s: %w", y.title, err)
		}
	}
	// The round that counts the writes also warms up.
	for _, y := range systems {
		if err := b.countRound(ctx, y); err != nil {
			return fmt.Errorf("%s: %w", y.title, err)
		}
	}
	for round := range b.Rounds {
		for i := range systems {
			y := systems[turn(round, i, len(systems))]
			rate, err := b.fill(ctx, y.in)
			if err := errors.Join(err, b.empty(ctx, y.in)); err != nil {
				return fmt.Errorf("%s: %w", y.title, err)
			}
			y.rates = append(y.rates, rate)
			b.say("round %d: %s: %.0f pods/s", round+1, y.title, rate)
		}
	}
	rows := []string{"SYSTEM\tPODS/S\tSHARE OF " + first + "\tAPI WRITES PER POD"}
	for _, y := range systems {
		rows = append(rows, fmt.Sprintf("%s\t%.0f\t%.2f\t%.2f", y.title, median(y.rates), median(y.rates)/median(systems[0].rates), y.writes))
	}
	return b.print(fmt.Sprintf("%s from %d clients, medians of %d interleaved rounds", title, clients, b.Rounds), rows...)
}

// turn says which of n systems is the ith of a round. The rounds form a Williams square, in which each system
// follows every other, so that what one leaves behind does not always slow the same one.
func turn(round, i, n int) int {
	if round/n%2 == 1 {
		i = n - 1 - i
	}
	if i%2 == 1 {
		return (round + (i+1)/2) % n
	}
	return (round + n - i/2) % n
}

func (b *bench) countRound(ctx context.Context, y *system) error {
	before, err := b.settledWrites(ctx)
	if err != nil {
		return err
	}
	if _, err := b.fill(ctx, y.in); err != nil {
		return err
	}
	after, err := b.settledWrites(ctx)
	y.writes = (after.total() - before.total()) / float64(b.Pods)
	return errors.Join(err, b.empty(ctx, y.in))
}

// fill returns the rate from the first create until the last pod is seen without a gate.
func (b *bench) fill(ctx context.Context, in spread) (float64, error) {
	group, ctx := errgroup.WithContext(ctx)
	changes, err := b.WatchPods(ctx, corev1.NamespaceAll)
	if err != nil {
		return 0, err
	}
	defer changes.Stop()

	start := time.Now()
	var elapsed time.Duration
	group.Go(func() error { return b.createPods(ctx, in, 0, b.Pods) })
	group.Go(func() error {
		defer func() { elapsed = time.Since(start) }()
		free := sets.New[string]()
		return changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
			return len(pod.Spec.SchedulingGates) == 0 && free.Insert(pod.Name).Len() == b.Pods
		})
	})
	err = group.Wait()
	return float64(b.Pods) / elapsed.Seconds(), err
}

// empty deletes the pods of fill, and leaves time for the status writes that follow.
func (b *bench) empty(ctx context.Context, in spread) error {
	defer time.Sleep(time.Second)
	return inParallel(ctx, b.Pods, clients, func(ctx context.Context, i int) error {
		return b.Kube.CoreV1().Pods(in.namespace(i)).Delete(ctx, fmt.Sprint("pod-", i), metav1.DeleteOptions{})
	})
}
