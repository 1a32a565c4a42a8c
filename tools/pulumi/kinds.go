package main

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/cgstrings"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// crdPatterns find the CRDs from the repository's root.
var crdPatterns = []string{"internal/install/crds/*.yaml", "internal/pool/cluster/berth.dev_*.yaml"}

// usersWrite has the kinds that get New, Patch and List. Any other has Get alone.
var usersWrite = []string{"AAQ", "ApplicationAwareClusterResourceQuota", "ApplicationAwareResourceQuota", "DeviceRule"}

// A kind is one version of one kind of object.
type kind struct {
	Name       string
	APIVersion string
	Namespaced bool
	Writable   bool
	schema     apiextensionsv1.JSONSchemaProps
}

// deviceKinds are Pulumi's own, and get only a List.
var deviceKinds = []kind{
	{Name: "DeviceClass", APIVersion: deviceAPI},
	{Name: "ResourceClaim", APIVersion: deviceAPI, Namespaced: true},
	{Name: "ResourceClaimTemplate", APIVersion: deviceAPI, Namespaced: true},
	{Name: "ResourceSlice", APIVersion: deviceAPI},
}

const deviceAPI = "resource.k8s.io/v1"

func readKinds(root string) ([]kind, error) {
	var kinds []kind
	for _, pattern := range crdPatterns {
		names, err := filepath.Glob(filepath.Join(root, pattern))
		if err != nil {
			return nil, err
		}
		if len(names) == 0 {
			return nil, fmt.Errorf("no CRD matches %s under %s", pattern, root)
		}
		for _, name := range names {
			content, err := os.ReadFile(name)
			if err != nil {
				return nil, err
			}
			var crd apiextensionsv1.CustomResourceDefinition
			if err := yaml.UnmarshalStrict(content, &crd); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			if crd.Spec.Names.Kind == "QueueReview" {
				continue // it is never stored, so there is nothing to manage
			}
			for _, version := range crd.Spec.Versions {
				kinds = append(kinds, kind{
					Name:       crd.Spec.Names.Kind,
					APIVersion: crd.Spec.Group + "/" + version.Name,
					Namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
					Writable:   slices.Contains(usersWrite, crd.Spec.Names.Kind),
					schema:     *version.Schema.OpenAPIV3Schema,
				})
			}
		}
	}
	return kinds, nil
}

// Token is what the Kubernetes provider knows the kind by.
func (k kind) Token() string { return token(k.APIVersion, k.Name) }

// Package is the name of the kind's Go package.
func (k kind) Package() string { return path.Base(k.APIVersion) }

// Dir is the folder of that package in the SDK, such as aaq/v1alpha1.
func (k kind) Dir() string {
	group, _, _ := strings.Cut(k.APIVersion, ".")
	return path.Join(group, k.Package())
}

// Description is the CRD's.
func (k kind) Description() string { return k.schema.Description }

// A field is one of an object's own, beside its type and metadata.
type field struct {
	Name, JSON string
	// Output is its Go type in the resource.
	Output string
	props  apiextensionsv1.JSONSchemaProps
}

// Fields lists them by name.
func (k kind) Fields() []field {
	var fields []field
	for _, name := range slices.Sorted(maps.Keys(k.schema.Properties)) {
		if name == "apiVersion" || name == "kind" || name == "metadata" {
			continue
		}
		f := field{Name: cgstrings.UppercaseFirst(name), JSON: name, props: k.schema.Properties[name]}
		switch {
		case f.props.Type == "array":
			f.Output = k.Name + f.Name + "ArrayOutput"
		case slices.Contains(k.schema.Required, name):
			f.Output = k.Name + f.Name + "Output"
		default:
			f.Output = k.Name + f.Name + "PtrOutput"
		}
		fields = append(fields, f)
	}
	return fields
}

func token(apiVersion, name string) string { return "kubernetes:" + apiVersion + ":" + name }
