// Package yamlnode looks things up in trees of YAML nodes, and edits them.
package yamlnode

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// Mapping returns a mapping of keys and values, given in turn.
func Mapping(pairs ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: pairs}
}

// Index returns where a key stands in the content of a mapping, or -1. The node may be nil or of another kind.
func Index(n *yaml.Node, key string) int {
	for i := 0; n != nil && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// Get follows a path of keys, and returns nil if it ends early.
func Get(n *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		i := Index(n, key)
		if i < 0 {
			return nil
		}
		n = n.Content[i+1]
	}
	return n
}

// Value returns the text at a path of keys, or nothing.
func Value(n *yaml.Node, path ...string) string {
	n = Get(n, path...)
	if n == nil {
		return ""
	}
	return n.Value
}

// Items returns the items of the list at a path of keys, or nil.
func Items(n *yaml.Node, path ...string) []*yaml.Node {
	n = Get(n, path...)
	if n == nil || n.Kind != yaml.SequenceNode {
		return nil
	}
	return n.Content
}

// Cut removes a key from a mapping, and returns it with its value, or nothing.
func Cut(n *yaml.Node, key string) (pair []*yaml.Node) {
	if i := Index(n, key); i >= 0 {
		pair = slices.Clone(n.Content[i : i+2])
		n.Content = slices.Delete(n.Content, i, i+2)
	}
	return pair
}

// IsZero reports whether a value says no more than leaving it out would.
func IsZero(n *yaml.Node) bool {
	if n == nil {
		return true
	}
	zeroLiteral := n.ShortTag() != yamlfile.StringTag && slices.Contains([]string{"null", "~", "false", "0"}, strings.ToLower(n.Value))
	return len(n.Content) == 0 && (n.Value == "" || zeroLiteral)
}

// CountNodes returns the number of keys and values at or below a node.
func CountNodes(root *yaml.Node) (count int) {
	yamlfile.Walk(root, func(*yaml.Node) { count++ })
	return count
}

// Comments returns the lines of all the comments in some trees.
func Comments(nodes ...*yaml.Node) (found []string) {
	for _, n := range nodes {
		yamlfile.Walk(n, func(n *yaml.Node) {
			for line := range strings.Lines(JoinComments(n.HeadComment, n.LineComment, n.FootComment)) {
				line = strings.TrimSpace(line)
				if line != "" {
					found = append(found, line)
				}
			}
		})
	}
	return found
}

// JoinComments puts comments on lines of their own, without the empty ones.
func JoinComments(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(comment string) bool { return comment == "" }), "\n")
}

// Clone copies a tree without its comments.
func Clone(n *yaml.Node) *yaml.Node {
	c := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Alias: n.Alias, Line: n.Line, Column: n.Column}
	for _, child := range n.Content {
		c.Content = append(c.Content, Clone(child))
	}
	return c
}
