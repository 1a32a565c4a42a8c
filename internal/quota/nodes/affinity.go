package nodes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// NarrowedAffinity returns the node affinity that a waiting pod is to be released with, or nil if it keeps its own. Kubernetes
// lets a gated pod's required terms only get more requirements.
func NarrowedAffinity(r *price.Record, n ledger.Narrowing) *corev1.Affinity {
	added := requirementsOf(n)
	if len(added) == 0 {
		return nil
	}
	terms := filterOf(constraintsIn(r)).terms()
	for i, term := range terms {
		if len(term.MatchExpressions)+len(term.MatchFields) > 0 { // an empty term selects no node, and must stay so
			terms[i].MatchExpressions = slices.Concat(term.MatchExpressions, added)
		}
	}
	if len(terms) == 0 {
		terms = []corev1.NodeSelectorTerm{{MatchExpressions: added}}
	}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
}

// requirementsOf returns one requirement for each key.
func requirementsOf(n ledger.Narrowing) (requirements []corev1.NodeSelectorRequirement) {
	add := func(labels ledger.NodeLabels, operator corev1.NodeSelectorOperator) {
		for _, label := range labels.List() {
			key, value, _ := strings.Cut(label, "=")
			i := slices.IndexFunc(requirements, func(r corev1.NodeSelectorRequirement) bool { return r.Key == key })
			if i < 0 {
				requirements = append(requirements, corev1.NodeSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
			} else if requirements[i].Operator == operator {
				requirements[i].Values = append(requirements[i].Values, value)
			}
		}
	}
	add(n.Requires, corev1.NodeSelectorOpIn)
	add(n.Avoids, corev1.NodeSelectorOpNotIn)
	return requirements
}
