package gate_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// hasReceipt waits for the fields of a pod's receipt that follow its UID.
func (w *world) hasReceipt(pod *corev1.Pod, fields string) {
	w.Helper()
	until(w, pod, func(pod *corev1.Pod) error {
		return verify.Equal("receipt", pod.Annotations[contract.ReceiptAnnotation], fmt.Sprintf(`{"uid":%q,%s}`, pod.UID, fields))
	})
}

func (w *world) hotPlug(m *kubevirt.Machine, cpus uint32, memory string) {
	w.Helper()
	w.Must(m.HotPlug(w.Context(), cpus, memory))
	w.step(m.Migrate)
}

// In each mode a machine fills its quota, migrates, and is grown.
func TestMigrationAndHotPlugInEachMode(t *testing.T) {
	shard := alone(t)
	for _, c := range []struct {
		mode                     aaq.VmiCalcConfigName
		key, size, growth, grown string
	}{
		{aaq.DedicatedVirtualResources, "requests.memory/vmi", "24Gi", "6Gi", "30Gi"},
		{aaq.VirtualResources, "requests.memory", "24Gi", "6Gi", "30Gi"},
		{aaq.GuestEffectiveResources, "requests.memory", "24Gi", "6Gi", "30Gi"},
		{aaq.VmiPodUsage, "requests.memory", "26094210752", "6160Mi", "32553438912"},
		{noMode, "limits.memory", "26094210752", "6160Mi", "32553438912"},
	} {
		t.Run(cmp.Or(string(c.mode), "no mode"), func(t *testing.T) {
			shard.inBothModes(t, func(w *world) {
				w.withPlatform("kubevirt")
				w.inMode(c.mode)
				ns, q := w.limited(c.key+"="+c.size, "berth.dev/order=strict")
				limit := func(hard string) { w.patch(q, `{"spec":{"hard":{%q:%q}}}`, c.key, hard) }
				m, behind := w.booted(ns, "large", 2, "24Gi"), w.machine(ns, "behind", 1, "1Gi")
				w.waits(behind.Source, "exceeded quota")

				w.step(m.Migrate, m.HandOver, m.EndSource, m.Complete)
				limit("1Gi")
				w.step(m.Migrate)
				w.running(m.Target)
				w.uses(q, c.key+"="+c.size)
				w.step(m.HandOver, m.EndSource, m.Complete)

				limit(c.size)
				w.denied(m.HotPlug(w.Context(), 4, "30Gi"), "requested: "+c.key+"="+c.growth+", used: "+c.key+"="+c.size)
				w.remove(behind.Source) // it would take the room before the hot-plug is tried again
				w.gone(behind.Source)
				limit(c.grown)
				w.Eventually(func() error { return m.HotPlug(w.Context(), 4, "30Gi") })
				behind = w.machine(ns, "later", 1, "1Gi")
				w.waits(behind.Source, "used: "+c.key+"="+c.grown)
				w.step(m.Migrate, m.HandOver, m.EndSource, m.Complete)
				w.uses(q, c.key+"="+c.grown)
				w.stillGated(behind.Source)
			})
		})
	}
}

func TestHotPlugFailsAndIsRetried(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("requests.cpu/vmi=4 instances/vmi=1")
		m := w.booted(ns, "a", 2, "4Gi")
		w.hotPlug(m, 4, "8Gi")
		w.running(m.Target)
		w.uses(q, "instances/vmi=1 requests.cpu/vmi=4")

		w.step(m.Fail, m.Migrate, m.HandOver)
		w.uses(q, "instances/vmi=1 requests.cpu/vmi=4")
		w.step(m.Complete, m.EndSource)

		// A guest is smaller only once its status says so.
		w.hotPlug(m, 1, "2Gi")
		w.step(m.HandOver, m.EndSource)
		w.patch(q, `{"spec":{"hard":{"instances/vmi":null}}}`)
		w.uses(q, "requests.cpu/vmi=4")
		w.step(m.Complete)
		w.uses(q, "requests.cpu/vmi=1")
	})
}

func TestHotPlugDuringAMigrationMustFit(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu/vmi=3")
		m := w.booted(ns, "a", 2, "4Gi")
		w.step(m.Migrate)
		w.running(m.Target)
		w.denied(m.HotPlug(w.Context(), 4, "4Gi"), "exceeded quota: team, requested: cpu/vmi=2")
		w.Must(m.HotPlug(w.Context(), 3, "4Gi"))
		w.step(m.HandOver, m.EndSource)
		w.waits(w.machine(ns, "b", 1, "1Gi").Source, "used: cpu/vmi=3")
		w.uses(q, "cpu/vmi=3")
	})
}

func TestHotPlugHoldsItsRoomWhileTheWatchIsBehind(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.step(w.kubeVirt.Install)
		stall := w.withSlowWatch("virtualmachineinstances")
		ns, q := w.limited("cpu/vmi=3")
		m, eager := w.booted(ns, "a", 2, "4Gi"), w.machine(ns, "eager", 2, "1Gi")
		w.waits(eager.Source, "exceeded quota")
		w.step(m.Migrate)
		w.running(m.Target)

		// The room outlasts a change to the target, and would let the other machine in.
		stall(3 * time.Second)
		w.Must(m.HotPlug(w.Context(), 3, "4Gi"))
		w.patch(m.Target, `{"metadata":{"labels":{"changed":"yes"}}}`)
		w.patch(q, `{"spec":{"hard":{"cpu/vmi":4}}}`)
		stall(0)
		w.step(m.HandOver, m.EndSource, m.Complete)
		w.uses(q, "cpu/vmi=3")
		w.stillGated(eager.Source)
	})
}

// The last change costs no more than the size that Berth has seen, but the watch shows the smaller one first.
func TestHotPlugBackToTheSeenSizeHoldsItsRoom(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.step(w.kubeVirt.Install)
		stall := w.withSlowWatch("virtualmachineinstances")
		ns, q := w.limited("cpu/vmi=4")
		m := w.booted(ns, "a", 2, "4Gi")
		w.step(m.Migrate)
		w.running(m.Target)
		w.Must(m.HotPlug(w.Context(), 4, "4Gi"))
		eager := w.machine(ns, "eager", 2, "1Gi")
		w.waits(eager.Source, "used: cpu/vmi=4")

		stall(3 * time.Second)
		w.Must(m.HotPlug(w.Context(), 2, "4Gi"))
		w.Must(m.HotPlug(w.Context(), 4, "4Gi"))
		stall(0)
		w.step(m.HandOver, m.EndSource, m.Complete)
		w.waits(w.machine(ns, "later", 1, "1Gi").Source, "used: cpu/vmi=4")
		w.uses(q, "cpu/vmi=4")
		w.stillGated(eager.Source)
	})
}

// A waiting machine would take any room that a migration let go of, for however short a time.
func TestChargeHoldsWhicheverWatchIsBehind(t *testing.T) {
	shard := alone(t)
	for _, resource := range []string{"pods", "virtualmachineinstances", "virtualmachineinstancemigrations"} {
		t.Run(resource, func(t *testing.T) {
			shard.inBothModes(t, func(w *world) {
				w.step(w.kubeVirt.Install)
				stall := w.withSlowWatch(resource)
				ns, q := w.limited("cpu/vmi=2")
				m, eager := w.booted(ns, "a", 2, "4Gi"), w.machine(ns, "eager", 1, "1Gi")
				w.waits(eager.Source)

				stall(time.Second)
				w.step(m.Migrate)
				w.running(m.Target)
				w.step(m.Fail, m.EndTarget)

				stall(time.Second)
				w.denied(m.HotPlug(w.Context(), 4, "4Gi"), "requested: cpu/vmi=2")
				w.remove(eager.Source) // it would take the room before the hot-plug is tried again
				w.patch(q, `{"spec":{"hard":{"cpu/vmi":4}}}`)
				w.Eventually(func() error { return m.HotPlug(w.Context(), 4, "4Gi") })
				eager = w.machine(ns, "later", 1, "1Gi")
				w.step(m.Migrate)
				w.running(m.Target)

				stall(time.Second)
				w.step(m.HandOver, m.EndSource, m.Complete)
				stall(0)
				w.step(m.Migrate, m.HandOver)
				w.uses(q, "cpu/vmi=4")
				w.stillGated(eager.Source)
			})
		})
	}
}

func TestGrowthSurvivesARestartBetweenHandOverAndStatus(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.withPlatform("kubevirt")
		ns, q := w.limited("cpu/vmi=5")
		m := w.booted(ns, "a", 2, "4Gi")
		w.hotPlug(m, 4, "4Gi")
		w.step(m.HandOver, m.EndSource)
		w.hasReceipt(m.Source, `"guest":{"milliCPU":4000,"bytes":4294967296,"overhead":306184192}`)
		w.restartBerth()
		w.waits(w.machine(ns, "b", 2, "1Gi").Source, "used: cpu/vmi=4")

		// This time the guest grows after the release.
		w.step(m.Complete, m.Migrate)
		w.running(m.Target)
		w.Must(m.HotPlug(w.Context(), 5, "4Gi"))
		w.step(m.HandOver, m.EndSource)
		w.hasReceipt(m.Source, `"guest":{"milliCPU":5000,"bytes":4294967296,"overhead":306184192,"outgrown":true}`)
		w.restartBerth()
		w.waits(w.machine(ns, "c", 1, "1Gi").Source, "used: cpu/vmi=5")
		w.uses(q, "cpu/vmi=5")
	})
}
