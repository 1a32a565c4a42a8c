package pulumi_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	aaq "github.com/berth-dev/berth/sdk/pulumi/aaq/v1alpha1"
	berth "github.com/berth-dev/berth/sdk/pulumi/berth/v1alpha1"
)

// installMachineCRD adds the one CRD that only a pool installs.
func installMachineCRD(t *testing.T) {
	t.Helper()
	kubectl(t, "apply --server-side -f ../../internal/pool/cluster/berth.dev_provisionedmachines.yaml")
	await(t, "crd/provisionedmachines.berth.dev", `.status.conditions[?(@.type=="Established")].status`, "True")
}

type schema struct {
	Properties                  map[string]schema
	Items, AdditionalProperties *schema
}

// missing lists the fields of a schema for which a Go type has none.
func (s schema) missing(path string, typ reflect.Type) []string {
	if output, ok := reflect.TypeAssert[pulumi.Output](reflect.Zero(typ)); ok {
		typ = output.ElementType()
	}
	switch {
	case typ.Kind() == reflect.Pointer:
		return s.missing(path, typ.Elem())
	case s.Items != nil:
		return s.Items.missing(path, typ.Elem())
	case s.AdditionalProperties != nil:
		return s.AdditionalProperties.missing(path, typ.Elem())
	}
	var paths []string
	for name, property := range s.Properties {
		if field, ok := typ.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, name) }); ok {
			paths = append(paths, property.missing(path+"."+name, field.Type)...)
		} else {
			paths = append(paths, path+"."+name)
		}
	}
	return paths
}

// The generator takes Kubernetes' own types from Pulumi's SDK, which follows Kubernetes at its own pace.
func TestEveryServedFieldHasAType(t *testing.T) {
	t.Parallel()
	installMachineCRD(t)
	resources := map[string]reflect.Type{}
	for _, typ := range []reflect.Type{
		reflect.TypeFor[aaq.AAQ](), reflect.TypeFor[aaq.AAQJobQueueConfig](), reflect.TypeFor[aaq.ApplicationAwareResourceQuota](),
		reflect.TypeFor[aaq.ApplicationAwareClusterResourceQuota](), reflect.TypeFor[aaq.ApplicationAwareAppliedClusterResourceQuota](),
		reflect.TypeFor[berth.DeviceRule](), reflect.TypeFor[berth.DeviceReport](), reflect.TypeFor[berth.ProvisionedMachine](),
	} {
		resources[typ.Name()] = typ
	}

	var crds struct {
		Items []struct {
			Spec struct {
				Group    string
				Names    struct{ Kind string }
				Versions []struct {
					Schema struct{ OpenAPIV3Schema schema }
				}
			}
		}
	}
	if err := json.Unmarshal([]byte(kubectl(t, "get crds -o json")), &crds); err != nil {
		t.Fatal(err)
	}
	var missing []string
	for _, crd := range crds.Items {
		if crd.Spec.Group != "aaq.kubevirt.io" && crd.Spec.Group != "berth.dev" {
			continue
		}
		kind := crd.Spec.Names.Kind
		if kind == "QueueReview" {
			continue // it is never stored, so there is nothing to manage
		}
		if resources[kind] == nil {
			t.Fatalf("%s is served, and is not in this test's list", kind)
		}
		missing = append(missing, crd.Spec.Versions[0].Schema.OpenAPIV3Schema.missing(kind, resources[kind])...)
		delete(resources, kind)
	}
	expect(t, "kinds that are not served", len(resources), 0)
	// Pulumi's Container does not have these yet, as docs/guides/pulumi.md says.
	lagging := regexp.MustCompile(`\.sidecarEvaluators\..*(httpGet\.protocol|grpc\.mode|bindMountOptions)$`)
	others := slices.DeleteFunc(slices.Clone(missing), lagging.MatchString)
	expect(t, "fields without a type", strings.Join(others, " "), "")
	expect(t, "fields that Pulumi's Container lacks", len(missing)-len(others), 9)
}
