package specs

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

// ValidateAAQ returns the mistakes in the spec of the AAQ object. Those in the placement are
// left for the API server to find in the Deployment.
func ValidateAAQ(spec aaq.AAQSpec) error {
	_, errs := NewServing(spec)
	errs = append(errs, metavalidation.ValidateLabelSelector(spec.NamespaceSelector, metavalidation.LabelSelectorValidationOptions{}, specPath.Child("namespaceSelector"))...)
	if class := string(ptr.Deref(spec.PriorityClass, "")); class != "" {
		for _, mistake := range validation.IsDNS1123Subdomain(class) {
			errs = append(errs, field.Invalid(specPath.Child("priorityClass"), class, mistake))
		}
	}
	return summarize(errs)
}

// ValidateSidecars returns what keeps the sidecar evaluators out of the controller's pods. Where the
// controller runs outside the cluster, only their number counts.
func ValidateSidecars(spec aaq.AAQSpec) error {
	var errs field.ErrorList
	names := []string{ControllerContainer}
	for i, sidecar := range spec.Configuration.SidecarEvaluators {
		path := specPath.Child("configuration", "sidecarEvaluators").Index(i)
		if slices.Contains(names, sidecar.Name) {
			errs = append(errs, field.Invalid(path.Child("name"), sidecar.Name, "another container of the controller's pods has this name"))
		}
		for _, mistake := range validation.IsDNS1123Label(sidecar.Name) {
			errs = append(errs, field.Invalid(path.Child("name"), sidecar.Name, mistake))
		}
		if sidecar.Image == "" {
			errs = append(errs, field.Required(path.Child("image"), ""))
		}
		names = append(names, sidecar.Name)
	}
	return summarize(errs)
}
