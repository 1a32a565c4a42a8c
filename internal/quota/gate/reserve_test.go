package gate_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func pinned(namespace, name, requests string) *corev1.Pod {
	pod := newPod(namespace, name, requests)
	pod.Spec.NodeName = "simulated-1"
	return pod
}

func (w *world) resize(pod *corev1.Pod, cpu string) error {
	return w.Client.SubResource("resize").Patch(w.Context(), pod.DeepCopy(), client.RawPatch(types.StrategicMergePatchType,
		fmt.Appendf(nil, `{"spec":{"containers":[{"name":"main","resources":{"requests":{"cpu":%q}}}]}}`, cpu)))
}

func TestPodsWithNodeNameRace(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=5")
		admitted := w.race(20, func(i int) error { return w.Client.Create(w.Context(), pinned(ns, fmt.Sprint("pod-", i), "cpu=1")) })
		w.Must(verify.Equal("admitted", admitted, 5))
		w.uses(q, "cpu=5")
	})
}

func TestNodeNameFromAnotherPlugin(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("pods=1")
		w.foreignWebhook(ns, admissionv1.Create, func(admission.Request) admission.Response {
			return admission.Patched("", jsonpatch.NewOperation("add", "/spec/nodeName", "simulated-1"))
		})
		w.Eventually(func() error { return verify.Equal("node", w.probe(ns).Spec.NodeName, "simulated-1") })
		w.running(w.pod(ns, "first", ""))
		w.denied(w.Client.Create(w.Context(), newPod(ns, "second", "")), "exceeded quota")
	})
}

func TestResizesRace(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=8")
		var pods []*corev1.Pod
		for i := range 6 {
			pods = append(pods, w.running(w.pod(ns, fmt.Sprint("pod-", i), "cpu=1")))
		}
		w.Must(verify.Equal("admitted", w.race(6, func(i int) error { return w.resize(pods[i], "2") }), 2))
		w.uses(q, "cpu=8")

		// A waiting pod may take any size, and shrinking makes room for it.
		waiting := w.pod(ns, "waiting", "cpu=1")
		w.Must(w.resize(waiting, "5"))
		w.waits(waiting, "requested: cpu=5")
		for _, pod := range pods {
			w.Must(w.resize(pod, "250m"))
		}
		w.released(waiting)
		w.uses(q, "cpu=6500m")
	})
}

func TestMovesIntoAScopeRace(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, full := w.limited("pods=5")
		batch := newQuota(ns, "batch", "pods=2")
		batch.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}
		w.create(batch)
		var pods []*corev1.Pod
		for i := range 5 {
			pods = append(pods, w.running(w.pod(ns, fmt.Sprint("pod-", i), "")))
		}
		admitted := w.race(5, func(i int) error {
			return w.Client.Patch(w.Context(), pods[i], merge(`{"spec":{"activeDeadlineSeconds":3600}}`))
		})
		w.Must(verify.Equal("admitted", admitted, 2))
		w.uses(batch, "pods=2")
		w.uses(full, "pods=5")
	})
}

func TestPodFromBeforeGatingCannotSlipIn(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns := w.ungatedNamespace()
		early := newPod(ns, "early", "")
		early.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/other"}}
		w.create(early, newQuota(ns, "team", "pods=0"))
		w.patch(namespaceNamed(ns), `{"metadata":{"labels":{%q:""}}}`, aaq.GatingLabel)
		w.Eventually(func() error {
			return denial(w.Client.Patch(w.Context(), early, merge(`{"spec":{"schedulingGates":null}}`), client.DryRunAll), "exceeded quota")
		})
	})
}

func TestReleaseThatAnotherPluginSpoils(t *testing.T) {
	t.Parallel()
	for shown, change := range map[string]jsonpatch.Operation{
		"change nothing in a pod": jsonpatch.NewOperation("add", "/spec/activeDeadlineSeconds", 3600),
		"does not apply":          jsonpatch.NewOperation("add", "/metadata/annotations/seen", "true"),
		"put the scheduling":      jsonpatch.NewOperation("add", "/spec/schedulingGates", []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}),
	} {
		t.Run(shown, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				ns, q := w.limited("pods=0")
				batch := newQuota(ns, "batch", "pods=0")
				batch.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeTerminating}
				w.create(batch)
				pod := w.pod(ns, "pod", "")
				var calls atomic.Int32
				w.foreignWebhook(ns, admissionv1.Update, func(admission.Request) admission.Response {
					calls.Add(1)
					return admission.Patched("", change)
				})
				w.Eventually(func() error {
					_ = w.Client.Patch(w.Context(), pod.DeepCopy(), merge(`{}`), client.DryRunAll)
					return verify.Equal("called", calls.Swap(0) > 0, true)
				})

				start := time.Now()
				w.patch(q, `{"spec":{"hard":{"pods":"1"}}}`)
				w.waits(pod, "refused", shown)
				w.Eventually(func() error { return verify.Equal("retried", calls.Load() > 3, true) })
				// The API server may ask a webhook twice about one attempt.
				if attempts, most := calls.Load()/2, 2+2*time.Since(start).Seconds(); float64(attempts) > most {
					w.Errorf("%d attempts in %s", attempts, time.Since(start))
				}
			})
		})
	}
}

func TestDryRunsAndFailedCreatesCostNothing(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("pods=1")
		for i := range 3 {
			w.Must(w.Client.Create(w.Context(), pinned(ns, fmt.Sprint("dry-", i), ""), client.DryRunAll))
		}

		// Native quota runs after every webhook, so it fails a create that Berth has admitted.
		native := &corev1.ResourceQuota{ObjectMeta: in(ns, "native"), Spec: corev1.ResourceQuotaSpec{Hard: amounts("ephemeral-storage=1")}}
		w.create(native)
		failing := pinned(ns, "failing", "ephemeral-storage=2")
		w.Eventually(func() error {
			return denial(w.Client.Create(w.Context(), failing.DeepCopy(), client.DryRunAll), "exceeded quota: native")
		})
		w.denied(w.Client.Create(w.Context(), failing), "exceeded quota: native")
		next := w.pod(ns, "next", "")
		w.released(next)

		// A second create of a name fails for being that, and takes no room.
		w.Must(verify.Equal("already exists", apierrors.IsAlreadyExists(w.Client.Create(w.Context(), pinned(ns, "next", ""))), true))
		w.denied(w.Client.Create(w.Context(), pinned(ns, "dry", ""), client.DryRunAll), "exceeded quota: team")
		w.uses(q, "pods=1")
	})
}
