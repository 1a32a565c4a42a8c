package gate_test

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// step runs steps of KubeVirt's.
func (w *world) step(steps ...func(context.Context) error) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), verify.Patience)
	defer cancel()
	for _, step := range steps {
		w.Must(step(ctx))
	}
}

// machine starts a virtual machine, and installs KubeVirt's kinds first if they are missing.
func (w *world) machine(namespace, name string, cpus uint32, memory string, changes ...func(*kubevirtv1.VirtualMachineInstance)) *kubevirt.Machine {
	w.Helper()
	w.step(w.kubeVirt.Install)
	vmi := kubevirt.NewInstance(namespace, name, cpus, memory)
	for _, change := range changes {
		change(vmi)
	}
	m, err := w.kubeVirt.Start(w.Context(), vmi)
	w.Must(err)
	return m
}

func (w *world) booted(namespace, name string, cpus uint32, memory string, changes ...func(*kubevirtv1.VirtualMachineInstance)) *kubevirt.Machine {
	w.Helper()
	m := w.machine(namespace, name, cpus, memory, changes...)
	w.step(m.Boot)
	return m
}

const noMode aaq.VmiCalcConfigName = ""

// inMode changes the mode until the end of a test, which must run alone.
func (w *world) inMode(mode aaq.VmiCalcConfigName) {
	if mode == noMode {
		return
	}
	w.patch(installation(), `{"spec":{"configuration":{"vmiCalculatorConfiguration":{"configName":%q}}}}`, mode)
	w.Cleanup(func() {
		w.Must(w.Client.Patch(context.Background(), installation(), merge(`{"spec":{"configuration":{"vmiCalculatorConfiguration":null}}}`)))
	})
}

// withPlatform creates the KubeVirt object until the end of a test, which must run alone.
func (w *world) withPlatform(namespace string) {
	w.step(w.kubeVirt.Install)
	w.Must(client.IgnoreAlreadyExists(w.CreateNamespace(w.Context(), namespace, nil)))
	platform := &kubevirtv1.KubeVirt{ObjectMeta: in(namespace, "kubevirt")}
	w.Must(w.kubeVirt.Create(w.Context(), platform))
	w.Cleanup(func() { w.Must(w.kubeVirt.Delete(context.Background(), platform)) })
}

func TestModesAreFollowed(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.withPlatform("kubevirt")
		ns, q := w.limited("pods=9 cpu=9 memory=99Gi memory/vmi=99Gi requests.nvidia.com/gpu=9 hugepages-2Mi=99Gi")
		w.booted(ns, "plain", 1, "1Gi")
		w.booted(ns, "equipped", 2, "2Gi", func(vmi *kubevirtv1.VirtualMachineInstance) {
			vmi.Spec.Domain.Devices.GPUs = []kubevirtv1.GPU{{Name: "gpu", DeviceName: "nvidia.com/gpu"}}
			vmi.Spec.Domain.Memory.Hugepages = &kubevirtv1.Hugepages{PageSize: "2Mi"}
		})
		w.uses(q, "cpu=310m hugepages-2Mi=2Gi memory=2787908992 memory/vmi=3Gi pods=2 requests.nvidia.com/gpu=1")
		for _, c := range []struct {
			mode aaq.VmiCalcConfigName
			want string
		}{
			{aaq.DedicatedVirtualResources, "cpu=0 hugepages-2Mi=2Gi memory=0 memory/vmi=3Gi pods=0"},
			{aaq.VmiPodUsage, "cpu=310m hugepages-2Mi=2Gi memory=2787908992 memory/vmi=3Gi pods=2"},
			{aaq.VirtualResources, "cpu=3 hugepages-2Mi=2Gi memory=3Gi memory/vmi=3Gi pods=2"},
			{aaq.IgnoreVmiCalculator, "cpu=310m hugepages-2Mi=2Gi memory=2787908992 memory/vmi=0 pods=2"},
			{aaq.GuestEffectiveResources, "cpu=300m hugepages-2Mi=2Gi memory=1Gi memory/vmi=3Gi pods=2"},
		} {
			w.inMode(c.mode)
			w.uses(q, c.want+" requests.nvidia.com/gpu=1")
		}
	})
}

func TestStatusFromTheCreatorDoesNotLowerThePrice(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu/vmi=64")
		w.booted(ns, "a", 64, "1Gi", func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Status.CurrentCPUTopology.Sockets = 1 })
		w.restartBerth()
		w.waits(w.machine(ns, "b", 1, "1Gi").Source, "used: cpu/vmi=64")
	})
}

func TestNewOverheadLeavesRunningMachinesAlone(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.withPlatform("kubevirt")
		w.inMode(aaq.GuestEffectiveResources)
		ns, q := w.limited("memory=2Gi")
		m := w.booted(ns, "a", 1, "2Gi")
		w.uses(q, "memory=2Gi")
		w.Must(w.kubeVirt.Patch(w.Context(), &kubevirtv1.KubeVirt{ObjectMeta: in("kubevirt", "kubevirt")},
			merge(`{"spec":{"configuration":{"additionalGuestMemoryOverheadRatio":"2"}}}`)))
		w.restartBerth()
		w.waits(w.pod(ns, "small", "memory=1Mi"), "used: memory=2Gi")
		w.step(m.Migrate)
		w.running(m.Target)
	})
}

func TestOvercommittedOverheadIsNotTakenOff(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.withPlatform("kubevirt")
		w.inMode(aaq.GuestEffectiveResources)
		overcommit := func(vmi *kubevirtv1.VirtualMachineInstance) { vmi.Spec.Domain.Resources.OvercommitGuestOverhead = true }
		ns, q := w.limited("memory=256Mi")
		w.booted(ns, "a", 1, "256Mi", overcommit)
		w.uses(q, "memory=256Mi")
		w.waits(w.machine(ns, "b", 1, "256Mi", overcommit).Source, "requested: memory=256Mi")
	})
}

func TestEndOfAMachine(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("instances/vmi=9 pods=9 count/pods=9")
		finished, orphaned := w.booted(ns, "finished", 1, "1Gi"), w.booted(ns, "orphaned", 1, "1Gi")
		w.uses(q, "count/pods=2 instances/vmi=2 pods=2")
		w.step(finished.EndSource)
		w.uses(q, "count/pods=2 instances/vmi=1 pods=1")

		// The finalizer keeps the pod, and a node that is not simulated keeps it running.
		// No other test may name that node: 40 seconds after its first pod, Kubernetes fails all of its pods.
		lost := kubevirt.NewLauncher(orphaned.Instance)
		lost.Spec.NodeName, lost.Finalizers = w.unique("lost"), []string{"example.com/keep"}
		w.Must(w.kubeVirt.Create(w.Context(), lost))
		w.remove(orphaned.Source)
		w.Must(w.kubeVirt.Delete(w.Context(), orphaned.Instance))
		w.uses(q, "count/pods=2 instances/vmi=0 pods=1")
	})
}

func TestPinnedLauncherIsReservedAsAMachine(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu/vmi=2 pods=1")
		create := func(vmi *kubevirtv1.VirtualMachineInstance) error {
			pod := kubevirt.NewLauncher(vmi)
			pod.Spec.NodeName = "simulated-1"
			return w.kubeVirt.Create(w.Context(), pod)
		}
		first, second := kubevirt.NewInstance(ns, "first", 2, "1Gi"), kubevirt.NewInstance(ns, "second", 1, "1Gi")
		w.step(w.kubeVirt.Install)
		w.Must(errors.Join(w.kubeVirt.Create(w.Context(), first), w.kubeVirt.Create(w.Context(), second), create(first), create(first)))
		w.denied(create(second), "requested: cpu/vmi=1,pods=1, used: cpu/vmi=2,pods=1")
		w.uses(q, "cpu/vmi=2 pods=1")
	})
}

func TestEventsReachTheMachine(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("instances/vmi=0")
		owner := &kubevirtv1.VirtualMachine{ObjectMeta: in(ns, "a")}
		w.step(w.kubeVirt.Install)
		w.Must(w.kubeVirt.Create(w.Context(), owner))
		m := w.machine(ns, "a", 1, "1Gi", func(vmi *kubevirtv1.VirtualMachineInstance) {
			vmi.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kubevirtv1.VirtualMachineGroupVersionKind)}
		})
		for kind, object := range map[string]client.Object{"VirtualMachine": owner, "VirtualMachineInstance": m.Instance} {
			w.Eventually(func() error {
				var events corev1.EventList
				w.Must(w.Client.List(w.Context(), &events, client.InNamespace(ns), client.MatchingFields{"involvedObject.kind": kind, "involvedObject.uid": string(object.GetUID())}))
				if len(events.Items) != 1 {
					return verify.Equal("events on the "+kind, len(events.Items), 1)
				}
				return verify.Contains(events.Items[0].Message, "exceeded quota: team", "virtual machine a waits, as pod "+m.Source.Name)
			})
		}
	})
}
