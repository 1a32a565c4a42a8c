package bench

import (
	"context"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
)

const (
	clients   = 16
	quotaName = "bench"
	// memberLabel has the name of the cluster quota that a namespace is under.
	memberLabel = "bench.berth.dev/quota"
)

func newPod(namespace, name string) *corev1.Pod {
	pod := sandbox.NewPod(namespace, name, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("1Gi")})
	pod.Spec.SchedulerName = "none"
	return pod
}

// roomFor returns limits that n pods fill.
func roomFor(n int) corev1.ResourceQuotaSpec {
	return corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
		corev1.ResourcePods:           *resource.NewQuantity(int64(n), resource.DecimalSI),
		corev1.ResourceRequestsCPU:    *resource.NewQuantity(int64(n), resource.DecimalSI),
		corev1.ResourceRequestsMemory: *resource.NewQuantity(int64(n)<<30, resource.BinarySI),
	}}
}

// inParallel does n things, a number of them at a time.
func inParallel(ctx context.Context, n, atOnce int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func (b *bench) createPod(ctx context.Context, namespace, name string) (*corev1.Pod, error) {
	return b.Kube.CoreV1().Pods(namespace).Create(ctx, newPod(namespace, name), metav1.CreateOptions{})
}

// A spread is some namespaces, over which pods go in turn.
type spread struct {
	prefix string
	count  int
}

func (s spread) namespace(i int) string { return fmt.Sprint(s.prefix, "-", i%s.count) }

// createPods makes those that have the numbers from first, up to end.
func (b *bench) createPods(ctx context.Context, in spread, first, end int) error {
	return inParallel(ctx, end-first, clients, func(ctx context.Context, i int) error {
		_, err := b.createPod(ctx, in.namespace(i), fmt.Sprint("pod-", first+i))
		return err
	})
}

// A setUp makes namespaces in which a number of pods fit.
type setUp func(ctx context.Context, in spread, pods int) error

func (b *bench) createNamespaces(ctx context.Context, in spread, labels map[string]string, furnish func(ctx context.Context, namespace string) error) error {
	return inParallel(ctx, in.count, 4*clients, func(ctx context.Context, i int) error {
		if err := b.CreateNamespace(ctx, in.namespace(i), maps.Clone(labels)); err != nil || furnish == nil {
			return err
		}
		return furnish(ctx, in.namespace(i))
	})
}

func (b *bench) withoutQuota(ctx context.Context, in spread, _ int) error {
	return b.createNamespaces(ctx, in, nil, nil)
}

func (b *bench) withNativeQuota(ctx context.Context, in spread, pods int) error {
	return b.createNamespaces(ctx, in, nil, func(ctx context.Context, namespace string) error {
		return b.Client.Create(ctx, &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: quotaName}, Spec: roomFor(pods)})
	})
}

func newQuota(namespace string, pods int) *aaq.ApplicationAwareResourceQuota {
	return &aaq.ApplicationAwareResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: quotaName},
		Spec:       aaq.ApplicationAwareResourceQuotaSpec{ResourceQuotaSpec: roomFor(pods)},
	}
}

func (b *bench) withBerth(ctx context.Context, in spread, pods int) error {
	return b.createNamespaces(ctx, in, map[string]string{aaq.GatingLabel: "true"}, func(ctx context.Context, namespace string) error {
		return b.Client.Create(ctx, newQuota(namespace, pods))
	})
}

func (b *bench) withClusterQuota(ctx context.Context, in spread, pods int) error {
	if err := b.createNamespaces(ctx, in, map[string]string{aaq.GatingLabel: "true", memberLabel: in.prefix}, nil); err != nil {
		return err
	}
	quota := &aaq.ApplicationAwareClusterResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: in.prefix}}
	quota.Spec.Quota, quota.Spec.Selector.LabelSelector = roomFor(pods), &metav1.LabelSelector{MatchLabels: map[string]string{memberLabel: in.prefix}}
	return b.Client.Create(ctx, quota)
}

// withLimitRanges adds an empty LimitRange to each namespace. For one without, the API server lists them
// every 30 seconds, and the create waits up to 100 ms for that. It would be all that a measure of many shows.
func (b *bench) withLimitRanges(first setUp) setUp {
	return func(ctx context.Context, in spread, pods int) error {
		if err := first(ctx, in, pods); err != nil {
			return err
		}
		return inParallel(ctx, in.count, clients, func(ctx context.Context, i int) error {
			return b.Client.Create(ctx, &corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Namespace: in.namespace(i), Name: quotaName}})
		})
	}
}

// awaitEvents returns once a namespace has n of them.
func (b *bench) awaitEvents(ctx context.Context, namespace string, n int) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		events, err := b.Kube.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil && len(events.Items)+int(ptr.Deref(events.RemainingItemCount, 0)) >= n, err
	})
}
