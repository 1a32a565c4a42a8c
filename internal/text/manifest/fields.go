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

// A ScalarField is a single value of an object, with the Go type that it would be decoded into.
type ScalarField struct {
	Node   *yaml.Node
	GoType reflect.Type
	Path   *field.Path
	// name is that of the struct's field that has the value. It is empty in a list or a map.
	name string
}

// EachScalar visits the single values of an object of some type. It passes over what the type has no place for,
// which the decoder reports.
func EachScalar(root *yaml.Node, objectType reflect.Type, visit func(ScalarField)) {
	var descend func(f ScalarField)
	descend = func(f ScalarField) {
		if f.GoType.Kind() == reflect.Pointer {
			f.GoType = f.GoType.Elem()
		}
		switch n, t := f.Node, f.GoType; {
		case n.Kind == yaml.ScalarNode:
			visit(f)
		case n.Kind == yaml.SequenceNode && t.Kind() == reflect.Slice:
			for i, item := range n.Content {
				descend(ScalarField{Node: item, GoType: t.Elem(), Path: f.Path.Index(i)})
			}
		case n.Kind == yaml.MappingNode && t.Kind() == reflect.Map:
			for pair := range slices.Chunk(n.Content, 2) {
				descend(ScalarField{Node: pair[1], GoType: t.Elem(), Path: f.Path.Key(pair[0].Value)})
			}
		case n.Kind == yaml.MappingNode && t.Kind() == reflect.Struct:
			for pair := range slices.Chunk(n.Content, 2) {
				name := pair[0].Value
				fieldType, _, _, err := jsonfields.LookupPatchMetadataForStruct(t, name)
				if err == nil {
					descend(ScalarField{Node: pair[1], GoType: fieldType, Path: f.Path.Child(name), name: name})
				}
			}
		}
	}
	descend(ScalarField{Node: root, GoType: objectType})
}

// quantityCall finds the text that a CEL expression gives to quantity or isQuantity.
var quantityCall = regexp.MustCompile(`[qQ]uantity\s*\(\s*[rR]?["']+([^"']*)`)

// checkQuantities refuses a quantity on which Kubernetes' parser would spend minutes. It must come before decoding.
func checkQuantities(root *yaml.Node, objectType reflect.Type, skipped map[*yaml.Node]bool) (first error) {
	EachScalar(root, objectType, func(f ScalarField) {
		if first != nil || skipped[f.Node] {
			return
		}
		err := checkQuantity(f)
		if err != nil {
			first = fmt.Errorf("%s: %w", f.Path, err)
		}
	})
	return first
}

func checkQuantity(f ScalarField) error {
	isQuantity, isExpression := f.GoType == reflect.TypeFor[resource.Quantity](), f.name == "expression"
	switch {
	case !isQuantity && !isExpression:
		return nil
	case f.Node.ShortTag() == "!!binary":
		return errors.New("must be written as text, and not as !!binary")
	case isExpression:
		for _, call := range quantityCall.FindAllStringSubmatch(f.Node.Value, maxCalls) {
			err := quantity.CheckSize(call[1])
			if err != nil {
				return fmt.Errorf("the quantity %.64q: %w", call[1], err)
			}
		}
		return nil
	case f.Node.ShortTag() == yamlfile.StringTag:
		_, err := quantity.Parse(strings.TrimSpace(f.Node.Value))
		return err
	default:
		return quantity.CheckSize(f.Node.Value)
	}
}

// maxCalls is more calls than fit into the longest expression that validation lets pass.
const maxCalls = 2000
