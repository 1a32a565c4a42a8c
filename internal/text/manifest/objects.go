package manifest

import (
	"fmt"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlnode"
)

// MaxName is the length of the longest name that Kubernetes allows. A message repeats no more of one.
const MaxName = 253

// Label names an object in a message, on one line.
func Label(n *yaml.Node, kind string) string {
	return strings.ReplaceAll(fmt.Sprintf("%.*s %.*s", MaxName, kind, MaxName, yamlnode.Value(n, "metadata", "name")), "\n", `\n`)
}

// TypeOf returns the version and the kind of an object. The items of a list may leave theirs to it.
func TypeOf(n *yaml.Node, listVersion, listKind string) (apiVersion, kind string) {
	// No type has so long a name, and going through it again for each item would take too long.
	if yamlnode.Index(n, "apiVersion") < 0 && yamlnode.Index(n, "kind") < 0 && max(len(listVersion), len(listKind)) <= MaxName {
		return listVersion, strings.TrimSuffix(listKind, "List")
	}
	return yamlnode.Value(n, "apiVersion"), yamlnode.Value(n, "kind")
}

// EachObject visits the objects of some documents, and the items of lists. It puts the object's place before an error.
func EachObject(documents []*Document, visit func(n *yaml.Node, apiVersion, kind string) error) error {
	var descend func(d *Document, n *yaml.Node, listVersion, listKind string) error
	descend = func(d *Document, n *yaml.Node, listVersion, listKind string) error {
		apiVersion, kind := TypeOf(n, listVersion, listKind)
		if err := visit(n, apiVersion, kind); err != nil {
			return fmt.Errorf("%s: %w", d.At(n), err)
		}
		for _, item := range yamlnode.Items(n, "items") {
			if err := descend(d, item, apiVersion, kind); err != nil {
				return err
			}
		}
		return nil
	}
	for _, d := range documents {
		if d.Root() == nil {
			continue
		}
		d.Prepare()
		if err := descend(d, d.Root(), "", ""); err != nil {
			return err
		}
	}
	return nil
}

// maxDecoded bounds the keys and values of the objects that are held in their Go types at one time. An empty
// container takes three bytes in a file, and some hundreds as a struct.
const maxDecoded = 250_000

// A DecodeBudget counts the keys and values that have been decoded.
type DecodeBudget int

// Take counts an object that is about to be decoded, and fails once there are too many keys and values.
func (b *DecodeBudget) Take(n *yaml.Node) error {
	*b += DecodeBudget(yamlnode.CountNodes(n))
	if *b > maxDecoded {
		return fmt.Errorf("with this object, more than %d keys and values would have to be checked at once", maxDecoded)
	}
	return nil
}

// ToJSON returns what kubectl would send for an object, once it is safe to decode that into the object's type.
// The values in asNull are not checked, and are written as null.
func ToJSON(n *yaml.Node, objectType reflect.Type, asNull map[*yaml.Node]bool) ([]byte, error) {
	err := checkQuantities(n, objectType, asNull)
	if err != nil {
		return nil, err
	}
	return appendJSON(nil, n, func(scalar *yaml.Node) ([]byte, error) {
		if asNull[scalar] {
			return []byte("null"), nil
		}
		return asKubectl(scalar)
	})
}
