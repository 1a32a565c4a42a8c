package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/text/yamlfile"
	"github.com/berth-dev/berth/internal/text/yamlnode"
)

// appendJSON writes a tree without aliases as JSON. scalar spells each value that is neither a mapping nor a list.
func appendJSON(b []byte, n *yaml.Node, scalar func(*yaml.Node) ([]byte, error)) (_ []byte, err error) {
	if n.Kind == yaml.ScalarNode {
		spelled, err := scalar(n)
		return append(b, spelled...), err
	}
	brackets := "[]"
	if n.Kind == yaml.MappingNode {
		brackets = "{}"
	}
	b = append(b, brackets[0])
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		if i > 0 && (isKey || n.Kind == yaml.SequenceNode) {
			b = append(b, ',')
		}
		if isKey {
			b = append(append(b, quote(child.Value)...), ':')
			continue
		}
		b, err = appendJSON(b, child, scalar)
		if err != nil {
			return nil, err
		}
	}
	return append(b, brackets[1]), nil
}

func quote(text string) []byte {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false) // selectors are full of < and &
	_ = encoder.Encode(text)     // every string has a JSON form
	return bytes.TrimSpace(quoted.Bytes())
}

// asWritten spells a scalar that was read from JSON.
func asWritten(n *yaml.Node) ([]byte, error) {
	if n.Tag == yamlfile.StringTag {
		return quote(n.Value), nil
	}
	return []byte(n.Value), nil
}

var (
	// oldBooleans are strings to our parser, which reads YAML 1.2, and booleans to kubectl, which reads YAML 1.1.
	oldBooleans = []string{"y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "n", "N", "no", "No", "NO", "off", "Off", "OFF"}
	sameInJSON  = regexp.MustCompile(`^(true|false|null|0|-?[1-9][0-9]{0,17})$`)
)

// asKubectl spells a scalar as kubectl would send it, to which an unquoted 0302 is a number and yes is true.
func asKubectl(n *yaml.Node) ([]byte, error) {
	plain := n.Style == 0
	switch {
	case plain && slices.Contains(oldBooleans, n.Value):
		return kubeyaml.YAMLToJSON([]byte(n.Value))
	case n.ShortTag() == yamlfile.StringTag:
		return quote(n.Value), nil
	case plain && sameInJSON.MatchString(n.Value):
		return []byte(n.Value), nil
	}
	written, err := yaml.Marshal(yamlnode.Clone(n))
	if err == nil {
		written, err = kubeyaml.YAMLToJSON(written)
	}
	// The libraries' errors quote the value, which may be a Secret's.
	switch {
	case err == nil:
		return written, nil
	case n.Style&yaml.TaggedStyle != 0:
		return nil, fmt.Errorf("line %d: this value does not fit its YAML tag; put a value that begins with ! in quotes", n.Line)
	default:
		return nil, fmt.Errorf("line %d: JSON has no such value; put it in quotes if it is text", n.Line)
	}
}
