package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

func mapping(pairs ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: pairs}
}

// index returns where a key stands in the content of a mapping, or -1. The node may be nil or of another kind.
func index(n *yaml.Node, key string) int {
	for i := 0; n != nil && n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// get follows a path of keys, and returns nil if it ends early.
func get(n *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		i := index(n, key)
		if i < 0 {
			return nil
		}
		n = n.Content[i+1]
	}
	return n
}

func value(n *yaml.Node, path ...string) string {
	if n = get(n, path...); n == nil {
		return ""
	}
	return n.Value
}

func items(n *yaml.Node, path ...string) []*yaml.Node {
	if n = get(n, path...); n == nil || n.Kind != yaml.SequenceNode {
		return nil
	}
	return n.Content
}

// cut removes a key from a mapping, and returns it with its value, or nothing.
func cut(n *yaml.Node, key string) (pair []*yaml.Node) {
	if i := index(n, key); i >= 0 {
		pair = slices.Clone(n.Content[i : i+2])
		n.Content = slices.Delete(n.Content, i, i+2)
	}
	return pair
}

// isZero reports whether a value says no more than leaving it out would.
func isZero(n *yaml.Node) bool {
	return n == nil || len(n.Content) == 0 && (n.Value == "" || n.ShortTag() != yamlfile.StringTag && slices.Contains([]string{"null", "~", "false", "0"}, strings.ToLower(n.Value)))
}

// countNodes returns the number of keys and values at or below a node.
func countNodes(root *yaml.Node) (count int) {
	yamlfile.Walk(root, func(*yaml.Node) { count++ })
	return count
}

// comments returns the lines of all the comments in some trees.
func comments(nodes ...*yaml.Node) (found []string) {
	for _, n := range nodes {
		yamlfile.Walk(n, func(n *yaml.Node) {
			for line := range strings.Lines(joinComments(n.HeadComment, n.LineComment, n.FootComment)) {
				if line = strings.TrimSpace(line); line != "" {
					found = append(found, line)
				}
			}
		})
	}
	return found
}

// without takes each of some lines out of a list, once.
func without(all, some []string) []string {
	counts := map[string]int{}
	for _, line := range some {
		counts[line]++
	}
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool {
		counts[line]--
		return counts[line] >= 0
	})
}

func joinComments(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(comment string) bool { return comment == "" }), "\n")
}

// clone copies a tree without its comments.
func clone(n *yaml.Node) *yaml.Node {
	c := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Alias: n.Alias, Line: n.Line, Column: n.Column}
	for _, child := range n.Content {
		c.Content = append(c.Content, clone(child))
	}
	return c
}

// restyle avoids the styles that the encoder gets wrong: it adds lines to folded text that has more
// than one, and misplaces a first line that is indented.
func restyle(n *yaml.Node) {
	if n.Style == yaml.FoldedStyle && strings.Contains(strings.TrimSuffix(n.Value, "\n"), "\n") {
		n.Style = yaml.LiteralStyle
	}
	if strings.Contains(n.Value, "\n") && strings.TrimLeft(n.Value, " \t\n") != n.Value {
		n.Style = yaml.DoubleQuotedStyle
	}
}

// expandAliases replaces each alias by a copy. An anchor comes before its aliases, so what is copied has none left.
func expandAliases(tree *yaml.Node) {
	yamlfile.Walk(tree, func(n *yaml.Node) {
		n.Anchor = ""
		if n.Kind == yaml.AliasNode {
			c := clone(n.Alias)
			c.HeadComment, c.LineComment, c.FootComment = n.HeadComment, n.LineComment, n.FootComment
			*n = *c
		}
	})
}

// expandMerges puts what a mapping merges in at the place of its << key. The mapping must have no aliases.
func expandMerges(n *yaml.Node) {
	if n.Kind != yaml.MappingNode || !slices.ContainsFunc(n.Content, yamlfile.IsMerge) {
		return
	}
	pairs, _ := yamlfile.Pairs(n, yamlfile.Exactly) // the keys were checked when the file was read
	n.Content = nil
	for _, pair := range pairs {
		n.Content = append(n.Content, pair.Key, pair.Value)
	}
}
