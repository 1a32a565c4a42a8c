package gate_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// withWebhook returns the cluster that decides during the create, once it does. The test runs alone, since
// a change to anyone's terms may get a pod gated.
func withWebhook(t *testing.T) *world {
	w := alone(t).webhook().enter(t)
	w.decides()
	return w
}

func (w *world) decides() {
	ns := w.namespace()
	w.Eventually(func() error { return bornGated(w.pod(ns, w.unique("probe"), ""), false) })
}

// bornGated checks the pod that a create has returned.
func bornGated(pod *corev1.Pod, want bool) error {
	return verify.Equal(pod.Name+" created with the gate", charge.HasGate(pod.Spec.SchedulingGates), want)
}

// settled is limited, once Berth has seen the quota.
func (w *world) settled(hard string, annotations ...string) (string, *quota) {
	ns, q := w.limited(hard, annotations...)
	return ns, until(w, q, func(q *quota) error { return verify.Equal("limits", spelled(q.Status.Hard), hard) })
}

func TestAPodThatFitsIsNeverGated(t *testing.T) {
	w := withWebhook(t)
	before, _ := w.sample("berth_admitted_pods_total", "")
	ns, q := w.settled("cpu=3")
	first, large, small := w.pod(ns, "first", "cpu=2"), w.pod(ns, "large", "cpu=2"), w.pod(ns, "small", "cpu=1")
	w.Must(errors.Join(bornGated(first, false), bornGated(large, true), bornGated(small, false)))
	w.measures("berth_admitted_pods_total", "", before+2)
	w.uses(q, "cpu=3")
	w.remove(first)
	w.released(large)
}

func TestANewPodDoesNotPassInStrictOrder(t *testing.T) {
	w := withWebhook(t)
	stall := w.withSlowWatch("pods")
	w.decides()
	const pastItsPlace = 5500 * time.Millisecond
	for _, pause := range []time.Duration{0, pastItsPlace} {
		ns, _ := w.settled("cpu=3", "berth.dev/order=strict")
		stall(pause + lapse/2)
		first, large := w.pod(ns, "first", "cpu=2"), w.pod(ns, "large", "cpu=2")
		time.Sleep(pause)
		small := w.pod(ns, "small", "cpu=1")
		w.Must(errors.Join(bornGated(first, false), bornGated(large, true), bornGated(small, true)))
		w.waits(small, "behind an earlier pod")
	}
}

func TestWhatTheAPIServerSetsLastCostsNoRepeatedCreate(t *testing.T) {
	w := withWebhook(t)
	ns, _ := w.settled("cpu=1")
	limited, finished := newPod(ns, "limited", ""), newPod(ns, "finished", "cpu=2")
	limited.Spec.Resources, finished.Status.Phase = &corev1.ResourceRequirements{Limits: amounts("cpu=2")}, corev1.PodSucceeded
	w.create(limited, finished)
	w.waits(limited, "requested: cpu=2")
	w.waits(finished, "requested: cpu=2")
	w.Must(bornGated(w.pod(ns, "small", "cpu=1"), false))
}

func TestRacingCreatesPassNoLimit(t *testing.T) {
	w := withWebhook(t)
	ns, q := w.settled("pods=5")
	w.Must(verify.Equal("created", w.race(40, func(i int) error {
		pod := newPod(ns, "", "")
		// Without a token, or with the template's own, nothing tells one of these creates from another.
		pod.GenerateName, pod.Spec.AutomountServiceAccountToken = "same-", new(i%3 == 0)
		if i%3 == 1 {
			pod.Spec.Volumes = []corev1.Volume{{Name: "kube-api-access-fixed"}}
		}
		return w.Client.Create(w.Context(), pod)
	}), 40))
	until(w, q, func(q *quota) error {
		return errors.Join(verify.Equal("waiting", *q.Status.Waiting, 35), verify.Equal("use", spelled(q.Status.Used), "pods=5"))
	})
	var pods corev1.PodList
	w.Must(w.Client.List(w.Context(), &pods, client.InNamespace(ns)))
	free := 0
	for i := range pods.Items {
		if bornGated(&pods.Items[i], false) == nil {
			free++
		}
	}
	w.Must(verify.Equal("pods past the gate", free, 5))
}

func TestAPodEnlargedAfterItsLastPricing(t *testing.T) {
	w := withWebhook(t)
	ns, q := w.settled("cpu=2")
	// The second plugin has Berth called again and then the first, which only now adds its container.
	first := w.foreignWebhook(ns, admissionv1.Create, func(request admission.Request) admission.Response {
		if !bytes.Contains(request.Object.Raw, []byte("wants-more")) {
			return admission.Allowed("")
		}
		return admission.Patched("", jsonpatch.NewOperation("add", "/spec/containers/-", container("injected", "cpu=2", "")))
	})
	first.Webhooks[0].ReinvocationPolicy = new(admissionv1.IfNeededReinvocationPolicy)
	w.Must(w.Client.Update(w.Context(), first))
	w.foreignWebhook(ns, admissionv1.Create, func(admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/labels", pairs("wants-more=true")))
	})
	w.awaitInjection(ns)

	w.waits(w.pod(ns, "grows", "cpu=1"), "requested: cpu=3")
	w.released(w.pod(ns, "fits", ""))
	w.uses(q, "cpu=2")
}

func TestACreateThatFailsBeforeValidationGivesItsRoomBack(t *testing.T) {
	w := withWebhook(t)
	ns, q := w.settled("pods=1")
	dry := newPod(ns, "dry", "")
	w.Must(w.Client.Create(w.Context(), dry, client.DryRunAll))
	first := w.pod(ns, "first", "")
	w.Must(errors.Join(bornGated(dry, true), bornGated(first, false)))
	w.remove(first)
	w.uses(q, "pods=0")

	w.Must(verify.Contains(fmt.Sprint(w.Client.Create(w.Context(), newPod(ns, "Not-A-Name", ""))), "Invalid value"))
	w.released(w.pod(ns, "next", ""))
	w.uses(q, "pods=1")
}

func TestACreateThatSpansTwoLeaders(t *testing.T) {
	w := withWebhook(t)
	ns, q := w.settled("pods=1")
	var once sync.Once
	arrived, resume := make(chan struct{}), make(chan struct{})
	w.foreignWebhook(ns, admissionv1.Create, func(request admission.Request) admission.Response {
		if request.Name == "slow" {
			once.Do(func() {
				close(arrived)
				<-resume
			})
		}
		return admission.ValidationResponse(request.Name != "probe", "the slow webhook is there")
	})
	w.Eventually(func() error {
		return denial(w.Client.Create(w.Context(), newPod(ns, "probe", ""), client.DryRunAll), "the slow webhook is there")
	})

	slow, created := newPod(ns, "slow", ""), make(chan error)
	go func() { created <- w.Client.Create(w.Context(), slow) }()
	<-arrived
	w.restartBerth()
	w.released(w.pod(ns, "quick", ""))
	close(resume)
	w.Must(<-created)
	w.waits(slow)
	w.uses(q, "pods=1")
}

func (w *world) webhookURL(path string) string {
	config, err := stored(w, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: in("", "berth-gate")})
	w.Must(err)
	return strings.TrimSuffix(*config.Webhooks[0].ClientConfig.URL, contract.PathGate) + path
}

// goesAhead calls a webhook about a new pod as the API server does, and returns nil if it leaves the pod as it is.
func (w *world) goesAhead(path string, pod *corev1.Pod) error {
	review := reviewv1.AdmissionReview{Request: &reviewv1.AdmissionRequest{
		Resource: metav1.GroupVersionResource{Version: "v1", Resource: "pods"}, Operation: reviewv1.Create,
		Namespace: pod.Namespace, Object: runtime.RawExtension{Object: pod},
	}}
	body, err := json.Marshal(review)
	w.Must(err)
	response, err := scraper.Post(w.webhookURL(path), "application/json", bytes.NewReader(body))
	w.Must(err)
	w.Must(errors.Join(json.NewDecoder(response.Body).Decode(&review), response.Body.Close()))
	if answer := review.Response; !answer.Allowed || answer.Patch != nil {
		return fmt.Errorf("%s answers %v %s", path, answer.Result, answer.Patch)
	}
	return nil
}

func TestARepeatedValidationNeedsNoMoreRoom(t *testing.T) {
	w := withWebhook(t)
	ns, _ := w.settled("pods=1")
	pod := newPod(ns, "pod", "")
	w.Must(w.goesAhead(contract.PathGate, pod))
	pod.UID = "first"
	w.Must(errors.Join(w.goesAhead(contract.PathReserve, pod), w.goesAhead(contract.PathReserve, pod)))
	pod.UID = "second"
	w.Must(verify.Contains(fmt.Sprint(w.goesAhead(contract.PathReserve, pod)), "create the pod again"))
}

func TestCreatesThatLookAlikeKeepTheirOwnRoom(t *testing.T) {
	w := withWebhook(t)
	ns, _ := w.settled("cpu=9")
	large, small := newPod(ns, "", "cpu=2"), newPod(ns, "", "cpu=1")
	large.GenerateName, small.GenerateName = "same-", "same-"
	w.Must(errors.Join(w.goesAhead(contract.PathGate, large), w.goesAhead(contract.PathGate, small)))
	large.Name, large.UID, small.Name, small.UID = "same-large", "large", "same-small", "small"
	w.Must(errors.Join(w.goesAhead(contract.PathReserve, small), w.goesAhead(contract.PathReserve, large)))
	w.Must(bornGated(w.pod(ns, "next", "cpu=1"), false))
}

func TestAPodThatIsNeverStoredIsNotCountedAsWaiting(t *testing.T) {
	w := withWebhook(t)
	ns, q := w.settled("pods=0")
	w.Must(verify.Contains(fmt.Sprint(w.Client.Create(w.Context(), newPod(ns, "Not-A-Name", ""))), "Invalid value"))
	w.pod(ns, "real", "")
	q = until(w, q, func(q *quota) error { return verify.Equal("any waiting", *q.Status.Waiting > 0, true) })
	w.Must(verify.Equal("waiting", *q.Status.Waiting, 1))
}

func TestAnAdmissionRequestMayNotBeTooLarge(t *testing.T) {
	w := withWebhook(t)
	for size, want := range map[int]int{7 << 20: http.StatusBadRequest, 7<<20 + 1: http.StatusRequestEntityTooLarge} {
		response, err := scraper.Post(w.webhookURL(contract.PathGate), "application/json", bytes.NewReader(make([]byte, size)))
		w.Must(err)
		w.Must(errors.Join(response.Body.Close(), verify.Equal("status", response.StatusCode, want)))
	}
}
