package render

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"
	policy "k8s.io/client-go/applyconfigurations/policy/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// CoreDNSBudgetName is that of the PodDisruptionBudget in kube-system.
const CoreDNSBudgetName = "berth-coredns"

// CoreDNSLabels select the pods of kubeadm's add-on.
func CoreDNSLabels() map[string]string { return map[string]string{"k8s-app": "kube-dns"} }

// CoreDNSBudget lets one replica go at a time, and always one that is not ready.
func CoreDNSBudget() runtime.ApplyConfiguration {
	return policy.PodDisruptionBudget(CoreDNSBudgetName, metav1.NamespaceSystem).WithSpec(policy.PodDisruptionBudgetSpec().
		WithSelector(meta.LabelSelector().WithMatchLabels(CoreDNSLabels())).
		WithMaxUnavailable(intstr.FromInt32(1)).WithUnhealthyPodEvictionPolicy(policyv1.AlwaysAllow))
}

// TakesCoreDNS reports whether kubeadm's Deployment tolerates all of a machine's taints.
func TakesCoreDNS(m *berth.Machine) bool {
	return !slices.ContainsFunc(m.Taints, func(t corev1.Taint) bool {
		return t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != "CriticalAddonsOnly" && !t.MatchTaint(&MasterTaint)
	})
}
