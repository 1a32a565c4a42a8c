package gate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
)

func (w *world) attachment(launcher *corev1.Pod) *corev1.Pod {
	w.Helper()
	pod := kubevirt.NewAttachment(w.running(launcher))
	w.Must(w.kubeVirt.Create(w.Context(), pod))
	return pod
}

func TestDisksAreAttachedAtFullQuota(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("pods=1 requests.memory=5Gi", "berth.dev/order=strict", "berth.dev/max-waiting=1")
		m := w.booted(ns, "a", 1, "4Gi")
		ahead := w.pod(ns, "ahead", "memory=9Gi")
		w.waits(ahead, "exceeded quota")
		w.running(w.attachment(m.Source))
		w.step(m.Migrate)
		w.running(w.attachment(m.Target))
		w.uses(q, "pods=1 requests.memory=4610985664")

		w.inMode(aaq.VirtualResources)
		w.uses(q, "pods=1 requests.memory=4Gi")
		w.running(w.attachment(m.Target))
		w.inMode(aaq.DedicatedVirtualResources)
		w.uses(q, "pods=0 requests.memory=0")

		w.remove(ahead)
		w.patch(q, `{"spec":{"hard":{"requests.memory":null}}}`)
		w.inMode(aaq.IgnoreVmiCalculator)
		w.uses(q, "pods=5")
		w.waits(w.attachment(m.Target), "requested: pods=1")
	})
}

func TestOnlyKubeVirtAttachesDisks(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("pods=1")
		m, tenant := w.booted(ns, "a", 1, "1Gi"), w.namespaceAdmin(ns)
		w.denied(tenant.Create(w.Context(), kubevirt.NewAttachment(m.Source)), onlyKubeVirt)
		elsewhere := kubevirt.NewAttachment(m.Source)
		elsewhere.Namespace = w.ungatedNamespace()
		w.denied(w.Client.Create(w.Context(), elsewhere), onlyKubeVirt)

		labelled := kubevirt.NewAttachment(m.Source)
		labelled.Spec.Containers[0].Name = "mine"
		w.Must(tenant.Create(w.Context(), labelled))
		w.waits(labelled, "requested: pods=1")

		pod := w.running(w.attachment(m.Source))
		pod.ResourceVersion = ""
		w.denied(tenant.Patch(w.Context(), pod.DeepCopy(), otherImage), keepsItsProgram)
		grown, debugged := pod.DeepCopy(), pod.DeepCopy()
		grown.Spec.Containers[0].Resources.Limits = amounts("cpu=8 memory=8Gi")
		w.denied(w.Client.SubResource("resize").Update(w.Context(), grown), keepsItsProgram)
		debugged.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{Name: "mine", Image: "mine"}}}
		w.denied(w.Client.SubResource("ephemeralcontainers").Update(w.Context(), debugged), keepsItsProgram)
		w.Must(tenant.Patch(w.Context(), pod, merge(`{"metadata":{"labels":{"team":"mine"}}}`)))
	})
}
