package yamlfile

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// StringTag is the short tag of a node that is a string.
const StringTag = "!!str"

// String returns a node that stays a string, even for parsers that take "no" for false.
func String(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: StringTag, Value: value}
	if slices.Contains([]string{"y", "yes", "n", "no", "on", "off", "<<"}, strings.ToLower(value)) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

// Follow returns what an alias stands for, and any other node as it is.
func Follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// IsNull reports whether a node, or what it stands for, is null or empty.
func IsNull(n *yaml.Node) bool { return Follow(n).Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// Walk visits a node and then those inside it. It does not follow aliases.
func Walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		Walk(child, visit)
	}
}
