package launcher

import (
	corev1 "k8s.io/api/core/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A kubeVirtHelper is in the record of a pod for which vm.IsKubeVirtHelper holds.
type kubeVirtHelper struct{}

func readHelper(pod *corev1.Pod, r *price.Record) {
	if vm.IsKubeVirtHelper(pod) {
		price.AddDetail(r, &kubeVirtHelper{})
	}
	price.AddDetail(r, vm.ImporterOf(pod))
}

func isKubeVirtHelper(r *price.Record) bool { return price.Detail[kubeVirtHelper](r) != nil }

// IsFree reports whether a pod is a helper that counts as the platform's cost. A machine holds its room while it waits
// for such a pod, so the pod must not need any.
func (s *Source) IsFree(tx *engine.Tx, r *price.Record) bool {
	return isKubeVirtHelper(r) && tx.Settings().VMMode != aaq.IgnoreVmiCalculator || s.disks.isAwaited(r)
}

func repriceKubeVirtHelpers(tx *engine.Tx) {
	for p := range tx.Pods.All() {
		if isKubeVirtHelper(p.Record) {
			tx.Pods.Reprice(p)
		}
	}
}
