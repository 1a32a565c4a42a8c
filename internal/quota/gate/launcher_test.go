package gate_test

import (
	"context"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const onlyKubeVirt = "only system:serviceaccount:kubevirt:kubevirt-controller may"

func TestOnlyKubeVirtMakesLaunchers(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("instances/vmi=2 pods=4")
		m, other := w.booted(ns, "a", 1, "1Gi"), w.booted(ns, "other", 1, "1Gi")
		try := func(pod *corev1.Pod, format string, args ...any) error {
			return w.Client.Patch(w.Context(), pod.DeepCopy(), merge(format, args...))
		}
		const owner = `{"metadata":{"ownerReferences":[{"apiVersion":"kubevirt.io/v1","kind":"VirtualMachineInstance","name":%q,"uid":%q}]}}`

		w.denied(w.Client.Create(w.Context(), kubevirt.NewLauncher(m.Instance)), onlyKubeVirt)
		elsewhere := kubevirt.NewLauncher(m.Instance)
		elsewhere.Namespace = w.ungatedNamespace()
		w.denied(w.Client.Create(w.Context(), elsewhere), onlyKubeVirt)

		// Half a disguise is an ordinary pod, and cannot be completed.
		owned, labelled := kubevirt.NewLauncher(m.Instance), kubevirt.NewLauncher(m.Instance)
		owned.Labels, labelled.OwnerReferences = nil, nil
		w.create(owned, labelled)
		w.uses(q, "instances/vmi=2 pods=4")
		w.denied(try(owned, `{"metadata":{"labels":{"kubevirt.io":"virt-launcher"}}}`), onlyKubeVirt)
		w.denied(w.Client.Status().Patch(w.Context(), owned.DeepCopy(), merge(`{"metadata":{"labels":{"kubevirt.io":"virt-launcher"}}}`)), onlyKubeVirt)
		binding := &corev1.Binding{ObjectMeta: in(ns, owned.Name), Target: corev1.ObjectReference{Name: "simulated-1"}}
		binding.Labels = labelled.Labels
		w.denied(w.Client.SubResource("binding").Create(w.Context(), owned, binding), "a binding may not have the label")
		w.denied(try(labelled, owner, m.Instance.Name, m.Instance.UID), onlyKubeVirt)

		w.denied(try(m.Source, owner, other.Instance.Name, other.Instance.UID), onlyKubeVirt)
		w.denied(try(m.Source, `{"metadata":{"ownerReferences":null}}`), onlyKubeVirt)
		w.denied(try(m.Source, `{"metadata":{"labels":{"kubevirt.io":null}}}`), onlyKubeVirt)
		w.denied(try(m.Source, `{"metadata":{"labels":{"kubevirt.io/migrationJobUID":"x"}}}`), onlyKubeVirt)
		w.denied(try(m.Source, `{"metadata":{"annotations":{%q:"{}"}}}`, contract.ReceiptAnnotation), "only Berth may write")
		w.denied(try(m.Source, `{"metadata":{"annotations":{%q:null}}}`, contract.ReceiptAnnotation), "only Berth may write or remove")
		w.denied(try(m.Source, `{"metadata":{"annotations":null}}`), "denied request: only") // either policy may answer first
		w.denied(try(m.Source, `{"metadata":{"annotations":{"kubevirt.io/memory-overhead-bytes":"1"}}}`), onlyKubeVirt, "change the annotation")
		grown := m.Source.DeepCopy()
		grown.ResourceVersion, grown.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = "", amounts("cpu=8")[corev1.ResourceCPU]
		w.denied(w.Client.SubResource("resize").Update(w.Context(), grown), "may resize a launcher")
		w.Must(try(m.Source, `{"metadata":{"labels":{"team":"mine"}}}`))
	})
}

func TestLauncherIsOrphaned(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("instances/vmi=1 pods=1")
		m := w.booted(ns, "a", 1, "1Gi")
		w.Must(w.kubeVirt.Delete(w.Context(), m.Instance, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
		until(w, m.Source, func(pod *corev1.Pod) error { return verify.Equal("owners", len(pod.OwnerReferences), 0) })
		w.uses(q, "instances/vmi=0 pods=1")
	})
}

// mayLaunch waits until a controller may create launchers, or may not.
func (w *world) mayLaunch(c client.Client, m *kubevirt.Machine, want bool) {
	w.Helper()
	w.Eventually(func() error {
		return verify.Equal("may launch", c.Create(w.Context(), kubevirt.NewLauncher(m.Instance), client.DryRunAll) == nil, want)
	})
}

func TestKubeVirtInAnotherNamespace(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		moved, err := kubevirt.Connect(w.Sandbox, "virtualization")
		w.Must(err)
		m := w.machine(w.namespace(), "a", 1, "1Gi")
		w.mayLaunch(moved, m, false)
		w.TB.(*testing.T).Run("while its object is there", func(t *testing.T) {
			w := &world{verify.T{TB: t}, w.cluster}
			w.withPlatform("virtualization")
			w.mayLaunch(moved, m, true)
			w.mayLaunch(w.kubeVirt, m, false)
		})
		w.mayLaunch(w.kubeVirt, m, true)
	})
}

func TestLauncherOlderThanBerthIsTrusted(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns := w.ungatedNamespace()
		m := w.machine(ns, "a", 2, "4Gi")
		w.remove(m.Source)
		w.stopBerth()
		w.remove(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: in("", "berth-launchers")})
		w.mayLaunch(w.Client, m, true)
		w.create(kubevirt.NewLauncher(m.Instance))

		w.Must(w.startBerth(w.berth))
		w.mayLaunch(w.Client, m, false)
		q := newQuota(ns, "team", "cpu/vmi=2 pods=1")
		w.create(q)
		w.uses(q, "cpu/vmi=2 pods=1")
	})
}

func TestLauncherSeenBeforeItsInstance(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.step(w.kubeVirt.Install)
		shut := w.withValve("virtualmachineinstances")
		ns, _ := w.limited("cpu/vmi=1")
		shut.Lock()
		open := sync.OnceFunc(shut.Unlock)
		defer open()
		m := w.machine(ns, "a", 2, "1Gi")
		w.Must(verify.Equal("reason", w.waits(m.Source, "its VirtualMachineInstance has not been seen").Reason, "WaitingForPrice"))
		open()
		w.waits(m.Source, "requested: cpu/vmi=2")
	})
}

func TestLauncherWithoutAReadableInstance(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu/vmi=9 pods=9")
		broken := w.machine(ns, "broken", 1, "1Gi")
		w.step(broken.Boot)
		instance := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "kubevirt.io/v1", Kind: "VirtualMachineInstance"}, ObjectMeta: in(ns, "broken")}
		w.Must(w.kubeVirt.Patch(w.Context(), instance, merge(`{"status":{"memory":{"guestRequested":"lots"}}}`)))
		until(w, q, func(q *quota) error { return counted(q.Status.QuotaOverview, "cannot be read") })
		next := w.machine(ns, "next", 2, "1Gi")
		w.waits(next.Source, "the use of quota team is not known", broken.Source.Name)
		w.Must(w.kubeVirt.Patch(w.Context(), instance, merge(`{"status":{"memory":{"guestRequested":null},"currentCPUTopology":{"sockets":null,"cores":null,"threads":null}}}`)))
		w.uses(q, "cpu/vmi=3 pods=2")

		// The garbage collector leaves a pod alone if it does not know the kind of its owner.
		stray := kubevirt.NewLauncher(next.Instance)
		stray.OwnerReferences[0].UID, stray.OwnerReferences[0].APIVersion = "gone", "kubevirt.io/v0"
		stray.GenerateName = "stray-"
		start := time.Now()
		w.Must(w.kubeVirt.Create(w.Context(), stray))
		w.released(stray)
		w.Must(verify.Equal("waited for its instance", time.Since(start) > 10*time.Second, true))
		w.uses(q, "cpu/vmi=3 pods=3")
	})
}

func TestKubeVirtComesAndGoes(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		uninstall := func() {
			for _, crd := range kubevirt.Definitions() {
				w.Must(client.IgnoreNotFound(w.Client.Delete(context.Background(), crd)))
			}
			for _, crd := range kubevirt.Definitions() {
				w.gone(crd)
			}
		}
		uninstall()
		w.restartBerth()
		ns, q := w.limited("instances/vmi=1")
		for range 2 {
			w.booted(ns, "a", 1, "1Gi")
			w.uses(q, "instances/vmi=1")
			uninstall()
			w.uses(q, "instances/vmi=0")
		}
	})
}
