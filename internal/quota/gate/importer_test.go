package gate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-dev/berth/internal/sandbox/kubevirt"
)

const diskNode = "simulated-1"

func (w *world) cdi() client.Client {
	w.Helper()
	c, err := kubevirt.ConnectCDI(w.Context(), w.Sandbox, "storage-tools")
	w.Must(err)
	return c
}

// machineWithDisk starts a machine whose disk is a DataVolume that has yet to be filled.
func (w *world) machineWithDisk(namespace, name string) (*kubevirt.Machine, *corev1.PersistentVolumeClaim) {
	w.Helper()
	disk := kubevirt.NewDisk(namespace, name)
	w.create(disk)
	return w.machine(namespace, name, 1, "1Gi", func(vmi *kubevirtv1.VirtualMachineInstance) {
		vmi.Spec.Volumes = []kubevirtv1.Volume{{Name: "root", VolumeSource: kubevirtv1.VolumeSource{DataVolume: &kubevirtv1.DataVolumeSource{Name: name}}}}
	}), disk
}

// keepsTrying creates a pod as CDI does, until that is admitted.
func (w *world) keepsTrying(cdi client.Client, pod *corev1.Pod) {
	w.Helper()
	w.Eventually(func() error { return cdi.Create(w.Context(), pod) })
}

func TestReleasedMachineGetsItsDiskAtFullQuota(t *testing.T) {
	aloneInBothModes(t, func(w *world) {
		ns, q := w.limited("pods=1 requests.cpu=105m", "berth.dev/order=strict")
		cdi := w.cdi()
		m, disk := w.machineWithDisk(ns, "a")
		w.released(m.Source)
		waiting, itsDisk := w.machineWithDisk(ns, "waiting")
		w.waits(waiting.Source, "exceeded quota")

		w.keepsTrying(cdi, kubevirt.NewImporter(disk, diskNode))
		w.denied(cdi.Create(w.Context(), kubevirt.NewImporter(itsDisk, diskNode)), "exceeded quota")
		w.restartBerth()
		w.waits(w.pod(ns, "other", "cpu=1m"))
		w.uses(q, "pods=1 requests.cpu=105m")

		// The importer outlives its machine as an ordinary pod, so that stopping machines gains no room.
		w.remove(m.Source)
		w.Must(w.kubeVirt.Delete(w.Context(), m.Instance))
		w.uses(q, "pods=1 requests.cpu=100m")
		w.stillGated(waiting.Source)
	})
}

func TestReleasedMachineGetsItsCloneAtFullQuota(t *testing.T) {
	inBothModes(t, func(w *world) {
		images, imagesQuota := w.limited("pods=0")
		ns, q := w.limited("pods=0")
		cdi := w.cdi()
		m, disk := w.machineWithDisk(ns, "a")
		sender, receiver := kubevirt.NewClone(kubevirt.NewDisk(images, "golden"), disk, diskNode)
		w.Must(cdi.Create(w.Context(), sender))
		w.waits(sender, "exceeded quota")
		w.denied(cdi.Create(w.Context(), receiver), "exceeded quota")

		w.patch(q, `{"spec":{"hard":{"pods":1}}}`)
		w.released(m.Source, sender)
		w.keepsTrying(cdi, receiver)
		w.uses(imagesQuota, "pods=0")
	})
}

func TestOnlyCDIFillsDisks(t *testing.T) {
	inBothModes(t, func(w *world) {
		ns, _ := w.limited("pods=1")
		tenant := w.namespaceAdmin(ns)
		m, disk := w.machineWithDisk(ns, "a")
		w.released(m.Source)
		w.denied(tenant.Create(w.Context(), kubevirt.NewImporter(disk, diskNode)), "only CDI may")
		labelled := kubevirt.NewImporter(disk, diskNode)
		labelled.Spec.Volumes[0].Name = "mine"
		w.denied(tenant.Create(w.Context(), labelled), "exceeded quota")

		importer := kubevirt.NewImporter(disk, diskNode)
		w.keepsTrying(w.cdi(), importer)
		w.denied(tenant.Patch(w.Context(), importer, otherImage), keepsItsProgram)
	})
}
