package inspect

import (
	"context"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/diagnosis"
)

// A DeviceRule is one whose class has fewer devices than a pod asks. The class has the same name.
type DeviceRule struct {
	Name string `json:"name"`
	// Reason and Message are those of its condition Ready, if it has one and it can be read.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// shortRules returns the rules behind the classes that are too small for a diagnosis, which may be nil.
func (v *deviceView) shortRules(ctx context.Context, diagnosis *diagnosis.Result) (rules []DeviceRule) {
	for _, name := range shortClasses(diagnosis) {
		if !slices.ContainsFunc(v.visible.published.Classes, func(class *resourceapi.DeviceClass) bool {
			return class.Name == name && class.Labels[berth.RuleLabel] == name
		}) {
			continue
		}
		switch stored, err := v.berth.DeviceRules().Get(ctx, name, metav1.GetOptions{}); {
		case apierrors.IsNotFound(err):
		case err != nil: // the diagnosis stands without the rule's status
			rules = append(rules, DeviceRule{Name: name})
		default:
			rule := DeviceRule{Name: name}
			if ready := meta.FindStatusCondition(stored.Status.Conditions, berth.ConditionReady); ready != nil {
				rule.Reason, rule.Message = ready.Reason, ready.Message
			}
			rules = append(rules, rule)
		}
	}
	return rules
}

func shortClasses(result *diagnosis.Result) (names []string) {
	if result == nil {
		return nil
	}
	for _, need := range result.Claims {
		for _, request := range need.Requests {
			short := func(step diagnosis.Step) bool {
				return step.Name == diagnosis.StepClass && int64(step.Devices) < max(request.Count, 1)
			}
			if slices.ContainsFunc(request.Steps, short) && !slices.Contains(names, request.Class) {
				names = append(names, request.Class)
			}
		}
	}
	return names
}
