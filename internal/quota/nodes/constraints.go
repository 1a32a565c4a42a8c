package nodes

import (
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-dev/berth/internal/quota/nodes/nodefilter"
	"github.com/berth-dev/berth/internal/quota/price"
)

// constraints is the node selector, required node affinity and tolerations of a pod that has no node. They are kept as an encoded
// PodSpec, which all the pods of one template share.
type constraints struct{ encoded unique.Handle[string] }

// constraintsIn returns the encoded constraints of a pod, or nothing.
func constraintsIn(r *price.Record) string {
	if c := price.Detail[constraints](r); c != nil {
		return c.encoded.Value()
	}
	return ""
}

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
	nodefilter.Filter
	spec *corev1.PodSpec
}

func filterOf(encoded string) filter {
	var pod corev1.Pod
	_ = pod.Spec.Unmarshal([]byte(encoded)) // constraintsOf has encoded it
	return filter{nodefilter.For(&pod), &pod.Spec}
}

// terms returns those of the required node affinity, of which a node must match one.
func (f filter) terms() []corev1.NodeSelectorTerm {
	if f.spec.Affinity == nil || f.spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return f.spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// excludes reports whether the selector or the affinity rules out every node with a label, whatever else the node has.
func (f filter) excludes(label string) bool {
	key, value, _ := strings.Cut(label, "=")
	if wanted, selects := f.spec.NodeSelector[key]; selects && wanted != value {
		return true
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}}
	rulesOut := func(r corev1.NodeSelectorRequirement) bool {
		if r.Key != key {
			return false
		}
		alone := &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{r}}}}
		matches, _ := scheduling.MatchNodeSelectorTerms(node, alone) // a term that is not valid selects nothing
		return !matches
	}
	allows := func(term corev1.NodeSelectorTerm) bool { return !slices.ContainsFunc(term.MatchExpressions, rulesOut) }
	return len(f.terms()) > 0 && !slices.ContainsFunc(f.terms(), allows)
}

// Constraints implements dra.Nodes.
func (*Nodes) Constraints(r *price.Record) string { return constraintsIn(r) }

// Allowed implements dra.Nodes.
func (n *Nodes) Allowed(constraints string) func(node string) bool {
	f := filterOf(constraints)
	return func(name string) bool { return n.byName[name] == nil || f.Allows(n.byName[name].object) }
}

// OnChange implements dra.Nodes.
func (n *Nodes) OnChange(changed func()) { n.changed = changed }
