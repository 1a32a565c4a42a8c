// Command poolschema writes the pool file's JSON Schema, from the CRD that controller-gen makes of the Pool type.
package main

//go:generate go run . ../../internal/pool/poolfile/pool.schema.json

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

type schema = map[string]any

// scalar is text that may be written without quotes.
var scalar = []string{"string", "number", "boolean"}

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("usage: poolschema FILE")
	}
	pool, err := poolSchema()
	if err != nil {
		return err
	}
	adapt(pool, "")
	text := schema{"type": "string"}
	secret := schema{"description": "Credentials, a CA or a key that the Pool names.", "type": "object", "properties": schema{
		"type":       text,
		"data":       schema{"description": "Values in base64.", "type": "object", "additionalProperties": text},
		"stringData": schema{"description": "Values as they are.", "type": "object", "additionalProperties": schema{"type": scalar}},
	}}
	identify(pool, "berth.dev/v1alpha1", "Pool", "spec")
	identify(secret, "v1", "Secret", "metadata")
	data, err := json.MarshalIndent(schema{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"title":   "Berth pool file",
		"oneOf":   []schema{pool, secret},
	}, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(args[0], append(data, '\n'), 0o644)
}

func poolSchema() (schema, error) {
	folder, err := os.MkdirTemp("", "poolschema")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	generate := exec.Command("go", "tool", "controller-gen", "crd", "paths=github.com/berth-dev/berth/api/berth/v1alpha1", "output:crd:dir="+folder)
	generate.Stderr = os.Stderr
	if err := generate.Run(); err != nil {
		return nil, fmt.Errorf("controller-gen: %w", err)
	}
	data, err := os.ReadFile(filepath.Join(folder, "berth.dev_pools.yaml"))
	if err != nil {
		return nil, err
	}
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return nil, err
	}
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema, nil
}

// adapt turns OpenAPI, in which unknown fields are dropped, into JSON Schema that refuses them as the loader does.
func adapt(s schema, name string) {
	if s["x-kubernetes-list-type"] == "set" {
		s["uniqueItems"] = true
	}
	maps.DeleteFunc(s, func(key string, _ any) bool { return strings.HasPrefix(key, "x-kubernetes-") || key == "format" })
	if description, found := s["description"].(string); found {
		s["description"] = strings.Join(strings.Fields(description), " ")
	}
	if (name == "value" || name == "mode") && s["type"] == "string" {
		s["type"] = scalar
	}
	if items, found := s["items"].(schema); found {
		adapt(items, "item")
	}
	if values, found := s["additionalProperties"].(schema); found {
		adapt(values, "value")
	}
	if properties, found := s["properties"].(schema); found {
		s["additionalProperties"] = false
		for name, property := range properties {
			adapt(property.(schema), name)
		}
	}
}

// identify adds the fields that every document has.
func identify(s schema, apiVersion, kind, required string) {
	s["title"], s["required"] = kind, []string{"apiVersion", "kind", required}
	maps.Copy(s["properties"].(schema), schema{
		"apiVersion": schema{"enum": []string{apiVersion}},
		"kind":       schema{"enum": []string{kind}},
		"metadata":   schema{"type": "object", "properties": schema{"name": schema{"type": "string"}}},
	})
}
