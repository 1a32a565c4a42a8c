package terms

import (
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
)

// ControllerContainer is the name of the container beside which the sidecar evaluators run.
const ControllerContainer = "berth"

// ParseAAQ decodes the AAQ object from JSON and checks it.
func ParseAAQ(data []byte) (*aaq.AAQ, error) {
	object := &aaq.AAQ{}
	if err := json.Unmarshal(data, object); err != nil {
		return nil, err
	}
	return object, ValidateAAQ(object.Spec)
}

// ValidateAAQ returns the mistakes in the spec of the AAQ object. Those in the placement and in a
// sidecar's other fields are left for the API server to find in the Deployment.
func ValidateAAQ(spec aaq.AAQSpec) error {
	_, errs := NewServing(spec)
	errs = append(errs, metavalidation.ValidateLabelSelector(spec.NamespaceSelector, metavalidation.LabelSelectorValidationOptions{}, specPath.Child("namespaceSelector"))...)
	if class := string(ptr.Deref(spec.PriorityClass, "")); class != "" {
		for _, mistake := range validation.IsDNS1123Subdomain(class) {
			errs = append(errs, field.Invalid(specPath.Child("priorityClass"), class, mistake))
		}
	}
	names := []string{ControllerContainer}
	for i, sidecar := range spec.Configuration.SidecarEvaluators {
		if slices.Contains(names, sidecar.Name) {
			errs = append(errs, field.Invalid(specPath.Child("configuration", "sidecarEvaluators").Index(i).Child("name"), sidecar.Name,
				"another container of the controller's pods has this name"))
		}
		names = append(names, sidecar.Name)
	}
	return summarize(errs)
}
