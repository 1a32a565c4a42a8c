package nodes

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// constraints is a waiting pod's node selector, required node affinity and tolerations. They are kept as an encoded PodSpec,
// which all the pods of one template share.
type constraints struct{ encoded unique.Handle[string] }

// constraintsOf returns nil for a pod that has none.
func constraintsOf(pod *corev1.Pod) *constraints {
	spec := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		}}
	}
	for _, toleration := range pod.Spec.Tolerations {
		// Every pod gets these two. A node with either taint also has one of the same name that keeps new pods off.
		if toleration.Effect != corev1.TaintEffectNoExecute || !slices.Contains([]string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}, toleration.Key) {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	if len(spec.NodeSelector)+len(spec.Tolerations) == 0 && spec.Affinity == nil {
		return nil
	}
	data, _ := spec.Marshal() // it fails for no value
	return &constraints{unique.Make(string(data))}
}

// A filter tells the nodes that some constraints allow.
type filter struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
}

func (c constraints) filter() filter {
	var pod corev1.Pod
	if c != (constraints{}) {
		_ = pod.Spec.Unmarshal([]byte(c.encoded.Value())) // constraintsOf has encoded it
	}
	return filter{nodeaffinity.GetRequiredNodeAffinity(&pod), pod.Spec.Tolerations}
}

func (f filter) selects(n *Node) bool {
	selected, _ := f.affinity.Match(n.object) // a term that is not valid selects nothing
	return selected
}

func (f filter) tolerates(n *Node) bool {
	keepsOff := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	_, found := scheduling.FindMatchingUntoleratedTaint(klog.Background(), n.object.Spec.Taints, f.tolerations, keepsOff, true)
	return !found
}
