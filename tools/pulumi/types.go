package main

import (
	"encoding/json"
	"fmt"
	"path"

	gen "github.com/pulumi/pulumi/pkg/v3/codegen/go"
	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const kubernetesSDK = "github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"

// typeFiles has Pulumi's generator write the input and output types of each group. It is told that they
// are part of Pulumi's Kubernetes SDK, so that they import the core types and utilities from there.
func typeFiles(kinds []kind) (map[string][]byte, error) {
	spec := schema.PackageSpec{Name: "kubernetes", Types: map[string]schema.ComplexTypeSpec{}, Resources: map[string]schema.ResourceSpec{}}
	info := gen.GoPackageInfo{
		ImportBasePath:       kubernetesSDK,
		InternalModuleName:   "utilities",
		ModuleToPackage:      map[string]string{},
		PackageImportAliases: map[string]string{kubernetesSDK + "/core/v1": "corev1", kubernetesSDK + "/meta/v1": "metav1"},
	}
	for _, k := range kinds {
		info.ModuleToPackage[k.APIVersion] = k.Dir()
		resource, err := resourceSpec(k, spec.Types)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", k.Name, err)
		}
		spec.Resources[k.Token()] = resource
	}
	language, err := json.Marshal(info)
	if err != nil {
		return nil, err
	}
	spec.Language = map[string]schema.RawMessage{"go": language}

	pkg, err := schema.ImportSpec(spec, nil, schema.NewNullLoader(), schema.ValidationOptions{})
	if err != nil {
		return nil, err
	}
	all, err := gen.GeneratePackage("tools/pulumi", pkg, nil)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, k := range kinds {
		files[path.Join(k.Dir(), generatedPrefix+"types.go")] = all[path.Join("kubernetes", k.Dir(), "pulumiTypes.go")]
	}
	return files, nil
}

// resourceSpec declares a kind's types, and tells the generator how the resource uses them. The resource
// is an overlay, for which it writes no code: that comes from the templates.
func resourceSpec(k kind, types map[string]schema.ComplexTypeSpec) (schema.ResourceSpec, error) {
	resource := schema.ResourceSpec{
		ObjectTypeSpec:  schema.ObjectTypeSpec{Type: "object", IsOverlay: true, Properties: map[string]schema.PropertySpec{}},
		InputProperties: map[string]schema.PropertySpec{},
	}
	for _, field := range k.Fields() {
		t := translator{types: types, apiVersion: k.APIVersion}
		translate := t.typeOf
		if field.props.Type == "object" {
			translate = t.own
		}
		typ, err := translate(k.Name+field.Name, field.props)
		if err != nil {
			return resource, err
		}
		resource.Properties[field.JSON] = schema.PropertySpec{TypeSpec: typ}
		if k.Writable && field.JSON == "spec" {
			t.patch = true
			patch, err := t.own(k.Name+field.Name, field.props)
			if err != nil {
				return resource, err
			}
			resource.InputProperties["spec"] = schema.PropertySpec{TypeSpec: typ}
			resource.InputProperties["patch"] = schema.PropertySpec{TypeSpec: patch}
		}
	}
	return resource, nil
}
