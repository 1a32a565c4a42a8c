package gate_test

import (
	"testing"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// KubeVirt keeps the launchers that a machine has left in its last five migrations.
func TestFinishedLaunchersAddNoPods(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("count/pods=1 cpu/vmi=9")
		m := w.booted(ns, "a", 1, "1Gi")
		w.step(m.Migrate, m.HandOver, m.EndSource, m.Complete, m.Migrate)
		w.running(m.Target)
		w.step(m.Fail, m.EndTarget)
		w.restartBerth()
		w.waits(w.pod(ns, "other", ""), "used: count/pods=1,")
		w.inMode(aaq.DedicatedVirtualResources)
		w.remove(podOf(ns, "other"))
		w.uses(q, "count/pods=0 cpu/vmi=1")
	})
}
