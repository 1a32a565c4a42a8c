package kubevirt

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/berth-dev/berth/internal/sandbox"
)

// NewRecovery returns the Job that finds out how an interrupted migration ended, for a machine with persistent state.
func NewRecovery(migration *kubevirtv1.VirtualMachineInstanceMigration) *batchv1.Job {
	pod := sandbox.NewPod(migration.Namespace, "", nil).Spec
	pod.RestartPolicy = corev1.RestartPolicyNever
	pod.Volumes = []corev1.Volume{claimVolume("backend-storage", "persistent-state-for-"+migration.Spec.VMIName)}
	check := &pod.Containers[0]
	check.Name, check.Command, check.Args = "container", []string{"bash"}, []string{"-c", "ls /meta/migrated || exit 42"}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: migration.Namespace, Name: "recover-" + migration.Name,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(migration, kubevirtv1.VirtualMachineInstanceMigrationGroupVersionKind)},
		},
		Spec: batchv1.JobSpec{ActiveDeadlineSeconds: new(int64(30)), BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: pod}},
	}
}

// Recover creates that Job for the latest migration.
func (m *Machine) Recover(ctx context.Context) error {
	return m.controller.Create(ctx, NewRecovery(m.Migration))
}

func claimVolume(name, claim string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}}
}
