package gate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// unschedulable waits for the state in which an autoscaler adds a node for a pod.
func (r *rig) unschedulable(pods ...*corev1.Pod) {
	r.Helper()
	for _, pod := range pods {
		until(r.world, pod, func(p *corev1.Pod) error {
			return verify.Equal(p.Name+" unschedulable", slices.ContainsFunc(p.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
			}), true)
		})
	}
}

func TestAPoolScalesFromZeroByTheNumberOfDevices(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("count=2")
		// The pods ask through a narrower class than the quota's. The limit on another driver's devices does not concern them.
		small, other := r.class(w.unique("small"), r.sized("40Gi")), w.newRig("pods=1")
		w.create(small, sandbox.NewTemplate(r.ns, "one", small.Name, 1), newQuota(r.ns, "other", other.keys("count=0 memory=0")))
		first, second := r.from("a", "one"), r.from("b", "one")
		r.unschedulable(first, second)
		third := r.from("c", "one")
		w.waits(third, r.keys("requested: count=1, used: count=2"))

		w.create(r.slice(1, "40Gi", "40Gi", "40Gi"))
		w.running(first)
		w.running(second)
		r.holds("count=2")
		w.stillGated(third)
		w.remove(first)
		w.running(third)
	})
}

func TestAPoolScalesFromZeroUnderALimitOnCapacity(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		r := w.newRig("memory=80Gi requests.cpu=1")
		w.create(r.template("one", 1))
		w.waits(r.start(sandbox.WithTemplate(newPod(r.ns, "a-huge", "cpu=2"), "one")), "can never fit")
		first := r.from("b", "one", r.onceLabelled)
		r.unschedulable(first)
		second := r.from("c", "one", r.onceLabelled)
		w.waits(second, "no published device matches request gpu", "one workload at a time")
		r.madeFor(second) // a new leader orders the pods of one second by their last change
		third := r.from("d", "one", r.onceLabelled)
		w.waits(third, "one workload at a time")

		// The first pod is not allocated yet, and the others must leave it its room.
		w.restartBerth()
		w.create(r.slice(1, "40Gi", "40Gi", "40Gi"))
		w.released(second)
		w.waits(third, r.keys("requested: memory=40Gi, used: memory=80Gi"))
		r.open(1)
		w.running(first)
		w.running(second)
		r.holds("memory=80Gi requests.cpu=0")
	})
}

func TestDevicesThatTurnOutTooLargePassNoLimit(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("memory=40Gi")
		w.create(r.template("one", 1))
		first := r.from("a", "one")
		r.unschedulable(first)
		second := r.from("b", "one")
		w.waits(second, "one workload at a time")
		w.remove(first)
		r.unschedulable(second)

		w.create(r.slice(1, "80Gi"))
		r.told(second, r.keys("exceeded quota: team, requested: memory=80Gi"))
		r.holds("memory=0")
		w.Must(verify.Equal("allocated", r.madeFor(second).Status.Allocation != nil, false))
	})
}

func TestAPodIsPricedForEarlierSlicesThoughTheirWatchIsBehind(t *testing.T) {
	w := alone(t).policy().enter(t)
	stall := w.withSlowWatch("resourceslices")
	r := w.newRig("memory=40Gi")
	w.create(r.template("one", 1))
	stall(time.Second)
	w.create(r.slice(1, "80Gi"))
	w.waits(r.from("pod", "one"), "can never fit")
}

func TestAGangScalesAPoolFromZeroAsAWhole(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("count=4 memory=120Gi")
		job := jobOfOneGang(r.ns, "gang", 3)
		job.Spec.Template.Spec = sandbox.WithTemplate(&corev1.Pod{Spec: job.Spec.Template.Spec}, "one").Spec
		w.create(r.template("one", 1), job)
		r.holds("count=3 memory=0")
		later := r.from("later", "one")
		w.waits(later, "one workload at a time")

		w.create(r.slice(1, "40Gi", "40Gi", "40Gi", "40Gi"))
		w.waits(later, r.keys("requested: memory=40Gi, used: memory=120Gi"))
		w.Eventually(func() error {
			running, err := w.Kube.CoreV1().Pods(r.ns).List(w.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
			w.Must(err)
			return verify.Equal("running", len(running.Items), 3)
		})
	})
}

// plugin has a node's device plugin offer an extended resource.
func (r *rig) plugin(node int, resource string) {
	r.Helper()
	r.Must(r.Client.Status().Patch(r.Context(), &corev1.Node{ObjectMeta: in("", fmt.Sprint("simulated-", node))},
		merge(`{"status":{"capacity":{%[1]q:"8"},"allocatable":{%[1]q:"8"}}}`, resource)))
}

func onNode(node int) podOption {
	return func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: fmt.Sprint("simulated-", node)}
	}
}

func TestADevicePluginsGPUsStayUnderTheDeviceKeys(t *testing.T) {
	w := alone(t).policy().enter(t)
	r := w.newRig("count=2 gpu=9 memory=900Gi")
	asking := func(name string) *corev1.Pod { return limitedTo(r.ns, name, r.driver+"/gpu=1") }
	pinned := func(name string) *corev1.Pod {
		pod := asking(name)
		pod.Spec.NodeName = "simulated-3"
		return pod
	}
	slice := r.slice(1, "40Gi")
	w.create(slice)
	r.plugin(3, r.driver+"/gpu")
	reserved := r.start(asking("reserved"), unscheduled)
	r.holds("count=1 gpu=1 memory=40Gi")
	r.delete(reserved)

	gated := w.running(r.start(asking("gated"), onNode(3)))
	w.Must(verify.Equal("has a claim", gated.Status.ExtendedResourceClaimStatus != nil, false))
	direct := r.start(pinned("direct"))
	r.holds("count=2 gpu=2 memory=80Gi")
	w.denied(w.Client.Create(w.Context(), pinned("refused")), r.keys("requested: count=1"))
	third := r.start(asking("third"), onNode(3))
	w.waits(third, r.keys("requested: count=1, used: count=2"))

	// The next leader finds no published device, so only the receipts tell it the sizes.
	until(w, direct, func(p *corev1.Pod) error { return verify.Contains(p.Annotations["berth.dev/receipt"], "40Gi") })
	w.stopBerth()
	r.delete(slice)
	w.Must(w.startBerth(w.berth))
	w.patch(r.quota, `{"spec":{"hard":{%q:"3"}}}`, r.driver+charge.DeviceDomain+"count")
	w.running(third)
	r.holds("count=3 gpu=3 memory=80Gi")
	w.remove(gated)
	r.holds("count=2 gpu=2 memory=40Gi")
}

func TestADevicePluginsGPUIsChargedBesideAClaim(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r, cards := w.newRig("count=1"), w.newRig("pods=1")
		w.create(cards.slice(3, "1Gi"), r.slice(1, "40Gi"))
		r.plugin(3, r.driver+"/gpu")
		both := w.running(r.start(limitedTo(r.ns, "both", r.driver+"/gpu=1 "+resourceapi.ResourceDeviceClassPrefix+cards.driver+"=1")))
		w.Must(verify.Equal("requests of its claim", len(both.Status.ExtendedResourceClaimStatus.RequestMappings), 1))
		w.waits(r.start(limitedTo(r.ns, "next", r.driver+"/gpu=1")), r.keys("requested: count=1, used: count=1"))
	})
}

// Only two members have room for their devices, so the third is charged no memory.
func TestAGangThatHoldsMemoryInPartGoesBackForOthers(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("memory=200Gi")
		job := newTraining(r.ns, "gang", 3)
		pod := sandbox.WithTemplate(&corev1.Pod{Spec: job.Spec.Template.Spec}, "one")
		unscheduled(pod)
		job.Spec.Template.Spec = pod.Spec
		w.create(r.template("one", 1), job)
		w.splits(job, 3, 0)
		w.create(r.slice(1, "80Gi", "80Gi", "80Gi"))
		r.holds("memory=160Gi")
		later := r.from("later", "one")
		w.waits(later)

		w.patch(r.quota, `{"metadata":{"annotations":{%q:"5s"}}}`, aaq.GangTimeoutAnnotation)
		w.running(later)
	})
}
