package gate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/quota/inspect"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// asJSON returns an answer as programs read it.
func (w *world) asJSON(answer any) string {
	text, err := json.Marshal(answer)
	w.Must(err)
	return string(text)
}

// explained waits until what a user is told about a pod has some parts, and returns it.
func (w *world) explained(user string, pod *corev1.Pod, parts ...string) (answer inspect.Pod) {
	w.Helper()
	asked := w.asking(user)
	w.Eventually(func() (err error) {
		answer, err = asked.Why(w.Context(), pod.Namespace, pod.Name)
		return errors.Join(err, verify.Contains(w.asJSON(answer), parts...))
	})
	return answer
}

func TestWhyNamesTheQuotaThatRefusesAClaim(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=1")
		// The pod is released before its claim is made. To delete a claim instead would not do: Kubernetes may miss that for an hour.
		noClaims := &corev1.ResourceQuota{ObjectMeta: in(r.ns, "no-claims"), Spec: corev1.ResourceQuotaSpec{Hard: amounts("count/resourceclaims.resource.k8s.io=0")}}
		template := r.template("t", 1)
		w.create(noClaims, template, r.slice(1, "40Gi", "40Gi"))
		w.Eventually(func() error {
			return denial(w.Client.Create(w.Context(), r.claim("probe", 1), client.DryRunAll), "exceeded quota: no-claims")
		})
		pod := r.from("pod", "t", r.onceLabelled)
		w.released(pod)
		r.delete(template)
		w.patch(pod, `{"metadata":{"labels":{"try":"without-template"}}}`)
		r.told(pod, `resource claim template "t"`) // from now on Kubernetes cannot use the old one
		w.create(r.template("t", 2))
		r.delete(noClaims)
		r.refuses(ownedBy(r.claim("probe", 2), pod, resourceapi.PodResourceClaimAnnotation, "t"), "exceeded quota: team")
		for _, user := range []string{"", w.viewer(r.ns)} {
			w.explained(user, pod, `"reason":"ClaimOverQuota"`, `"verdict":"DoesNotFit"`, "its claim t cannot be created: exceeded quota: team")
		}

		// The event about the refusal stays, and is no longer the cause.
		w.patch(r.quota, `{"spec":{"hard":{%q:"2"}}}`, r.driver+corev1.ResourceClaimsPerClass)
		w.patch(pod, `{"metadata":{"labels":{"try":"again"}}}`)
		w.explained("", pod, `"reason":"NotWaiting"`, "it is with the scheduler")
	})
}

func TestWhyNamesTheQuotaThatRefusesAnAllocation(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=60Gi")
		w.create(r.slice(1, "40Gi"), r.template("any", 1))
		pod := r.from("pod", "any", r.onceLabelled)
		r.holds("memory=40Gi")
		w.released(pod)
		w.create(r.slice(2, "80Gi"))
		r.open(2)
		answer := w.explained(w.viewer(r.ns), pod, `"reason":"ClaimOverQuota"`)
		w.Must(verify.Contains(answer.Message, "cannot be allocated: exceeded quota: team"))
	})
}

func TestWhyFollowsAClaimUntilTheSchedulerCanUseIt(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("pods=9")
		dying := r.claim("dying", 1)
		dying.Finalizers = []string{"example.com/keep"}
		w.create(r.slice(1, "40Gi"), dying)
		w.remove(dying)
		w.explained("", r.naming("late", "dying"), `"verdict":"DoesNotFit"`, "ResourceClaim dying is being deleted")

		// Admin access is for namespaces with a label, which this one loses after the template is stored.
		label := `{"metadata":{"labels":{"` + resourceapi.DRAAdminNamespaceLabelKey + `":%s}}}`
		w.patch(namespaceNamed(r.ns), label, `"true"`)
		w.create(r.requesting("admin", "exactly: {deviceClassName: CLASS, adminAccess: true}"))
		w.patch(namespaceNamed(r.ns), label, "null")
		pod := r.from("admin", "admin")
		w.released(pod)
		answer := w.explained("", pod, `"verdict":"DoesNotFit"`, "cannot be created", resourceapi.DRAAdminNamespaceLabelKey)
		w.Must(verify.Contains(answer.Message, "the scheduler does not look at it until claim admin"))
	})
}

func TestWhyNamesTheBindingConditionThatAPodWaitsFor(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("count=1")
		slice := r.slice(1, "40Gi")
		slice.Spec.Devices[0].BindingConditions, slice.Spec.Devices[0].BindingFailureConditions = []string{"Attached"}, []string{"Broken"}
		w.create(r.template("one", 1), slice)
		pod := r.from("pod", "one", r.onceLabelled)
		r.unschedulable(pod)
		r.open(1)
		answer := w.explained(w.viewer(r.ns), pod, `"verdict":"DoesNotFit"`, "has not reported the condition Attached")
		w.Must(verify.Equal("repeats the scheduler's old message", strings.Contains(answer.Message, "nodes are available"), false))

		w.Must(w.Client.Status().Patch(w.Context(), r.madeFor(pod), merge(`{"status":{"devices":[{"driver":%q,"pool":%q,"device":"d0","conditions":[`+
			`{"type":"Attached","status":"True","reason":"Done","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}]}}`, r.driver, slice.Name)))
		w.running(pod)
	})
}

// partitioned publishes one card of 80Gi, whole, in two halves and in four quarters.
func (r *rig) partitioned() {
	devices, counters := r.slice(1, "80Gi", "40Gi", "40Gi", "20Gi", "20Gi", "20Gi", "20Gi"), r.slice(1)
	devices.Spec.Pool.ResourceSliceCount = 2
	counters.Spec.Pool = devices.Spec.Pool
	quarters := func(numbers string) (text string) {
		for _, n := range numbers {
			text += fmt.Sprintf("quarter-%c: {value: 1}, ", n)
		}
		return text
	}
	r.Must(yaml.Unmarshal([]byte("[{name: card, counters: {"+quarters("0123")+"}}]"), &counters.Spec.SharedCounters))
	for i, numbers := range []string{"0123", "01", "23", "0", "1", "2", "3"} {
		r.Must(yaml.Unmarshal([]byte("[{counterSet: card, counters: {"+quarters(numbers)+"}}]"), &devices.Spec.Devices[i].ConsumesCounters))
	}
	r.create(devices, counters)
}

func TestWhySaysThatAPriceIsAWorstCase(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		const spread = "from 20Gi to 80Gi"
		r := w.newRig("memory=40Gi")
		r.partitioned()
		job := jobOfPods(r.ns, "job", 1, "")
		job.Spec.Template.Spec = sandbox.WithTemplate(newPod("", "", ""), "any").Spec
		w.create(r.template("any", 2), r.template("whole", 1, r.sized("80Gi")), r.template("quarters", 2, r.sized("20Gi")), job)
		pod := r.from("any", "any")
		w.explained("", pod, `"reason":"NeverFits"`, `"worstCase"`, spread)
		w.explained(w.viewer(r.ns), pod, `"worstCase"`, "the largest devices")
		w.answersAbout(w.asking(""), r.ns, "job/job", func(owner inspect.Owner) error { return verify.Contains(w.asJSON(owner), spread) })
		planned, err := w.asking("").WhyPlanned(w.Context(), r.ns, []runtime.Object{sandbox.WithTemplate(newPod(r.ns, "planned", ""), "any")})
		w.Must(errors.Join(err, verify.Contains(w.asJSON(planned), spread)))

		exact := w.explained("", r.from("whole", "whole"), `"reason":"NeverFits"`)
		w.Must(verify.Equal("an exact price is called a worst case", strings.Contains(w.asJSON(exact), "worstCase"), false))
		w.running(r.from("quarters", "quarters"))
	})
}

func TestWhyTellsHeldPartitionsFromThoseThatOverlapThem(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("pods=9")
		r.partitioned()
		w.create(r.template("halves", 2, r.sized("40Gi")), r.template("any", 1))
		w.running(r.from("halves", "halves"))
		w.explained("", r.from("any", "any"), "7 match, 2 held by claims in "+r.ns+" (2), and 5 overlap partitions that are in use")
	})
}
