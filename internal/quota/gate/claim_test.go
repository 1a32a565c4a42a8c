package gate_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/controlplane"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func ownedBy(claim *resourceapi.ResourceClaim, pod *corev1.Pod, annotation, value string) *resourceapi.ResourceClaim {
	claim.Annotations = map[string]string{annotation: value}
	claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
	return claim
}

// refuses waits until a claim cannot be created, as the API server takes a moment to load the webhook.
func (r *rig) refuses(claim *resourceapi.ResourceClaim, parts ...string) {
	r.Helper()
	r.Eventually(func() error {
		return denial(r.Client.Create(r.Context(), claim.DeepCopy(), client.DryRunAll), parts...)
	})
}

func TestALargerClaimIsAResize(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=3")
		claim := r.claim("c", 1)
		w.create(claim, r.template("one", 1))
		w.released(r.naming("pod", "c", unscheduled), r.from("other", "one", unscheduled))
		r.delete(claim)
		r.refuses(r.claim("c", 3), "exceeded quota: team", r.keys("requested: devices=2, used: devices=2"))
		w.denied(w.Client.Create(w.Context(), r.claim("c", 3)), "exceeded quota")
		r.holds("devices=2")
		w.create(r.claim("c", 2))
		r.holds("devices=3")
	})
}

func TestTheChargeFollowsTheClaim(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=3")
		template := r.template("t", 1)
		w.create(template, r.template("three", 3))
		blocker := r.from("blocker", "three", unscheduled)
		w.released(blocker)
		pod := r.from("pod", "t", unscheduled)
		claim := r.madeFor(pod)
		r.delete(template)
		w.create(r.template("t", 4))
		w.waits(pod, r.keys("requested: devices=1"))
		w.remove(blocker)
		w.released(pod)
		r.holds("devices=1")

		// Kubernetes makes a deleted claim again, from the template as it is then.
		r.delete(claim)
		r.told(pod, "exceeded quota: team")
		r.holds("devices=1")
		w.patch(r.quota, `{"spec":{"hard":{%q:"4"}}}`, r.driver+corev1.ResourceClaimsPerClass)
		w.patch(pod, `{"metadata":{"labels":{"try":"again"}}}`)
		r.holds("devices=4")
	})
}

func TestAClaimCannotBeSlippedToAReleasedPod(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=2")
		loose := r.claim("loose", 4)
		w.create(r.template("t", 1), loose)
		pod := r.from("pod", "t", unscheduled)
		w.released(pod)
		r.refuses(ownedBy(r.claim("planted", 4), pod, resourceapi.PodResourceClaimAnnotation, "t"), "exceeded quota")
		w.denied(w.Client.Update(w.Context(), ownedBy(loose, pod, resourceapi.PodResourceClaimAnnotation, "t")), "exceeded quota")
		r.holds("devices=1")
	})
}

func TestRacingClaimsPassNoLimit(t *testing.T) {
	inBothModes(t, func(w *world) {
		r := w.newRig("devices=9")
		const pods = 6
		for i := range pods {
			claim := r.claim(fmt.Sprint("c", i), 1)
			w.create(claim)
			w.released(r.naming(claim.Name, claim.Name, unscheduled))
			r.delete(claim)
		}
		r.refuses(r.claim("c0", 9), "exceeded quota")
		w.Must(verify.Equal("admitted", w.race(pods, func(i int) error { return w.Client.Create(w.Context(), r.claim(fmt.Sprint("c", i), 2)) }), 3))
		r.holds("devices=9")
	})
}

func TestALargerDeviceThanWasReservedMustFit(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		r := w.newRig("memory=60Gi")
		w.create(r.slice(1, "40Gi"), r.template("any", 1))
		pod := r.from("pod", "any", r.onceLabelled)
		w.released(pod)
		r.madeFor(pod)
		w.create(r.slice(2, "80Gi"))
		w.restartBerth()

		r.open(2)
		r.told(pod, r.keys("exceeded quota: team, requested: memory=40Gi"))
		r.holds("memory=40Gi")
		w.patch(r.quota, `{"spec":{"hard":{%q:"80Gi"}}}`, r.driver+".devices.berth.dev/memory")
		w.running(pod)
		r.holds("memory=80Gi")
	})
}

func TestAReplacedClaimIsChargedThoughTheWatchIsBehind(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		stall := w.withSlowWatch("resourceclaims")
		r := w.newRig("devices=2")
		claim := r.claim("c", 1)
		w.create(claim, r.template("two", 2))
		blocker := r.from("blocker", "two", unscheduled)
		w.released(blocker)
		r.madeFor(blocker)
		pod := r.naming("pod", "c", unscheduled)
		w.waits(pod, r.keys("requested: devices=1"))
		r.refuses(ownedBy(r.claim("probe", 9), blocker, resourceapi.PodResourceClaimAnnotation, "two"))

		stall(3 * time.Second)
		r.delete(claim)
		w.create(r.claim("c", 3))
		w.remove(blocker)
		r.holds("devices=0")
		w.waits(pod, "can never fit")
	})
}

func TestExtendedResourcesAreChargedOnce(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		r := w.newRig("devices=3 gpu=3 memory=120Gi")
		w.create(r.slice(1, "40Gi", "40Gi", "40Gi", "40Gi"), r.template("one", 1))
		asking := func(name, request string) *corev1.Pod {
			pod := newPod(r.ns, name, request)
			pod.Spec.Containers[0].Resources.Limits = amounts(request)
			return r.start(pod, r.onceLabelled)
		}
		byClaim := w.running(r.from("by-claim", "one"))
		byName := asking("by-name", r.driver+"/gpu=2")
		r.holds("devices=3 gpu=3 memory=120Gi")
		byClass := asking("by-class", resourceapi.ResourceDeviceClassPrefix+r.driver+"=1")
		w.waits(byClass, r.keys("gpu=1"))

		// The quota is full, so the allocation is admitted only if it adds nothing.
		r.open(1)
		w.Must(verify.Equal("has a claim", w.running(byName).Status.ExtendedResourceClaimStatus != nil, true))
		r.holds("devices=3 gpu=3 memory=120Gi")
		w.Must(w.Client.SubResource("resize").Patch(w.Context(), byName, merge(`{}`)))

		w.create(ownedBy(r.claim("forged", 1), byName, resourceapi.ExtendedResourceClaimAnnotation, "true"))
		w.waits(r.naming("free-rider", "forged"), "exceeded quota")
		w.remove(byClaim)
		w.running(byClass)
		r.holds("devices=3 gpu=3 memory=120Gi")
	})
}

func TestWithoutDRA(t *testing.T) {
	t.Parallel()
	options, err := controlplane.Options(sandbox.Options{EmulatedVersion: "1.34", NoDRA: true})
	verify.Must(t, err)
	if err := sandbox.Temporary(context.WithoutCancel(t.Context()), options, func(s *sandbox.Sandbox) error {
		t.Run("quota", func(t *testing.T) {
			w := &world{T: verify.T{TB: t}, cluster: &cluster{Sandbox: s}}
			_, err := s.Kube.ResourceV1().DeviceClasses().List(t.Context(), metav1.ListOptions{})
			w.Must(verify.Equal("DRA served", client.IgnoreNotFound(err) != nil || err == nil, false))
			ns, q := w.limited("gpu.devices.berth.dev/count=1 requests.nvidia.com/gpu=1")
			gpu := func(name string) *corev1.Pod {
				pod := sandbox.WithTemplate(newPod(ns, name, "nvidia.com/gpu=1"), "absent")
				pod.Spec.Containers[0].Resources.Limits = amounts("nvidia.com/gpu=1")
				w.create(pod)
				return pod
			}
			first := w.running(gpu("first"))
			second := gpu("second")
			w.waits(second, "exceeded quota")
			w.remove(first)
			w.running(second)
			w.uses(q, "gpu.devices.berth.dev/count=0 requests.nvidia.com/gpu=1")
		})
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

func TestADeviceThatLeavesKeepsItsPriceThroughARestart(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		r := w.newRig("memory=120Gi")
		small := r.slice(2, "40Gi", "20Gi")
		w.create(r.slice(1, "80Gi"), small, r.template("any", 1, "!("+r.sized("20Gi")+")"), r.claim("c", 1))
		gated := r.from("gated", "any", r.onceLabelled)
		r.holds("memory=80Gi")
		r.open(2)
		w.running(gated)
		first := w.running(r.naming("first", "c", r.onceLabelled))
		pinned := w.running(r.naming("pinned", "c", func(p *corev1.Pod) { p.Spec.NodeName = first.Spec.NodeName }))
		r.delete(first)
		for pod, price := range map[*corev1.Pod]string{gated: "40Gi", pinned: "20Gi"} {
			until(w, pod, func(p *corev1.Pod) error { return verify.Contains(p.Annotations[contract.ReceiptAnnotation], price) })
		}
		w.stopBerth()
		r.delete(small)
		w.Must(w.startBerth(w.berth))
		w.waits(r.from("next", "any"), r.keys("requested: memory=80Gi, used: memory=60Gi"))
	})
}
