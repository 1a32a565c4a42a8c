package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/berth-dev/berth/internal/text/yamlfile"
	"github.com/berth-dev/berth/internal/text/yamlnode"
)

// A Reader reads texts that are already in memory. Together they have the limits of one call of [Read].
type Reader struct{ yaml *yamlfile.Reader }

// NewReader returns a Reader that has read nothing.
func NewReader() *Reader { return &Reader{yamlfile.NewReader(inputLimits)} }

// JSON returns each document of a text that is not empty, as kubectl would send it.
func (r *Reader) JSON(text []byte) (values [][]byte, err error) {
	roots, err := r.roots(text)
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		value, err := appendJSON(nil, root, asKubectl)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Unstructured returns the objects of a text, of any kind, with the items of a List in its place.
// Each has an apiVersion and a kind, and is not checked further.
func (r *Reader) Unstructured(text []byte) (objects []*unstructured.Unstructured, err error) {
	roots, err := r.roots(text)
	if err != nil {
		return nil, err
	}
	for _, root := range roots {
		objects, err = appendObjects(objects, root, "", "")
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// roots returns the values of a text's documents, without aliases and merge keys.
func (r *Reader) roots(text []byte) (roots []*yaml.Node, err error) {
	documents, err := readDocuments(r.yaml, "", bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	for _, d := range documents {
		if d.Root() != nil && !yamlfile.IsNull(d.Root()) {
			if err := checkTags(d.Root()); err != nil {
				return nil, err
			}
			d.Prepare()
			roots = append(roots, d.Root())
		}
	}
	return roots, nil
}

var standardTags = []string{
	"!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!map", "!!seq", "!!merge", "!!set", "!!omap",
}

// checkTags refuses a tag that kubectl would drop without a word, as it does a whole password that begins with !.
func checkTags(root *yaml.Node) (err error) {
	yamlfile.Walk(root, func(n *yaml.Node) {
		if err == nil && n.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, n.ShortTag()) {
			err = fmt.Errorf("line %d: this value has a YAML tag; put a value that begins with ! in quotes", n.Line)
		}
	})
	return err
}

func appendObjects(objects []*unstructured.Unstructured, n *yaml.Node, listVersion, listKind string,
) (_ []*unstructured.Unstructured, err error) {
	apiVersion, kind := TypeOf(n, listVersion, listKind)
	if !strings.HasSuffix(kind, "List") || yamlnode.Index(n, "items") < 0 {
		object, err := toUnstructured(n, apiVersion, kind)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", n.Line, err)
		}
		return append(objects, object), nil
	}
	if list := yamlnode.Get(n, "items"); list.Kind != yaml.SequenceNode && !yamlfile.IsNull(list) {
		return nil, fmt.Errorf("line %d: items must be a list", list.Line)
	}
	for _, item := range yamlnode.Items(n, "items") {
		objects, err = appendObjects(objects, item, apiVersion, kind)
		if err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func toUnstructured(n *yaml.Node, apiVersion, kind string) (*unstructured.Unstructured, error) {
	if _, err := schema.ParseGroupVersion(apiVersion); err != nil || n.Kind != yaml.MappingNode || apiVersion == "" || kind == "" {
		return nil, errors.New("this is no Kubernetes object, which has an apiVersion such as apps/v1 and a kind")
	}
	data, err := appendJSON(nil, n, asKubectl)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	err = json.Unmarshal(data, &object.Object)
	if err != nil {
		return nil, err
	}
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	return object, nil
}
