package gate_test

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// failCreates has somebody else's validating webhook, which is called beside Berth's, refuse every create of a
// resource in a namespace. It then makes such creates, one after another, until the test ends.
func (w *world) failCreates(group, resource string, newObject func(attempt int) client.Object) {
	w.Helper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Denied("house rules")
	})})
	w.Cleanup(server.Close)
	rule := on(admissionv1.Create, resource)
	rule.APIGroups = []string{group}
	w.create(&admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: in("", w.unique("another")),
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name:              "other.example.com",
			ClientConfig:      admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			NamespaceSelector: only(newObject(0).GetNamespace()),
			Rules:             []admissionv1.RuleWithOperations{rule},
			SideEffects:       new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		}},
	})
	w.Eventually(func() error {
		return denial(w.Client.Create(w.Context(), newObject(0), client.DryRunAll), "house rules")
	})

	var creates sync.WaitGroup
	w.Cleanup(creates.Wait)
	creates.Go(func() {
		for attempt := 1; w.Context().Err() == nil; attempt++ {
			creates.Go(func() {
				if w.Client.Create(w.Context(), newObject(attempt)) == nil {
					w.Error("a create did not fail")
				}
			})
			time.Sleep(lapse / 8)
		}
	})
}

func TestAWriteThatItsOwnQuotaRefusesReservesNothing(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, shared := w.sharedQuota("requests.storage=100Gi cpu=8")
		a, b := w.namespace(label), w.namespace(label)
		own := newQuota(a, "team", "requests.storage=10Gi")
		native := &corev1.ResourceQuota{ObjectMeta: in(a, "native"), Spec: corev1.ResourceQuotaSpec{Hard: amounts("cpu=1")}}
		w.create(own, native)
		w.managedIs(own, "requests.storage=10Gi")
		until(w, native, func(q *corev1.ResourceQuota) error { return verify.Equal("use", spelled(q.Status.Used), "cpu=0") })
		for _, large := range []client.Object{claim(a, "large", "", "100Gi"), pinned(a, "pinned", "cpu=8"), newPod(a, "plain", "cpu=8")} {
			w.Eventually(func() error { return denial(w.Client.Create(w.Context(), large, client.DryRunAll), "exceeded quota") })
		}

		w.denied(w.Client.Create(w.Context(), claim(a, "large", "", "100Gi")), "exceeded quota: "+managed(own).Name, "limited: requests.storage=10Gi")
		w.denied(w.Client.Create(w.Context(), pinned(a, "pinned", "cpu=8")), "exceeded quota: native")
		w.denied(w.Client.Create(w.Context(), newPod(a, "plain", "cpu=8")), "exceeded quota: native")
		w.create(claim(b, "small", "", "1Gi"), pinned(b, "small", "cpu=1"), claim(a, "fits", "", "10Gi"))
		w.clusterUses(shared, "cpu=1 requests.storage=11Gi")
	})
}

func TestFailingCreatesDoNotStarveAWaitingPod(t *testing.T) {
	t.Parallel()
	for name, newObject := range map[string]func(namespace string, attempt int) client.Object{
		"pods that can wait":    func(ns string, attempt int) client.Object { return newPod(ns, fmt.Sprint("pod-", attempt), "cpu=1") },
		"pods that cannot wait": func(ns string, attempt int) client.Object { return pinned(ns, fmt.Sprint("pod-", attempt), "cpu=1") },
		"one name":              func(ns string, _ int) client.Object { return pinned(ns, "pod", "cpu=1") },
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(w *world) {
				label, shared := w.sharedQuota("cpu=8")
				a, b := w.namespace(label), w.namespace(label)
				w.failCreates("", "pods", func(attempt int) client.Object { return newObject(a, attempt) })
				// Under policy gating, a pod that can wait takes no room before it is stored.
				if w.mode == "webhook" || name != "pods that can wait" {
					until(w, shared, func(q *clusterQuota) error {
						return verify.Equal("room is held", q.Status.Total.Used.Cpu().Sign() > 0, true)
					})
				}
				w.released(w.pod(b, "whole", "cpu=8"))
			})
		})
	}
}

func TestFailingClaimsDoNotStarveAWaitingPod(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("count=3")
		small := r.claim("shared", 1)
		w.create(r.slice(1, "1Gi", "1Gi", "1Gi"), r.template("two", 2), small)
		w.released(r.naming("released", "shared", unscheduled))
		r.delete(small)
		w.failCreates(resourceapi.GroupName, "resourceclaims", func(int) client.Object { return r.claim("shared", 3) })
		r.holds("count=3")
		w.released(r.from("waits", "two", unscheduled))
	})
}

func TestFailingCreatesDoNotStarveAWriteThatCannotWait(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, shared := w.sharedQuota("requests.storage=100Gi")
		a, b := w.namespace(label), w.namespace(label)
		w.failCreates("", "persistentvolumeclaims", func(int) client.Object { return claim(a, "large", "", "100Gi") })
		w.clusterUses(shared, "requests.storage=100Gi")
		w.denied(w.Client.Create(w.Context(), claim(b, "small", "", "1Gi")), "requests.storage=100Gi is held by writes that were admitted and are not stored yet")
		w.Eventually(func() error { return w.Client.Create(w.Context(), claim(b, "small", "", "1Gi")) })
	})
}

func TestWaitingPodsAreBounded(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, shared := w.sharedQuota("memory=1Gi")
		w.patch(shared, `{"metadata":{"annotations":{"berth.dev/max-waiting":"100"}}}`)
		ns := w.namespace(label)
		q := newQuota(ns, "team", "cpu=1", "berth.dev/max-waiting=3")
		db := newStatefulSet(ns, 1, "cpu=1")
		w.create(q, db)
		w.serves(db, 1, firstImage)
		for i := range 3 {
			w.waits(w.pod(ns, fmt.Sprint("waits-", i), "cpu=1"))
		}
		refusal := func(parts ...string) func() error {
			return func() error {
				return denial(w.Client.Create(w.Context(), newPod(ns, "more", "cpu=1"), client.DryRunAll), parts...)
			}
		}
		w.Eventually(refusal("too many pods wait"))
		w.denied(w.Client.Create(w.Context(), newPod(ns, "more", "cpu=1")), "3 do, and at most 3 may, by the annotation berth.dev/max-waiting on quota team")

		// Neither a pod that need not wait nor a replacement is refused.
		w.running(w.pod(ns, "free", ""))
		w.roll(db)
		w.serves(db, 1, nextImage)
		failures, err := w.Kube.CoreV1().Events(ns).List(w.Context(), metav1.ListOptions{FieldSelector: "reason=FailedCreate"})
		w.Must(err)
		w.Must(verify.Equal("failed creates", len(failures.Items), 0))

		w.patch(q, `{"metadata":{"annotations":null}}`)
		w.waits(w.pod(ns, "more", "cpu=1"))
		w.patch(shared, `{"metadata":{"annotations":{"berth.dev/max-waiting":"4"}}}`)
		w.Eventually(func() error {
			return denial(w.Client.Create(w.Context(), newPod(ns, "last", "cpu=1"), client.DryRunAll), "at most 4 may", "cluster quota "+shared.Name)
		})
	})
}

func TestNothingIsReleasedInANamespaceThatIsBeingDeleted(t *testing.T) {
	inBothModes(t, func(w *world) {
		label, shared := w.sharedQuota("cpu=2")
		doomed, other := w.namespace(label), w.namespace(label)
		// This keeps the namespace's pods there, so that they can be looked at.
		w.refuse(doomed, "pods", admissionv1.Delete, "false")
		stays, first := w.running(w.pod(doomed, "stays", "cpu=1")), w.running(w.pod(other, "first", "cpu=1"))
		w.Eventually(func() error {
			return verify.Contains(fmt.Sprint(w.Client.Delete(w.Context(), stays, client.DryRunAll)), "house rules")
		})
		early := w.pod(doomed, "early", "cpu=1")
		w.waits(early)
		late := w.pod(other, "late", "cpu=1")
		w.waits(late)

		w.remove(namespaceNamed(doomed))
		w.remove(first)
		w.released(late)
		w.stillGated(early)
		w.clusterUses(shared, "cpu=2")
	})
}

func TestTheEventOfAPodUnderManyKeysIsShort(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		q, pod := newQuota(w.namespace(), "team", ""), newPod("", "wide", "")
		limits := corev1.ResourceList{}
		for i := range 256 {
			name := fmt.Sprintf("%s.example.com/r%d", strings.Repeat("x", 40), i)
			limits[corev1.ResourceName(name)], q.Spec.Hard[corev1.ResourceName("requests."+name)] = amounts("n=2")["n"], amounts("n=1")["n"]
		}
		pod.Namespace, pod.Spec.Containers[0].Resources.Limits = q.Namespace, limits
		w.create(q, pod)
		event := w.waits(pod, "exceeded quota", "more keys")
		w.Must(verify.Equal("message is under 2 KiB", len(event.Message) < 2048, true))
	})
}
