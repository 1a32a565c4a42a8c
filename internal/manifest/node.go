package manifest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const stringTag = "!!str"

// text returns a string that stays one, even for parsers that take "no" for false.
func text(value string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: stringTag, Value: value}
	if slices.Contains([]string{"y", "yes", "n", "no", "on", "off", "<<"}, strings.ToLower(value)) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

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
	return n == nil || len(n.Content) == 0 && (n.Value == "" || n.ShortTag() != stringTag && slices.Contains([]string{"null", "~", "false", "0"}, strings.ToLower(n.Value)))
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, child := range n.Content {
		walk(child, visit)
	}
}

// comments returns the lines of all the comments in some trees.
func comments(nodes ...*yaml.Node) (found []string) {
	for _, n := range nodes {
		walk(n, func(n *yaml.Node) {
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

// expand replaces aliases and merge keys by copies, since what they share may convert differently in each place.
func expand(n *yaml.Node) {
	if n.Anchor = ""; n.Kind == yaml.AliasNode {
		c := clone(n.Alias)
		c.HeadComment, c.LineComment, c.FootComment = n.HeadComment, n.LineComment, n.FootComment
		*n = *c
	}
	for _, child := range n.Content {
		expand(child)
	}
	at := index(n, "<<")
	if at < 0 || n.Content[at].ShortTag() != "!!merge" {
		return
	}
	merge := cut(n, "<<")
	sources := merge[1:]
	if merge[1].Kind == yaml.SequenceNode {
		sources = merge[1].Content
	}
	for _, source := range sources {
		for pair := range slices.Chunk(clone(source).Content, 2) {
			if index(n, pair[0].Value) < 0 {
				n.Content, at = slices.Insert(n.Content, at, pair...), at+2
			}
		}
	}
}
