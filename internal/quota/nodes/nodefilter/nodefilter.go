// Package nodefilter tells the nodes that a pod's node selector, required node affinity and tolerations allow. The controller and
// berth why both go by it.
package nodefilter

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// passingTaints begin the keys of the taints that a node has only while it starts, is unwell or is drained.
var passingTaints = []string{
	"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cilium.io/", "karpenter.sh/", "startup-taint.cluster-autoscaler.kubernetes.io/",
	"ToBeDeletedByClusterAutoscaler",
}

// A Filter is made by For.
type Filter struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
}

// For returns the filter of a pod.
func For(pod *corev1.Pod) Filter {
	return Filter{nodeaffinity.GetRequiredNodeAffinity(pod), pod.Spec.Tolerations}
}

// Allows reports whether the pod may go to a node now, or once the node is ready and not being drained.
func (f Filter) Allows(node *corev1.Node) bool {
	return f.Selects(node) && f.toleratesAll(node, func(taint *corev1.Taint) bool {
		return !slices.ContainsFunc(passingTaints, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
	})
}

// Selects goes by the node selector and the affinity alone.
func (f Filter) Selects(node *corev1.Node) bool {
	selected, _ := f.affinity.Match(node) // a term that is not valid selects nothing
	return selected
}

// Tolerates goes by all the taints that a node has now.
func (f Filter) Tolerates(node *corev1.Node) bool {
	return f.toleratesAll(node, func(*corev1.Taint) bool { return true })
}

func (f Filter) toleratesAll(node *corev1.Node, counts func(*corev1.Taint) bool) bool {
	keepsOff := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && counts(taint)
	}
	_, found := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, f.tolerations, keepsOff, true)
	return !found
}
