package gate_test

import (
	"testing"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func (w *world) takesNoMigrationSlot(namespace string) {
	w.Helper()
	taken, err := w.kubeVirt.SlotsTaken(w.Context(), namespace)
	w.Must(err)
	w.Must(verify.Equal("migration slots taken", taken, 0))
}

func TestHotPlugOverQuotaIsRefusedAtTheInstance(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, q := w.limited("cpu/vmi=2")
		m := w.booted(ns, "a", 2, "4Gi")
		w.denied(m.HotPlug(w.Context(), 4, "4Gi"), "exceeded quota: team, requested: cpu/vmi=2")
		w.step(m.Migrate, m.HandOver, m.EndSource, m.Complete) // so its node can still be drained

		// Once it is admitted, it keeps its room until the migration, and through one that fails.
		w.patch(q, `{"spec":{"hard":{"cpu/vmi":4}}}`)
		w.Must(m.HotPlug(w.Context(), 4, "4Gi"))
		eager := w.machine(ns, "eager", 1, "1Gi")
		w.waits(eager.Source, "used: cpu/vmi=4")
		w.step(m.Migrate, m.Fail, m.EndTarget, m.Migrate, m.HandOver, m.EndSource, m.Complete)
		w.uses(q, "cpu/vmi=4")
		w.stillGated(eager.Source)
	})
}

func TestTargetThatDoesNotFitIsRefused(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		w.inMode(aaq.IgnoreVmiCalculator)
		ns, q := w.limited("pods=1")
		m := w.booted(ns, "a", 1, "1Gi")
		w.denied(m.Migrate(w.Context()), "exceeded quota")
		w.takesNoMigrationSlot(ns)
		w.patch(q, `{"spec":{"hard":{"pods":2}}}`)
		w.step(m.CreateTarget, m.HandOver)
		w.uses(q, "pods=2")
	})
}

func TestNoTargetWaitsWhileBerthIsDown(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, _ := w.limited("pods=1")
		m := w.booted(ns, "a", 1, "1Gi")
		w.stopBerth()
		refusal := m.Migrate(w.Context())
		w.Must(w.startBerth(w.berth))
		w.Must(verify.Equal("refused", refusal != nil, true))
		w.takesNoMigrationSlot(ns)
		w.Eventually(func() error { return m.CreateTarget(w.Context()) })
		w.step(m.HandOver)
	})
}

// After an upgrade of KubeVirt, a launcher may be larger than the last one of the same guest.
func TestLargerTargetNeedsTheDifference(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("requests.cpu=105m")
		m := w.booted(ns, "a", 1, "1Gi")
		w.step(m.Migrate, m.HandOver, m.EndSource, m.Complete)
		next := m.Migration.DeepCopy()
		next.UID = "next"
		target := kubevirt.NewTarget(m.Instance, next)
		target.Spec.Containers[0].Resources.Requests = amounts("cpu=120m")
		w.denied(w.kubeVirt.Create(w.Context(), target), "exceeded quota: team, requested: requests.cpu=20m")
	})
}

// KubeVirt plugs CPUs into an instance whose launcher still waits, and migrates it as soon as it has booted.
func TestHotPlugBeforeTheStartWaitsForAllOfItsRoom(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("requests.cpu=100m")
		m := w.machine(ns, "a", 2, "1Gi")
		w.waits(m.Source, "requested: requests.cpu=205m")
		w.Must(m.HotPlug(w.Context(), 4, "1Gi"))
		w.waits(m.Source, "requested: requests.cpu=405m")

		w.patch(q, `{"spec":{"hard":{"requests.cpu":"405m"}}}`)
		w.step(m.Boot)
		w.restartBerth()
		eager := w.pod(ns, "eager", "cpu=200m")
		w.waits(eager, "used: requests.cpu=405m")
		w.step(m.Migrate, m.HandOver, m.EndSource, m.Complete)
		w.uses(q, "requests.cpu=405m")
		w.stillGated(eager)
	})
}

// The guest then grows in a launcher that was made for its old size, and only the one after that is larger.
func TestHotPlugAfterTheTargetWasMadeKeepsRoomForTheNextMigration(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("requests.cpu=405m")
		m := w.booted(ns, "a", 2, "1Gi")
		w.step(m.Migrate)
		w.running(m.Target)
		w.Must(m.HotPlug(w.Context(), 4, "1Gi"))
		eager := w.pod(ns, "eager", "cpu=200m")
		w.waits(eager, "used: requests.cpu=405m")
		w.step(m.HandOver, m.EndSource, m.Complete)
		w.hasReceipt(m.Source, `"guest":{"milliCPU":4000,"bytes":1073741824,"outgrown":true}`)
		w.restartBerth()
		w.waits(w.pod(ns, "later", "cpu=200m"), "used: requests.cpu=405m")

		w.step(m.Migrate, m.HandOver, m.EndSource, m.Complete)
		w.hasReceipt(m.Source, `"guest":{"milliCPU":4000,"bytes":1073741824}`)
		w.uses(q, "requests.cpu=405m")
		w.stillGated(eager)
	})
}
