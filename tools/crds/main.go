// Command crds corrects the CRDs that controller-gen has written, so that a quantity in a spec may be any
// number, such as 0.5, as it may in Kubernetes' own kinds. Its arguments are the files to rewrite.
package main

import (
	"fmt"
	"os"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

type props = apiextensionsv1.JSONSchemaProps

// A definition is a CRD without the status, which a file should not have.
type definition struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta                            `json:"metadata"`
	Spec            apiextensionsv1.CustomResourceDefinitionSpec `json:"spec"`
}

func main() {
	for _, path := range os.Args[1:] {
		err := rewrite(path)
		if err != nil {
			fmt.Fprintf(os.Stderr, "error: %s: %v\n", path, err)
			os.Exit(1)
		}
	}
}

func rewrite(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var crd definition
	err = yaml.UnmarshalStrict(data, &crd)
	if err != nil {
		return err
	}
	for _, version := range crd.Spec.Versions {
		fields := version.Schema.OpenAPIV3Schema.Properties
		if spec, found := fields["spec"]; found {
			fields["spec"] = allowFractions(spec)
		}
	}
	data, err = yaml.Marshal(crd)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append([]byte("---\n"), data...), 0o644)
}

// allowFractions replaces the schema of each quantity at or below s.
func allowFractions(s props) props {
	// controller-gen gives a port the same type as a quantity. Only the pattern, with its suffixes, tells them apart.
	if s.XIntOrString && strings.Contains(s.Pattern, "[KMGTPE]i") {
		return numberOrString(s)
	}
	for name, field := range s.Properties {
		s.Properties[name] = allowFractions(field)
	}
	if s.Items != nil {
		*s.Items.Schema = allowFractions(*s.Items.Schema)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		*s.AdditionalProperties.Schema = allowFractions(*s.AdditionalProperties.Schema)
	}
	return s
}

// numberOrString returns a schema that takes any number, or a string that matches the quantity's pattern.
//
// A CRD cannot declare such a type, and CEL rules do not work on a field without one. So the field gets no type,
// and the other types are ruled out one step removed. They must be: one stored quantity that cannot be decoded
// would keep every client from listing the kind.
func numberOrString(quantity props) props {
	// No string and no number can meet these bounds, and they do not apply to a map, a list or a boolean.
	anyOtherType := props{MinLength: new(int64(1)), MaxLength: new(int64(0)), Minimum: new(1.0), Maximum: new(0.0)}
	// This alternative admits nothing, since its value does not match the pattern. It is there because the
	// API server quotes it to whoever writes another type.
	advice := props{Enum: []apiextensionsv1.JSON{{Raw: []byte(`"a quantity, such as 0.5, 500m or 16Gi"`)}}}

	quantity.XIntOrString, quantity.XPreserveUnknownFields = false, new(true)
	quantity.AnyOf = []props{advice, {Not: &anyOtherType}}
	return quantity
}
