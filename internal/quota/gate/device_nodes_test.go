package gate_test

import (
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/evict"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func TestAClaimIsPricedForTheNodesThatItsPodMayGoTo(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=40Gi")
		// The gate sees slices in order, and may see the pod after the first.
		w.create(r.slice(2, "80Gi"), r.slice(1, "40Gi", "40Gi"), r.template("any", 1))
		w.waits(r.from("anywhere", "any"), "can never fit", r.keys("memory=80Gi"))

		planned := sandbox.WithTemplate(newPod(r.ns, "planned", ""), "any")
		onNode(1)(planned)
		answer, err := w.asking("").WhyPlanned(w.Context(), r.ns, []runtime.Object{planned})
		w.Must(errors.Join(err, verify.Equal("would never fit", strings.Contains(w.asJSON(answer), "NeverFits"), false)))
		first := w.running(r.from("first", "any", onNode(1)))

		// This one may go to no node yet, so it is priced for all until one has its label.
		second := r.from("second", "any", r.onceLabelled)
		w.waits(second, "can never fit")
		r.open(1)
		w.waits(second, r.keys("requested: memory=40Gi, used: memory=40Gi"))
		w.Must(verify.Equal("advice to select smaller devices", w.explained("", second, `"reason":"NoRoom"`).WorstCase, ""))
		w.remove(first)
		w.running(second)
	})
}

func TestAPodWhoseDevicesAreRefusedGoesBackToTheQueue(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=120Gi")
		w.create(r.slice(1, "40Gi"), r.template("any", 1))
		pod := sandbox.WithTemplate(newPod("", "", ""), "any")
		r.onceLabelled(pod)
		job := newTasks(r.ns, "job", 1)
		job.Spec.Template.Spec = pod.Spec
		service := &appsv1.ReplicaSet{ObjectMeta: in(r.ns, "service")}
		labels := map[string]string{"app": service.Name}
		service.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		service.Spec.Template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod.Spec}
		service.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyAlways
		w.create(job, service)
		bare := r.from("bare", "any", r.onceLabelled)
		r.holds("memory=120Gi")
		w.splits(job, 1, 0)
		w.splits(service, 1, 0)
		w.released(bare)

		w.create(r.slice(2, "100Gi", "100Gi", "100Gi"))
		r.open(2)
		for _, owner := range []client.Object{job, service} {
			w.hasEvent(owner, evict.EventClaimOverQuota, "Deleted pod "+owner.GetName(), "exceeded quota: team")
		}
		// Nothing would make the bare pod again. It gets the room that the others have given up, and their replacements wait.
		w.running(bare)
		w.waitsWhole(job, 1, "asks 100Gi")
		w.waitsWhole(service, 1, "asks 100Gi")
		w.isIntact(job)

		w.patch(r.quota, `{"spec":{"hard":{%q:"300Gi"}}}`, r.driver+".devices.berth.dev/memory")
		r.holds("memory=300Gi")
	})
}

func TestOnlyThePodThatWasRefusedASharedClaimIsDeleted(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("memory=40Gi")
		w.create(r.slice(1, "40Gi"), r.claim("shared", 1))
		sharing := func(name string, option podOption) (*batchv1.Job, corev1.Pod) {
			job, pod := newTasks(r.ns, name, 1), newPod("", "", "")
			option(pod)
			pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimName: new("shared")}}
			job.Spec.Template.Spec = pod.Spec
			w.create(job)
			released, _ := w.splits(job, 1, 0)
			return job, released[0]
		}
		_, bystander := sharing("bystander", unscheduled)
		refused, _ := sharing("refused", r.onceLabelled)

		w.create(r.slice(2, "80Gi"))
		r.open(2)
		w.hasEvent(refused, evict.EventClaimOverQuota)
		w.waitsWhole(refused, 1)
		w.released(&bystander)
	})
}

func TestAGangWhoseDevicesAreRefusedGoesBackWhole(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=200Gi")
		job := newTraining(r.ns, "gang", 3)
		job.Spec.BackoffLimit, job.Spec.Template.Spec = new(int32(0)), sandbox.WithTemplate(&corev1.Pod{Spec: job.Spec.Template.Spec}, "one").Spec
		w.create(r.template("one", 1), job)
		w.splits(job, 3, 0)

		w.create(r.slice(1, "80Gi", "80Gi", "80Gi"))
		w.waitsWhole(job, 3, "a quota refused the devices")
		w.isIntact(job)
		r.holds("memory=0")
	})
}
