package e2e_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	burstLimit   = 6
	burstBacklog = 12
	burstPace    = 100 * time.Millisecond
)

// A burst keeps a namespace at its limit, with pods that wait, pods that need a reservation, and pods that
// end. It follows every stored state of them, in the order of storage.
type burst struct {
	w         *world
	namespace string
	cancel    func()
	workers   sync.WaitGroup

	mu sync.Mutex
	// holding has the pods past the gate, and most is the largest number of them at any moment.
	holding, waiting         map[string]struct{}
	most, releases, reserved int
	lastRelease              time.Time
	longestPause             time.Duration
	// failures has the errors other than a full quota.
	failures []error
}

func (w *world) startBurst(namespace string) *burst { return w.startBurstOf(namespace, true) }

func (w *world) startBurstOf(namespace string, withPinned bool) *burst {
	w.team(namespace, burstLimit)
	ctx, cancel := context.WithCancel(w.Context())
	b := &burst{w: w, namespace: namespace, cancel: cancel, holding: map[string]struct{}{}, waiting: map[string]struct{}{}}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(w.Kube.CoreV1().RESTClient(), "pods", namespace, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: b.stored, UpdateFunc: func(_, pod any) { b.stored(pod) }, DeleteFunc: b.deleted},
	})
	b.workers.Go(func() { informer.RunWithContext(ctx) })
	repeat := func(pace time.Duration, do func(context.Context)) {
		b.workers.Go(func() { wait.UntilWithContext(ctx, do, pace) })
	}
	repeat(burstPace, func(ctx context.Context) {
		if _, waiting := b.counts(); waiting < burstBacklog {
			b.create(ctx, sandbox.NewPod(namespace, "", cpus(1)))
		}
	})
	if withPinned {
		repeat(burstPace, func(ctx context.Context) { b.create(ctx, pinned(namespace, "")) })
	}
	repeat(3*burstPace, b.endSome)
	w.Cleanup(b.workers.Wait)
	b.flows()
	return b
}

func (b *burst) stored(object any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pod := object.(*corev1.Pod)
	if charge.HasGate(pod.Spec.SchedulingGates) {
		b.waiting[pod.Name] = struct{}{}
		return
	}
	if _, waited := b.waiting[pod.Name]; waited {
		b.releases++
		b.longestPause, b.lastRelease = max(b.longestPause, time.Since(b.lastRelease)), time.Now()
		delete(b.waiting, pod.Name)
	}
	b.holding[pod.Name] = struct{}{}
	b.most = max(b.most, len(b.holding))
}

func (b *burst) deleted(object any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	name, _ := cache.DeletionHandlingObjectToName(object) // every pod has a name
	delete(b.holding, name.Name)
}

func (b *burst) counts() (releases, waiting int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.releases, len(b.waiting)
}

// takeLongestPause returns the longest time between two releases since the last call.
func (b *burst) takeLongestPause() (pause time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pause, b.longestPause = b.longestPause, 0
	return pause
}

func (b *burst) create(ctx context.Context, pod *corev1.Pod) {
	pod.GenerateName = "burst-"
	err := b.w.Client.Create(ctx, pod)
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && pod.Spec.NodeName != "" {
		b.reserved++
	} else if err != nil && ctx.Err() == nil && !strings.Contains(err.Error(), "exceeded quota") {
		b.failures = append(b.failures, err)
	}
}

// endSome frees half of the room, but only of a full quota, so that a release too many passes the limit.
func (b *burst) endSome(ctx context.Context) {
	var names []string
	b.mu.Lock()
	if len(b.holding) >= burstLimit {
		for name := range b.holding {
			names = append(names, name)
		}
	}
	b.mu.Unlock()
	for _, name := range names[:len(names)/2] {
		_ = b.w.Client.Delete(ctx, sandbox.NewPod(b.namespace, name, nil), client.GracePeriodSeconds(0)) // the next round tries again
	}
}

// flows waits for more releases than could have been on their way.
func (b *burst) flows() {
	b.w.Helper()
	before, _ := b.counts()
	b.w.Eventually(func() error {
		if now, _ := b.counts(); now <= before+burstLimit {
			return fmt.Errorf("%d releases since the burst was last looked at", now-before)
		}
		return nil
	})
}

// stop checks that the limit was reached and never passed, and returns the requests that failed.
func (b *burst) stop() []error {
	b.w.Helper()
	b.flows()
	b.cancel()
	b.workers.Wait()
	b.w.Logf("%d releases, %d reservations, %d failed requests", b.releases, b.reserved, len(b.failures))
	b.w.Must(verify.Equal("most pods past the gate at once", b.most, burstLimit))
	return b.failures
}
