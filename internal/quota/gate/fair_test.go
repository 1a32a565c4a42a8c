package gate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

const reservedWords = "reserved for a workload that is ahead and has waited long"

// reserves waits until a pod that names its node would be refused a CPU because of a reservation.
func (w *world) reserves(namespace string) {
	w.Helper()
	w.Eventually(func() error {
		return denial(w.Client.Create(w.Context(), pinned(namespace, "probe", "cpu=1"), client.DryRunAll), "exceeded quota", reservedWords)
	})
}

func TestFreedRoomIsReservedForAJobThatHasWaited(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=4 memory=4Gi", aaq.ReserveAfterAnnotation+"=2s")
		holder := w.running(w.pod(ns, "holder", "cpu=1"))
		large := newTraining(ns, "large", 4)
		w.create(large)
		w.reserves(ns)
		small := w.pod(ns, "small", "cpu=1")
		w.waits(small, reservedWords)

		notebook, service, child := newPod(ns, "notebook", "memory=1Gi"), newPod(ns, "service", "cpu=1"), newPod(ns, "child", "cpu=1")
		service.Spec.RestartPolicy = corev1.RestartPolicyAlways
		child.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: holder.Name, UID: holder.UID}}
		w.create(notebook, child)
		w.released(notebook, child)
		w.stillGated(small)

		// With the service there, the Job cannot fit, and nothing is kept for it.
		w.create(service)
		w.released(service, small)
		for _, pod := range []*corev1.Pod{service, small, child, holder} {
			w.remove(pod)
		}
		w.splits(large, 4, 0)
	})
}

func TestWorkThatEndsInTimeUsesReservedRoom(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("cpu=4", aaq.ReserveAfterAnnotation+"=0s")
		holder := newTraining(ns, "holder", 1)
		holder.Spec.ActiveDeadlineSeconds = new(int64(3600))
		w.create(holder)
		w.serves(holder, 1, firstImage)
		w.waits(w.pod(ns, "large", "cpu=4"), "exceeded quota")
		w.reserves(ns)

		short, long := newPod(ns, "short", "cpu=1"), newPod(ns, "long", "cpu=1")
		short.Spec.ActiveDeadlineSeconds, long.Spec.ActiveDeadlineSeconds = new(int64(1800)), new(int64(3700))
		w.create(long, short)
		w.released(short)
		w.waits(long, reservedWords)
	})
}

func TestTheAnnotationsOfFairOrderAreChecked(t *testing.T) {
	inPolicyMode(t, func(w *world) {
		ns := w.namespace()
		for _, annotation := range []string{aaq.ReserveAfterAnnotation + "=60", aaq.ReserveAfterAnnotation + "=-1h", aaq.GangTimeoutAnnotation + "=0s"} {
			w.denied(w.Client.Create(w.Context(), newQuota(ns, "team", "cpu=1", annotation)), "must be a duration")
		}
		w.create(newQuota(ns, "team", "cpu=1", aaq.OrderAnnotation+"=Fair", aaq.ReserveAfterAnnotation+"=1H30M"))
	})
}
