package manifest

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"
	jsonfields "k8s.io/apimachinery/third_party/forked/golang/json"

	"github.com/berth-dev/berth/internal/text/quantity"
	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// A scalarField is a single value of an object, with the Go type that it would be decoded into.
type scalarField struct {
	node   *yaml.Node
	goType reflect.Type
	path   *field.Path
	// name is that of the struct's field that has the value. It is empty in a list or a map.
	name string
}

// eachScalar visits the single values of an object of some type. It passes over what the type has no place for,
// which the decoder reports.
func eachScalar(root *yaml.Node, objectType reflect.Type, visit func(scalarField)) {
	var descend func(f scalarField)
	descend = func(f scalarField) {
		if f.goType.Kind() == reflect.Pointer {
			f.goType = f.goType.Elem()
		}
		switch n, t := f.node, f.goType; {
		case n.Kind == yaml.ScalarNode:
			visit(f)
		case n.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
			for i, item := range n.Content {
				descend(scalarField{node: item, goType: t.Elem(), path: f.path.Index(i)})
			}
		case n.Kind == yaml.MappingNode && t.Kind() == reflect.Map:
			for pair := range slices.Chunk(n.Content, 2) {
				descend(scalarField{node: pair[1], goType: t.Elem(), path: f.path.Key(pair[0].Value)})
			}
		case n.Kind == yaml.MappingNode && t.Kind() == reflect.Struct:
			for pair := range slices.Chunk(n.Content, 2) {
				name := pair[0].Value
				fieldType, _, _, err := jsonfields.LookupPatchMetadataForStruct(t, name)
				if err == nil {
					descend(scalarField{node: pair[1], goType: fieldType, path: f.path.Child(name), name: name})
				}
			}
		}
	}
	descend(scalarField{node: root, goType: objectType})
}

// quantityCall finds the text that a CEL expression gives to quantity or isQuantity.
var quantityCall = regexp.MustCompile(`[qQ]uantity\s*\(\s*[rR]?["']+([^"']*)`)

// checkQuantities refuses a quantity on which Kubernetes' parser would spend minutes. It must come before decoding.
func checkQuantities(root *yaml.Node, objectType reflect.Type, unknown placeholders) (first error) {
	eachScalar(root, objectType, func(f scalarField) {
		if first != nil || unknown.undecodable[f.node] {
			return
		}
		err := checkQuantity(f)
		if err != nil {
			first = fmt.Errorf("%s: %w", f.path, err)
		}
	})
	return first
}

func checkQuantity(f scalarField) error {
	isQuantity, isExpression := f.goType == reflect.TypeFor[resource.Quantity](), f.name == "expression"
	switch {
	case !isQuantity && !isExpression:
		return nil
	case f.node.ShortTag() == "!!binary":
		return errors.New("must be written as text, and not as !!binary")
	case isExpression:
		for _, call := range quantityCall.FindAllStringSubmatch(f.node.Value, maxCalls) {
			err := quantity.CheckSize(call[1])
			if err != nil {
				return fmt.Errorf("the quantity %.64q: %w", call[1], err)
			}
		}
		return nil
	case f.node.ShortTag() == yamlfile.StringTag:
		_, err := quantity.Parse(strings.TrimSpace(f.node.Value))
		return err
	default:
		return quantity.CheckSize(f.node.Value)
	}
}

// maxCalls is more calls than fit into the longest expression that validation lets pass.
const maxCalls = 2000
