package printable

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// QuoteYAML gives double quotes to each scalar of a tree that needs an escape, since YAML has escapes nowhere else.
// Once that tree is encoded, [Text] escapes it without changing its data.
func QuoteYAML(tree *yaml.Node) {
	yamlfile.Walk(tree, func(n *yaml.Node) {
		if n.Kind == yaml.ScalarNode && !Is(n.Value) {
			n.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
		}
	})
}

// JSONToYAML turns an encoded JSON value into YAML with the same data, laid out as kubectl does.
func JSONToYAML(encoded string) (string, error) {
	// The conversion reads the JSON as YAML, which does not allow all characters unescaped.
	converted, err := kubeyaml.JSONToYAML([]byte(escape(encoded, codePoint)))
	if err != nil || Is(string(converted)) {
		return string(converted), err
	}
	var tree yaml.Node
	err = yaml.Unmarshal(converted, &tree)
	if err != nil {
		return "", err
	}
	QuoteYAML(&tree)
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err = errors.Join(encoder.Encode(&tree), encoder.Close())
	return Text(text.String()), err
}
