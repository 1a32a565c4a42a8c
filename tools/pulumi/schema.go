package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/cgstrings"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// A borrowedType is one of Kubernetes' own, which Pulumi's Kubernetes SDK already has. A CRD spells
// such a type out without its name, so it is known by its telltale fields.
type borrowedType struct {
	apiVersion, name string
	telltales        []string
}

// The first that matches counts.
var borrowedTypes = []borrowedType{
	{"core/v1", "Affinity", []string{"nodeAffinity", "podAffinity"}},
	{"core/v1", "Container", []string{"image", "terminationMessagePath"}},
	{"core/v1", "ResourceQuotaSpec", []string{"hard", "scopes"}},
	{"core/v1", "ResourceQuotaStatus", []string{"hard", "used"}},
	{"core/v1", "Taint", []string{"effect", "timeAdded"}},
	{"core/v1", "Toleration", []string{"effect", "tolerationSeconds"}},
	{"meta/v1", "Condition", []string{"lastTransitionTime", "observedGeneration"}},
	{"meta/v1", "LabelSelector", []string{"matchExpressions", "matchLabels"}},
	{"core/v1", "ScopeSelector", []string{"matchExpressions"}},
}

func borrowed(object apiextensionsv1.JSONSchemaProps) (borrowedType, bool) {
	lacks := func(field string) bool {
		_, has := object.Properties[field]
		return !has
	}
	for _, candidate := range borrowedTypes {
		if !slices.ContainsFunc(candidate.telltales, lacks) {
			return candidate, true
		}
	}
	return borrowedType{}, false
}

// A translator turns the schemas of a CRD into Pulumi's types. Each object is named by its path, as
// AAQSpecInfra is.
type translator struct {
	types      map[string]schema.ComplexTypeSpec
	apiVersion string
	// patch asks for the twins that a Patch takes, whose names end in Patch and whose fields are all optional.
	patch bool
}

// own declares a type for an object, even if it looks like one of Kubernetes'. A kind's spec and status
// are declared so, since they may gain fields.
func (t translator) own(name string, object apiextensionsv1.JSONSchemaProps) (schema.TypeSpec, error) {
	spec := schema.ObjectTypeSpec{Type: "object", Description: object.Description, Properties: map[string]schema.PropertySpec{}}
	if !t.patch {
		spec.Required = object.Required
	}
	for field, props := range object.Properties {
		typ, err := t.typeOf(name+cgstrings.UppercaseFirst(field), props)
		if err != nil {
			return schema.TypeSpec{}, err
		}
		spec.Properties[field] = schema.PropertySpec{TypeSpec: typ, Description: describe(props)}
	}
	return t.declare(t.apiVersion, name, spec), nil
}

func (t translator) typeOf(name string, props apiextensionsv1.JSONSchemaProps) (schema.TypeSpec, error) {
	switch {
	case props.Type == "" && props.Pattern != "":
		// Only a quantity has a pattern and no type. Pulumi's own types have quantities as strings too.
		return schema.TypeSpec{Type: "string"}, nil
	case props.Type == "array":
		item, err := t.typeOf(name, *props.Items.Schema)
		return schema.TypeSpec{Type: "array", Items: &item}, err
	case props.AdditionalProperties != nil:
		value, err := t.typeOf(name, *props.AdditionalProperties.Schema)
		return schema.TypeSpec{Type: "object", AdditionalProperties: &value}, err
	case props.XPreserveUnknownFields != nil || props.Type == "":
		return schema.TypeSpec{}, fmt.Errorf("%s has no fixed shape", name)
	case props.Type == "object":
		if known, ok := borrowed(props); ok {
			// Only its name matters: the code for it is Pulumi's.
			return t.declare(known.apiVersion, known.name, schema.ObjectTypeSpec{Type: "object"}), nil
		}
		return t.own(name, props)
	default:
		return schema.TypeSpec{Type: props.Type}, nil
	}
}

func (t translator) declare(apiVersion, name string, spec schema.ObjectTypeSpec) schema.TypeSpec {
	if t.patch {
		name += "Patch"
	}
	t.types[token(apiVersion, name)] = schema.ComplexTypeSpec{ObjectTypeSpec: spec}
	return schema.TypeSpec{Ref: "#/types/" + token(apiVersion, name)}
}

// describe adds to a field's description what its Go type cannot say.
func describe(props apiextensionsv1.JSONSchemaProps) string {
	text := props.Description
	if len(props.Enum) > 0 {
		var values []string
		for _, value := range props.Enum {
			values = append(values, string(value.Raw))
		}
		text += "\nOne of " + strings.Join(values, ", ") + "."
	}
	if props.Default != nil {
		text += "\nThe default is " + string(props.Default.Raw) + "."
	}
	return strings.TrimSpace(text)
}
