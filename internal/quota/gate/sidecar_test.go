package gate_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/evaluator"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// withSidecars lists sidecars in the AAQ object until the end of a test, which must run alone.
func (w *world) withSidecars(n int) {
	w.patch(installation(), `{"spec":{"configuration":{"sidecarEvaluators":[%s]}}}`, strings.Join(slices.Repeat([]string{`{"name":"pricing"}`}, n), ","))
	w.Cleanup(func() {
		w.Must(w.Client.Patch(context.Background(), installation(), merge(`{"spec":{"configuration":{"sidecarEvaluators":null}}}`)))
	})
}

// sidecar serves a price for the pods of one namespace, on a socket of a new name.
func (w *world) sidecar(namespace string, price evaluator.Func) (stop func()) {
	ctx, cancel := context.WithCancel(w.Context())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := evaluator.Serve(ctx, w.SocketsDir(), func(ctx context.Context, request evaluator.Request) (corev1.ResourceList, error) {
			if request.Pod.Namespace != namespace || request.Finished() {
				return nil, nil
			}
			return price(ctx, request)
		}); err != nil {
			w.Error(err)
		}
	})
	stop = func() {
		cancel()
		serving.Wait()
	}
	w.Cleanup(stop)
	return stop
}

// byAnnotation charges what an annotation says, and does not match a pod without it.
func byAnnotation(name string) evaluator.Func {
	return func(_ context.Context, request evaluator.Request) (corev1.ResourceList, error) {
		if text, present := request.Pod.Annotations[name]; present {
			return amounts(text), nil
		}
		return nil, nil
	}
}

func priced(pod *corev1.Pod, price string) *corev1.Pod {
	pod.Annotations = map[string]string{"price": price}
	return pod
}

func (w *world) pricedPod(namespace, name, price string) *corev1.Pod {
	w.Helper()
	pod := priced(newPod(namespace, name, "cpu=1"), price)
	w.create(pod)
	return pod
}

func counted(overview aaq.QuotaOverview, parts ...string) error {
	if condition := meta.FindStatusCondition(overview.Conditions, aaq.ConditionCounted); condition != nil && condition.Status == metav1.ConditionFalse {
		return verify.Contains(condition.Message, parts...)
	}
	return errors.New("the quota has no false condition Counted")
}

func TestSidecarsAreSummedAndReplaceThePrice(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=9 pods=9 example.com/seats=3 cpu/vmi=9")
		earlier := w.running(w.pricedPod(ns, "earlier", "example.com/seats=1"))
		w.uses(q, "cpu=1 cpu/vmi=0 example.com/seats=0 pods=1")

		w.sidecar(ns, byAnnotation("price"))
		w.sidecar(ns, byAnnotation("surcharge"))
		w.withSidecars(2)
		both := priced(newPod(ns, "both", "cpu=1"), "cpu=2 example.com/seats=1")
		both.Annotations["surcharge"] = "cpu=500m"
		w.create(both)
		w.released(both, w.pod(ns, "ordinary", "cpu=1"), w.pricedPod(ns, "free", ""))
		w.uses(q, "cpu=3500m cpu/vmi=0 example.com/seats=2 pods=1")

		m := w.booted(ns, "a", 2, "1Gi")
		w.patch(m.Source, `{"metadata":{"annotations":{"price":"example.com/seats=1"}}}`)
		w.uses(q, "cpu=3705m cpu/vmi=2 example.com/seats=3 pods=2")
		late := w.pricedPod(ns, "late", "example.com/seats=1")
		w.waits(late, "requested: example.com/seats=1")
		w.Must(w.Client.Status().Patch(w.Context(), earlier, merge(`{"status":{"phase":"Succeeded"}}`)))
		w.released(late)

		w.withSidecars(0)
		w.uses(q, "cpu=4205m cpu/vmi=2 example.com/seats=0 pods=5")
		until(w, both, func(pod *corev1.Pod) error {
			return verify.Equal("receipt", pod.Annotations[contract.ReceiptAnnotation], "")
		})
	})
}

func TestSidecarIsAskedOnce(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, _ := w.limited("pods=1")
		var (
			mu    sync.Mutex
			asked []string
		)
		w.sidecar(ns, func(_ context.Context, request evaluator.Request) (corev1.ResourceList, error) {
			pods, err := request.Pods()
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, fmt.Sprintf("%s with %d gates among %d", request.Pod.Name, len(request.Pod.Spec.SchedulingGates), len(pods)))
			return amounts("pods=1"), err
		})
		w.withSidecars(1)
		first := w.running(w.pod(ns, "first", ""))
		second := w.pod(ns, "second", "")
		w.waits(second, "exceeded quota")
		w.patch(newQuota(ns, "team", ""), `{"spec":{"hard":{"pods":3}}}`)
		w.running(second)
		third := pinned(ns, "third", "")
		w.create(third)
		w.Must(w.Client.Status().Patch(w.Context(), first, merge(`{"status":{"message":"changed"}}`)))
		w.waits(w.pod(ns, "fourth", ""), "exceeded quota")

		mu.Lock()
		defer mu.Unlock()
		w.Must(verify.Equal("questions", strings.Join(asked, ", "),
			"first with 0 gates among 1, second with 0 gates among 2, third with 0 gates among 3, fourth with 0 gates among 4"))
	})
}

func TestSidecarDiesAndReturns(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=6")
		stop := w.sidecar(ns, byAnnotation("price"))
		w.withSidecars(1)
		running, leaving := w.running(w.pricedPod(ns, "running", "cpu=3")), w.running(w.pod(ns, "leaving", "cpu=3"))
		known := w.pricedPod(ns, "known", "cpu=2")
		w.waits(known, "exceeded quota")

		stop()
		low, high := w.pricedPod(ns, "low", "cpu=1"), priced(newPod(ns, "high", ""), "cpu=1")
		high.Spec.PriorityClassName = "system-cluster-critical"
		w.create(high)
		w.Must(verify.Equal("reason", w.waits(high, "0 of 1 sidecar evaluators answer").Reason, "WaitingForPrice"))
		w.Must(verify.Contains(fmt.Sprint(w.Client.Create(w.Context(), pinned(ns, "pinned", ""))), "0 of 1 sidecar evaluators answer"))
		w.patch(running, `{"metadata":{"labels":{"updates":"still-work"}}}`)
		w.denied(w.Client.Patch(w.Context(), running, merge(`{"metadata":{"annotations":{%q:"{}"}}}`, contract.ReceiptAnnotation)), "only Berth may write")
		w.released(w.pod(w.namespace(), "under-no-quota", ""))
		w.remove(leaving)
		w.released(known)
		w.uses(q, "cpu=5")

		// The prices outlive the controller too.
		w.stopBerth()
		w.patch(q, `{"metadata":{"labels":{"status":"stale"}}}`)
		w.Must(w.Client.Status().Patch(w.Context(), q, merge(`{"status":{"used":null}}`)))
		w.Must(w.startBerth(w.berth))
		w.uses(q, "cpu=5")

		w.sidecar(ns, byAnnotation("price"))
		w.released(high)
		w.waits(low, "exceeded quota")
	})
}

func TestRunningPodWithoutAPriceClosesItsQuotas(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		label, q := w.sharedQuota("cpu=4")
		ns, neighbour := w.namespace(label), w.namespace(label)
		w.running(w.pricedPod(ns, "secret-name", "cpu=4"))
		var mended atomic.Bool
		w.sidecar(ns, func(ctx context.Context, request evaluator.Request) (corev1.ResourceList, error) {
			if !mended.Load() {
				panic("no price list")
			}
			return byAnnotation("price")(ctx, request)
		})
		w.withSidecars(1)
		pod := w.pod(neighbour, "pod", "cpu=1")
		w.waits(pod, "a pod in namespace "+ns+" cannot be priced", "no price list")
		until(w, q, func(q *clusterQuota) error {
			return counted(q.Status.QuotaOverview, "pod secret-name in namespace "+ns)
		})
		until(w, viewOf(q, neighbour), func(v *appliedView) error { return counted(v.Status.QuotaOverview, "a pod in namespace "+ns) })

		mended.Store(true)
		w.waits(pod, "used: cpu=4")
		w.Must(verify.Equal("still in doubt", counted(w.clusterUses(q, "cpu=4").Status.QuotaOverview) == nil, false))
	})
}

func TestUnmatchedAndFinishedPodsCloseNoQuota(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=3")
		unmatched := w.running(w.pod(ns, "unmatched", "cpu=1"))
		stop := w.sidecar(ns, byAnnotation("price"))
		w.withSidecars(1)
		w.hasReceipt(unmatched, `"unmatched":true`)
		finished := w.running(w.pricedPod(ns, "finished", "cpu=2"))
		w.uses(q, "cpu=3")
		stop()
		w.stopBerth()
		w.Must(w.Client.Status().Patch(w.Context(), finished, merge(`{"status":{"phase":"Succeeded"}}`)))
		w.Must(w.startBerth(w.berth))
		w.Must(verify.Equal("in doubt", counted(w.uses(q, "cpu=1").Status.QuotaOverview) == nil, false))
	})
}

func TestHangingPodsTakeFewCalls(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=9")
		var calls atomic.Int32
		answer := make(chan struct{})
		w.sidecar(ns, func(ctx context.Context, _ evaluator.Request) (corev1.ResourceList, error) {
			calls.Add(1)
			select {
			case <-answer:
			case <-ctx.Done():
			}
			return nil, nil
		})
		w.withSidecars(1)
		for i := range 6 {
			w.pod(ns, fmt.Sprint("pod-", i), "cpu=1")
		}
		w.Eventually(func() error { return verify.Equal("calls", calls.Load(), 4) })
		time.Sleep(2 * time.Second) // two more turns
		w.Must(verify.Equal("calls", calls.Load(), 4))
		close(answer)
		w.uses(q, "cpu=6")
	})
}

func TestPinnedPodBesideOneThatNobodyAsksAbout(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=4")
		held := newPod(ns, "held", "cpu=1")
		held.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/other"}}
		w.create(held)
		w.restartBerth()
		w.sidecar(ns, byAnnotation("price"))
		w.withSidecars(1)
		w.create(priced(pinned(ns, "pinned", ""), "cpu=2"))
		w.uses(q, "cpu=2")
	})
}

func TestBadOrSlowAnswersHoldOnlyTheirPods(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=9")
		answer := make(chan struct{})
		w.sidecar(ns, func(ctx context.Context, request evaluator.Request) (corev1.ResourceList, error) {
			if request.Pod.Name == "slow" {
				select {
				case <-answer:
				case <-ctx.Done():
				}
			}
			return byAnnotation("price")(ctx, request)
		})
		w.withSidecars(1)
		slow, negative := w.pricedPod(ns, "slow", "cpu=2"), w.pricedPod(ns, "negative", "cpu=-1")
		good := w.running(w.pricedPod(ns, "good", "cpu=3"))
		w.waits(slow, "has not answered yet")
		w.waits(negative, `cpu is "-1": must not be negative`)

		w.patch(good, `{"metadata":{"annotations":{"price":"cpu=-5"}}}`)
		close(answer)
		w.patch(negative, `{"metadata":{"annotations":{"price":"cpu=1"}}}`)
		w.uses(q, "cpu=6")
	})
}

func TestChangeThatRaisesASidecarsPriceMustFit(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=4")
		w.sidecar(ns, byAnnotation("price"))
		w.withSidecars(1)
		pod := w.running(w.pricedPod(ns, "pod", "cpu=1"))
		reprice := func(price string, options ...client.PatchOption) error {
			return w.Client.Patch(w.Context(), pod, merge(`{"metadata":{"annotations":{"price":%q}}}`, price), options...)
		}
		w.Eventually(func() error { return denial(reprice("cpu=5", client.DryRunAll), "requested: cpu=4, used: cpu=1") })
		w.Must(reprice("cpu=3"))
		w.hasReceipt(pod, `"sidecars":{"cpu":"3"}`)
		w.denied(w.Client.Create(w.Context(), priced(pinned(ns, "large", ""), "cpu=2")), "requested: cpu=2, used: cpu=3")
		w.create(priced(pinned(ns, "small", "cpu=8"), "cpu=1"))
		w.uses(q, "cpu=4")
	})
}
