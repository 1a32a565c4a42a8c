package specs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// Settings is what the AAQ object says about quota.
type Settings struct {
	// GatedNamespaces selects the gated namespaces.
	GatedNamespaces metav1.LabelSelector
	// VMMode is how virtual machines are charged.
	VMMode aaq.VmiCalcConfigName
	// Sidecars is the number of sidecar evaluators.
	Sidecars int

	gated  labels.Selector
	exempt []string
	advice string
	// gatesAll is set if the selector is empty.
	gatesAll bool
}

// InForce returns the AAQ object that counts: the oldest, or an empty one if there is none.
func InForce(objects []aaq.AAQ) aaq.AAQ {
	if len(objects) == 0 {
		return aaq.AAQ{}
	}
	return slices.MinFunc(objects, func(a, b aaq.AAQ) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
}

// NewSettings reads the spec of the AAQ object. An empty one gives the defaults. Berth's own
// namespace and kube-system are never gated, so that the cluster and Berth can always start.
func NewSettings(spec aaq.AAQSpec, ownNamespace string) (Settings, error) {
	s := Settings{
		VMMode:   cmp.Or(spec.Configuration.VmiCalculatorConfiguration.ConfigName, aaq.VmiPodUsage),
		Sidecars: len(spec.Configuration.SidecarEvaluators),
		exempt:   slices.Compact([]string{metav1.NamespaceSystem, ownNamespace}),
	}
	if spec.NamespaceSelector == nil {
		s.GatedNamespaces.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: aaq.GatingLabel, Operator: metav1.LabelSelectorOpExists}}
	} else {
		s.GatedNamespaces = *spec.NamespaceSelector.DeepCopy()
		s.gatesAll = len(s.GatedNamespaces.MatchLabels)+len(s.GatedNamespaces.MatchExpressions) == 0
		s.advice = "label it to match the namespaceSelector of the AAQ object: " + metav1.FormatLabelSelector(spec.NamespaceSelector)
	}
	s.GatedNamespaces.MatchExpressions = append(s.GatedNamespaces.MatchExpressions,
		metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: s.exempt})
	var err error
	if s.gated, err = metav1.LabelSelectorAsSelector(&s.GatedNamespaces); err != nil {
		return Settings{}, fmt.Errorf("spec.namespaceSelector: %w", err)
	}
	return s, nil
}

// Gated reports whether a namespace is gated.
func (s Settings) Gated(namespace metav1.Object) bool {
	return s.gated.Matches(labels.Set(namespace.GetLabels()))
}

// DescribeGating says where quotas hold and, unless that is everywhere, how to gate another namespace.
func (s Settings) DescribeGating() string {
	if s.gatesAll {
		return "Every namespace is gated, except " + strings.Join(s.exempt, " and ") + "."
	}
	return "Quotas hold only where gating is on. " + s.HowToGate("NAME")
}

// HowToGate says how to turn gating on for a namespace.
func (s Settings) HowToGate(namespace string) string {
	switch {
	case slices.Contains(s.exempt, namespace):
		return "Berth never gates this namespace."
	case s.gatesAll:
		return s.DescribeGating()
	case s.advice != "":
		return "To turn it on, " + s.advice
	default:
		return fmt.Sprintf("To turn it on: kubectl label namespace %s %s=true", namespace, aaq.GatingLabel)
	}
}
