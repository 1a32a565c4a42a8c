package gate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreconfig "k8s.io/client-go/applyconfigurations/core/v1"

	config "github.com/berth-dev/berth/client/applyconfiguration/aaq/v1alpha1"
	"github.com/berth-dev/berth/client/clientset"
)

func TestServerSideApplyWithTheGeneratedClient(t *testing.T) {
	inBothModes(t, func(w *world) {
		quotas := clientset.NewForConfigOrDie(w.Config).AaqV1alpha1()
		ns, options := w.namespace(), metav1.ApplyOptions{FieldManager: "test"}

		own, err := quotas.ApplicationAwareResourceQuotas(ns).Apply(w.Context(), config.ApplicationAwareResourceQuota("team", ns).
			WithSpec(config.ApplicationAwareResourceQuotaSpec().WithHard(amounts("pods=2")).WithScopes(corev1.ResourceQuotaScopeBestEffort)), options)
		w.Must(err)
		shared, err := quotas.ApplicationAwareClusterResourceQuotas().Apply(w.Context(), config.ApplicationAwareClusterResourceQuota(ns).
			WithSpec(config.ApplicationAwareClusterResourceQuotaSpec().
				WithSelector(config.ClusterResourceQuotaSelector().WithAnnotationSelector(pairs("owner="+ns))).
				WithQuota(coreconfig.ResourceQuotaSpec().WithHard(amounts("pods=1")))), options)
		w.Must(err)
		w.patch(namespaceNamed(ns), `{"metadata":{"annotations":{"owner":%q}}}`, ns)

		w.released(w.pod(ns, "first", ""))
		w.waits(w.pod(ns, "second", ""), "cluster quota")
		w.uses(own, "pods=1")
		w.remove(shared)
	})
}
