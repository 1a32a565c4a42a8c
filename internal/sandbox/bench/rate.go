package bench

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
)

// A system is one way to limit namespaces, with its result in each round.
type system struct {
	title, prefix string
	setUp         func(ctx context.Context, s *sandbox.Sandbox, namespace string, pods int) error
	rates, writes []float64
}

func (y *system) namespace(i int) string { return fmt.Sprint(y.prefix, "-", i%namespaces) }

func withoutQuota(ctx context.Context, s *sandbox.Sandbox, namespace string, _ int) error {
	return s.CreateNamespace(ctx, namespace, nil)
}

func withNativeQuota(ctx context.Context, s *sandbox.Sandbox, namespace string, pods int) error {
	if err := s.CreateNamespace(ctx, namespace, nil); err != nil {
		return err
	}
	return s.Client.Create(ctx, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "bench"}, Spec: roomFor(pods)})
}

func withBerth(ctx context.Context, s *sandbox.Sandbox, namespace string, pods int) error {
	if err := s.CreateNamespace(ctx, namespace, map[string]string{aaq.GatingLabel: "true"}); err != nil {
		return err
	}
	return s.Client.Create(ctx, &aaq.ApplicationAwareResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "bench"},
		Spec:       aaq.ApplicationAwareResourceQuotaSpec{ResourceQuotaSpec: roomFor(pods)},
	})
}

func measureRates(ctx context.Context, s *sandbox.Sandbox, options Options, progress io.Writer) ([]*system, error) {
	systems := []*system{
		{title: "no quota", prefix: "none", setUp: withoutQuota},
		{title: "native ResourceQuota", prefix: "native", setUp: withNativeQuota},
		{title: "Berth", prefix: "berth", setUp: withBerth},
	}
	for _, y := range systems {
		for i := range namespaces {
			if err := y.setUp(ctx, s, y.namespace(i), options.Pods); err != nil {
				return nil, err
			}
		}
	}
	// Round 0 warms up. Each round begins with another system.
	for round := range options.Rounds + 1 {
		for i := range systems {
			y := systems[(round+i)%len(systems)]
			rate, writes, err := y.round(ctx, s, options.Pods)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", y.title, err)
			}
			if round > 0 {
				y.rates, y.writes = append(y.rates, rate), append(y.writes, writes)
				fmt.Fprintf(progress, "round %d: %s: %.0f pods/s\n", round, y.title, rate)
			}
		}
	}
	return systems, nil
}

// round times from the first create until the last pod is seen without a gate, then deletes the pods.
func (y *system) round(ctx context.Context, s *sandbox.Sandbox, pods int) (rate, writesPerPod float64, err error) {
	before, err := settledWrites(ctx, s)
	if err != nil {
		return 0, 0, err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	changes, err := s.WatchPods(groupCtx)
	if err != nil {
		return 0, 0, err
	}
	defer changes.Stop()

	start := time.Now()
	var elapsed time.Duration
	group.Go(func() error { return createPods(groupCtx, s, pods, y.namespace) })
	group.Go(func() error {
		defer func() { elapsed = time.Since(start) }()
		free := sets.New[string]()
		return changes.Until(func(_ watch.EventType, pod *corev1.Pod) bool {
			return len(pod.Spec.SchedulingGates) == 0 && free.Insert(pod.Name).Len() == pods
		})
	})
	if err := group.Wait(); err != nil {
		return 0, 0, err
	}

	after, err := settledWrites(ctx, s)
	if err != nil {
		return 0, 0, err
	}
	var deletions errgroup.Group
	for i := range namespaces {
		deletions.Go(func() error {
			return s.Kube.CoreV1().Pods(y.namespace(i)).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
		})
	}
	return float64(pods) / elapsed.Seconds(), (after - before) / float64(pods), deletions.Wait()
}

func createPods(ctx context.Context, s *sandbox.Sandbox, n int, namespace func(i int) string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	for i := range n {
		group.Go(func() error {
			_, err := s.Kube.CoreV1().Pods(namespace(i)).Create(ctx, newPod(namespace(i), fmt.Sprint("pod-", i)), metav1.CreateOptions{})
			return err
		})
	}
	return group.Wait()
}

// settledWrites returns the API server's own count of write requests, from anyone and with any
// outcome, but for the nodes' heartbeats.
func settledWrites(ctx context.Context, s *sandbox.Sandbox) (total float64, err error) {
	time.Sleep(settle)
	text, err := s.Kube.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return 0, err
	}
	for _, metric := range families["apiserver_request_total"].GetMetric() {
		labels := map[string]string{}
		for _, label := range metric.GetLabel() {
			labels[label.GetName()] = label.GetValue()
		}
		if labels["resource"] != "leases" && slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE"}, labels["verb"]) {
			total += metric.GetCounter().GetValue()
		}
	}
	return total, nil
}
