package gate_test

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func TestWayOfGatingIsChosen(t *testing.T) {
	inBothModes(t, func(w *world) {
		webhookErr := w.Client.Get(w.Context(), client.ObjectKey{Name: "berth-gate"}, &admissionv1.MutatingWebhookConfiguration{})
		policyErr := w.Client.Get(w.Context(), client.ObjectKey{Name: "berth-gate"}, &admissionv1.MutatingAdmissionPolicy{})
		w.Must(verify.Equal("a webhook gates", webhookErr == nil, w.mode == "webhook"))
		w.Must(verify.Equal("a policy gates", policyErr == nil, w.mode == "policy"))
	})
}

func TestRoomComesBack(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("requests.cpu=3 requests.memory=1Gi")
		first, second, third := w.pod(ns, "first", "cpu=2 memory=512Mi"), w.pod(ns, "second", "cpu=2"), w.pod(ns, "third", "cpu=2")
		w.running(first)
		w.waits(second, "exceeded quota: team, requested: requests.cpu=2, used: requests.cpu=2, limited: requests.cpu=3, free: requests.cpu=1")
		q = until(w, q, func(q *quota) error {
			return verify.Equal("waiting", q.Status.Waiting != nil && *q.Status.Waiting == 2, true)
		})
		w.Must(verify.Equal("summary", q.Status.Summary, "requests.cpu: 2/3, requests.memory: 512Mi/1Gi"))
		w.Must(verify.Equal("hard", spelled(q.Status.Hard), "requests.cpu=3 requests.memory=1Gi"))

		w.patch(first, `{"metadata":{"annotations":{%q:"0s"}}}`, sandbox.RunForAnnotation)
		w.running(second)
		w.stillGated(third)

		w.remove(second)
		w.running(third)
		w.uses(q, "requests.cpu=2 requests.memory=0")
	})
}

func TestRoomComesBackFromLostNode(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("pods=1 count/pods=5")
		lost := newPod(ns, "lost", "")
		lost.Spec.NodeName, lost.Spec.TerminationGracePeriodSeconds = "elsewhere", new(int64(2))
		// Without it, Kubernetes would in time remove a pod whose node does not exist.
		lost.Finalizers = []string{"example.com/keep"}
		w.create(lost)
		next := w.pod(ns, "next", "")
		w.waits(next, "pods=1")

		w.remove(lost)
		w.released(next)
		lost, err := stored(w, lost)
		w.Must(err)
		w.Must(verify.Equal("phase", lost.Status.Phase, corev1.PodPending))
		if early := time.Until(lost.DeletionTimestamp.Add(2 * time.Second)); early > 0 {
			w.Errorf("room came back %s before the deadline", early)
		}
		w.uses(q, "count/pods=2 pods=1")
	})
}

func TestBestEffortOrder(t *testing.T) {
	inBothModes(t, func(w *world) {
		high := &schedulingv1.PriorityClass{ObjectMeta: in("", w.unique("high")), Value: 10}
		w.create(high)
		ns, _ := w.limited("cpu=4")
		busy := w.pod(ns, "busy", "cpu=3")
		old, young, urgent := w.pod(ns, "z-old", "cpu=3"), w.pod(ns, "a-young", "cpu=3"), newPod(ns, "urgent", "cpu=3")
		urgent.Spec.PriorityClassName = high.Name
		w.Eventually(func() error { return w.Client.Create(w.Context(), urgent) })
		w.released(w.pod(ns, "small", "cpu=1"))
		w.queueIs(ns, "[urgent z-old a-young]")

		w.remove(busy)
		w.released(urgent)
		w.remove(urgent)
		w.released(old)
		w.queueIs(ns, "[a-young]")
		w.stillGated(young)
	})
}

func (w *world) queueIs(namespace, want string) *aaq.AAQJobQueueConfig {
	w.Helper()
	return until(w, &aaq.AAQJobQueueConfig{ObjectMeta: in(namespace, "aaqjqc")}, func(q *aaq.AAQJobQueueConfig) error {
		return verify.Equal("queue", fmt.Sprint(q.Status.PodsInJobQueue), want)
	})
}

func TestStrictOrder(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=4", "berth.dev/order=Strict")
		w.pod(ns, "busy", "cpu=3")
		large, small := w.pod(ns, "large", "cpu=2"), w.pod(ns, "small", "cpu=1")
		w.waits(small, "behind an earlier pod", "team", "requested: cpu=1", "free: cpu=1")

		w.patch(q, `{"metadata":{"annotations":null}}`)
		w.released(small)
		w.stillGated(large)
	})
}

func TestOverdrawnKeyHoldsOnlyItsUsers(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=4 memory=4Gi")
		busy := w.running(w.pod(ns, "busy", "memory=4Gi"))
		w.patch(q, `{"spec":{"hard":{"memory":"1Gi"}}}`)
		w.waits(w.pod(ns, "more", "memory=1Mi"), "free: memory=0")
		w.released(w.pod(ns, "other", "cpu=1"))
		w.uses(q, "cpu=1 memory=4Gi")
		w.running(busy)
	})
}

func TestOtherGates(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("pods=1")
		held := newPod(ns, "held", "")
		held.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/other"}}
		// As a restore from a backup makes it.
		restored := newPod(ns, "restored", "")
		restored.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: aaq.SchedulingGate}}
		w.create(held, restored)
		w.Must(verify.Equal("gates", fmt.Sprint(held.Spec.SchedulingGates), "[{example.com/other} {ApplicationAwareQuotaGate}]"))
		w.released(restored)
		w.uses(q, "pods=1")

		w.patch(held, `{"spec":{"schedulingGates":[{"name":%q}]}}`, aaq.SchedulingGate)
		w.waits(held, "pods=1")
		w.remove(restored)
		w.released(held)
	})
}

func TestPodsAreLetGo(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("pods=0")
		pod := w.pod(ns, "until-deleted", "")
		w.waits(pod)
		w.remove(q)
		w.released(pod)

		q = newQuota(ns, "team", "pods=0")
		w.create(q)
		pod = w.pod(ns, "until-ungated", "")
		w.waits(pod)
		until(w, q, func(q *quota) error { return enforced(q.Status.QuotaOverview, metav1.ConditionTrue) })
		w.patch(namespaceNamed(ns), `{"metadata":{"labels":{%q:null}}}`, aaq.GatingLabel)
		w.released(pod)
		w.uses(q, "pods=2")
		until(w, q, func(q *quota) error {
			return enforced(q.Status.QuotaOverview, metav1.ConditionFalse, "not enforced", "kubectl label namespace "+ns+" "+aaq.GatingLabel+"=true")
		})
	})
}

func TestOnlyBerthRemovesTheGate(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("pods=0")
		pod := w.pod(ns, "pod", "")
		w.denied(w.Client.Patch(w.Context(), pod, merge(`{"spec":{"schedulingGates":null}}`)), "only Berth may remove")
		w.patch(pod, `{"metadata":{"labels":{"other":"changes-are-fine"}}}`)
		w.waits(pod)
	})
}

func TestRefusedReleaseHoldsNoRoom(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("pods=0", "berth.dev/order=strict")
		unwanted, wanted := w.pod(ns, "unwanted", ""), w.pod(ns, "wanted", "")
		policy := w.refuseUpdates(unwanted)

		w.patch(q, `{"spec":{"hard":{"pods":"1"}}}`)
		w.released(wanted)
		w.remove(wanted)
		w.Must(verify.Equal("reason", w.waits(unwanted, "refused", "house rules").Reason, "ReleaseRefused"))
		w.uses(q, "pods=0")

		w.remove(policy)
		w.released(unwanted)
	})
}

func TestAReleaseThatAWebhookDeniesHoldsNoRoomWhateverTheCode(t *testing.T) {
	inBothModes(t, func(w *world) {
		for _, code := range []int32{http.StatusConflict, http.StatusTooManyRequests, http.StatusInternalServerError} {
			ns, q := w.limited("pods=0", "berth.dev/order=strict")
			unwanted, wanted := w.pod(ns, "unwanted", ""), w.pod(ns, "wanted", "")
			var attempts atomic.Int32
			w.foreignWebhook(ns, admissionv1.Update, func(request admission.Request) admission.Response {
				if request.Name != unwanted.Name {
					return admission.Allowed("")
				}
				if !*request.DryRun {
					attempts.Add(1)
				}
				return admission.Errored(code, errors.New("house rules"))
			})
			w.Eventually(func() error {
				return verify.Contains(fmt.Sprint(w.Client.Patch(w.Context(), unwanted, merge(`{}`), client.DryRunAll)), "house rules")
			})

			w.patch(q, `{"spec":{"hard":{"pods":"1"}}}`)
			w.released(wanted)
			// A release with no clear answer is repeated twice a second, and keeps its room meanwhile.
			if made := attempts.Load(); made == 0 || made > 3 {
				w.Errorf("%d attempts were denied with %d before the room went to the next pod", made, code)
			}
		}
	})
}

func TestEvents(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu=4")
		w.pod(ns, "busy", "cpu=2")
		pod := w.pod(ns, "pod", "cpu=3")
		first := w.waits(pod, "free: cpu=2")

		// Less is free, but for the same reason. The next write is the renewal before expiry.
		w.released(w.pod(ns, "small", "cpu=1"))
		renewed := w.waits(pod, "free: cpu=1")
		w.Must(verify.Equal("count", renewed.Count, 2))
		if age := renewed.LastTimestamp.Sub(first.LastTimestamp.Time); age < eventRenewal {
			w.Errorf("the event was renewed after %s", age)
		}

		w.patch(q, `{"spec":{"hard":{"cpu":"2"}}}`)
		w.waits(pod, "can never fit", "limited: cpu=2")
	})
}

func TestQueueListsTheFirstHundred(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("pods=0")
		var names []string
		for i := 105; i > 0; i-- {
			names = append(names, w.pod(ns, fmt.Sprint("pod-", i), "").Name)
		}
		until(w, w.queueIs(ns, fmt.Sprint(names[:100])), func(q *aaq.AAQJobQueueConfig) error { return verify.Equal("waiting", *q.Status.Waiting, 105) })
	})
}
