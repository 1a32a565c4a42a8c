package pulumi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// A recorder is a mock that keeps what a program registers, and gives each resource its inputs back.
type recorder struct {
	mu         sync.Mutex
	registered []pulumi.MockResourceArgs
}

func (*recorder) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	return nil, fmt.Errorf("the program called %s", args.Token)
}

func (r *recorder) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.registered = append(r.registered, args)
	return args.Name, args.Inputs, nil
}

// objects returns the registrations that are for the Kubernetes provider, in their order.
func (r *recorder) objects() []pulumi.MockResourceArgs {
	var objects []pulumi.MockResourceArgs
	for _, args := range r.registered {
		if strings.HasPrefix(args.TypeToken, "kubernetes:") {
			objects = append(objects, args)
		}
	}
	return objects
}

// A provider stands in for Pulumi's Kubernetes provider. It sends each resource to the sandbox by
// server-side apply, which refuses unknown fields, and returns what the API server has.
type provider struct{ recorder }

// header is the part of an object that the provider acts on.
type header struct {
	APIVersion, Kind string
	Metadata         struct {
		Name, Namespace string
		Annotations     map[string]string
	}
}

func (h header) selector() []string {
	typ := h.Kind
	if group, version, named := strings.Cut(h.APIVersion, "/"); named {
		typ += "." + version + "." + group
	}
	return []string{typ, h.Metadata.Name, "--namespace=" + h.Metadata.Namespace, "--output=json"}
}

func (p *provider) NewResource(args pulumi.MockResourceArgs) (string, resource.PropertyMap, error) {
	id, outputs, err := p.recorder.NewResource(args)
	token := strings.Split(args.TypeToken, ":")
	if err != nil || token[0] != "kubernetes" {
		return id, outputs, err
	}
	var object header
	var patch bool
	object.APIVersion = strings.TrimPrefix(token[1], "core/")
	object.Kind, patch = strings.CutSuffix(token[2], "Patch")

	var stored []byte
	if args.ReadRPC != nil {
		if patch {
			return "", nil, fmt.Errorf("the provider would look for the kind %s, which is not served", token[2])
		}
		object.Metadata.Name = args.ID
		if namespace, name, namespaced := strings.Cut(args.ID, "/"); namespaced {
			object.Metadata.Namespace, object.Metadata.Name = namespace, name
		}
		stored, err = tryKubectl(nil, append([]string{"get"}, object.selector()...)...)
	} else {
		stored, err = apply(args, object, patch)
	}
	if err != nil {
		return "", nil, err
	}
	var fields map[string]any
	if err := errors.Join(json.Unmarshal(stored, &fields), json.Unmarshal(stored, &object)); err != nil {
		return "", nil, err
	}
	return strings.TrimPrefix(object.Metadata.Namespace+"/"+object.Metadata.Name, "/"), resource.NewPropertyMapFromMap(fields), nil
}

func apply(args pulumi.MockResourceArgs, token header, patch bool) ([]byte, error) {
	manifest, err := json.Marshal(args.Inputs.Mappable())
	if err != nil {
		return nil, err
	}
	var object header
	if err := json.Unmarshal(manifest, &object); err != nil {
		return nil, err
	}
	if object.APIVersion != token.APIVersion || object.Kind != token.Kind {
		return nil, fmt.Errorf("%s has the inputs of a %s of %s", args.TypeToken, object.Kind, object.APIVersion)
	}
	if patch {
		if _, err := tryKubectl(nil, append([]string{"get"}, object.selector()...)...); err != nil {
			return nil, err
		}
	}
	force := fmt.Sprint("--force-conflicts=", object.Metadata.Annotations["pulumi.com/patchForce"] == "true")
	stored, err := tryKubectl(manifest, "apply", "--server-side", "--field-manager=pulumi-"+args.Name, force, "--output=json", "-f", "-")
	if condition := object.Metadata.Annotations["pulumi.com/waitFor"]; err == nil && condition != "" {
		return tryKubectl(nil, append([]string{"wait", "--timeout=2m", "--for=" + condition}, object.selector()...)...)
	}
	return stored, err
}

func runWith(mocks pulumi.MockResourceMonitor, program pulumi.RunFunc) error {
	return pulumi.RunErr(program, pulumi.WithMocks("berth", "test", mocks))
}

// up runs a program against the sandbox, and returns the stack's outputs.
func up(t *testing.T, program pulumi.RunFunc) map[string]any {
	t.Helper()
	outputs := map[string]any{}
	err := runWith(&provider{}, func(ctx *pulumi.Context) error {
		if err := program(ctx); err != nil {
			return err
		}
		for name, export := range ctx.GetCurrentExportMap() {
			result, err := internals.UnsafeAwaitOutput(t.Context(), pulumi.ToOutput(export))
			if err != nil {
				return fmt.Errorf("output %s: %w", name, err)
			}
			outputs[name] = result.Value
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}
