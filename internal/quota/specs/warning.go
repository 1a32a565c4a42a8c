package specs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A Warning is one cause for which a valid quota is likely to miss its aim.
type Warning struct {
	// Reason is one of the reasons of a quota's conditions, and Message is one line. With ReasonAsExpected it is only a
	// note on something that may well be meant, and the quota stays Effective.
	Reason, Message string
}

// A Member is a namespace in which a quota applies.
type Member struct {
	Name         string
	Gated        bool
	NativeQuotas []*corev1.ResourceQuota
}

// Surroundings is all that a quota's warnings depend on, beside the quota itself.
type Surroundings struct {
	Settings Settings
	Offers   Offers
	// NodeLabels has those that some node has, as far as a quota selects by them.
	NodeLabels ledger.NodeLabels
	// Members are sorted by name. The warnings name no other namespace, so those for a tenant are made
	// with the tenant's namespace alone.
	Members []Member
}

// maxListed is how many warnings with one reason are spelled out.
const maxListed = 8

// Warnings returns every warning about a quota with the given limits, guarantee and nodeSelector.
func (s Surroundings) Warnings(spec corev1.ResourceQuotaSpec, guaranteed corev1.ResourceList, nodeSelector map[string]string) (warnings []Warning) {
	if len(s.Members) == 0 {
		warnings = append(warnings, Warning{aaq.ReasonNoNamespaceSelected, "The selector matches no namespace, so this quota limits nothing."})
	}
	if warning, found := s.Ungated(); found {
		warnings = append(warnings, warning)
	}
	if label := NodeLabel(nodeSelector); label != "" && !s.NodeLabels.Overlaps(label) {
		warnings = append(warnings, Warning{aaq.ReasonNoNodeSelected, fmt.Sprintf("No node has the label %s. Pods that do not rule it out still need room here until they are bound.", label)})
	}
	limitsPods := len(guaranteed) > 0
	for _, key := range slices.Sorted(maps.Keys(spec.Hard)) {
		limitsPods = limitsPods || charge.IsPodKey(key)
		if cause := s.Offers.lack(key, s.Settings); cause != "" {
			warnings = append(warnings, Warning{aaq.ReasonKeyNotOffered, fmt.Sprintf("The key %s may limit nothing: %s.", key, cause)})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(guaranteed)) {
		if _, limited := spec.Hard[key]; limited {
			continue
		}
		if cause := s.Offers.lack(key, s.Settings); cause != "" {
			warnings = append(warnings, Warning{aaq.ReasonKeyNotOffered, fmt.Sprintf("The key %s may guarantee nothing: %s.", key, cause)})
		}
	}
	for _, member := range s.Members {
		for _, native := range member.NativeQuotas {
			if keys := NativePodKeys(native); limitsPods && member.Gated && len(keys) > 0 && charge.SharePods(spec, native.Spec) {
				warnings = append(warnings, Warning{aaq.ReasonNativeQuotaConflict, NativeConflict(native, keys)})
			}
		}
	}
	return append(warnings, s.Offers.devicesLeftOut(spec.Hard)...)
}

// Ungated returns the warning about the members that are not gated, if there are any.
func (s Surroundings) Ungated() (warning Warning, found bool) {
	ungated := slices.DeleteFunc(slices.Clone(s.Members), func(m Member) bool { return m.Gated })
	if len(ungated) == 0 {
		return Warning{}, false
	}
	first := ungated[0].Name
	message := fmt.Sprintf("This quota is not enforced for pods, because namespace %s is not gated.", first)
	if len(s.Members) > 1 {
		message = fmt.Sprintf("This quota is not enforced in %d of its %d namespaces, which are not gated. One is %s.", len(ungated), len(s.Members), first)
	}
	return Warning{aaq.ReasonNamespaceNotGated, message + " " + s.Settings.HowToGate(first)}, true
}

// NativePodKeys returns, in order, the keys by which a native ResourceQuota refuses pods or their claims.
// A ResourceQuota that Berth manages has none, or is about to lose them.
func NativePodKeys(native *corev1.ResourceQuota) []corev1.ResourceName {
	if owner := metav1.GetControllerOfNoCopy(native); owner != nil && owner.APIVersion == aaq.SchemeGroupVersion.String() {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(native.Spec.Hard)), func(key corev1.ResourceName) bool { return !charge.IsNativePodKey(key) })
}

// NativeConflict says that a native ResourceQuota refuses pods over some keys before Berth can let them wait.
func NativeConflict(native *corev1.ResourceQuota, keys []corev1.ResourceName) string {
	var names []string
	for _, key := range keys[:min(len(keys), maxListed)] {
		names = append(names, string(key))
	}
	if len(keys) > maxListed {
		names = append(names, fmt.Sprintf("and %d more", len(keys)-maxListed))
	}
	return fmt.Sprintf("ResourceQuota %s/%s refuses pods before they can wait, and counts those that do wait. Move its limits on %s to a quota of Berth's.",
		native.Namespace, native.Name, strings.Join(names, ", "))
}

// Messages returns the messages of some warnings. Of many with one reason, it gives the first few and
// the number of the rest, so that they fit in a condition and on a screen.
func Messages(warnings []Warning) (messages []string) {
	counts, omitted := map[string]int{}, 0
	for _, warning := range warnings {
		counts[warning.Reason]++
		if counts[warning.Reason] <= maxListed {
			messages = append(messages, warning.Message)
		} else {
			omitted++
		}
	}
	if omitted > 0 {
		messages = append(messages, fmt.Sprintf("There are %d more warnings like these.", omitted))
	}
	return messages
}

// Effective returns the condition that carries a quota's warnings. It leaves the one about gating to the
// condition Enforced.
func Effective(warnings []Warning) metav1.Condition {
	warnings = slices.DeleteFunc(slices.Clone(warnings), func(w Warning) bool { return w.Reason == aaq.ReasonNamespaceNotGated })
	if len(warnings) == 0 {
		return metav1.Condition{Type: aaq.ConditionEffective, Status: metav1.ConditionTrue, Reason: aaq.ReasonAsExpected, Message: "Berth has no warning about this quota."}
	}
	status := metav1.ConditionFalse
	if warnings[0].Reason == aaq.ReasonAsExpected { // notes come last
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: aaq.ConditionEffective, Status: status, Reason: warnings[0].Reason, Message: strings.Join(Messages(warnings), "\n")}
}

// ReportedWarnings reads back the causes in a quota's conditions Effective and Guaranteed.
func ReportedWarnings(conditions []metav1.Condition) (messages []string) {
	for _, name := range []string{aaq.ConditionEffective, aaq.ConditionGuaranteed} {
		if condition := meta.FindStatusCondition(conditions, name); condition != nil && condition.Status == metav1.ConditionFalse {
			messages = append(messages, strings.Split(condition.Message, "\n")...)
		}
	}
	return messages
}
