package manifest

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlfile"
	"github.com/berth-dev/berth/internal/text/yamlnode"
)

// A Document is one YAML document or JSON value.
type Document struct {
	file string
	json bool
	// text is the YAML as it was read, and is cleared when the tree changes.
	text string
	// tree is a yaml.DocumentNode. It has no content if there are only comments.
	tree *yaml.Node
	// prepared is set once the tree has no aliases. originalComments then has the lines of the comments that it had before.
	prepared         bool
	originalComments []string
	// removed has a comment for each call of KeepAsComment.
	removed []string
}

// Root returns nil if the document has only comments.
func (d *Document) Root() *yaml.Node { return yamlfile.Document{Tree: d.tree}.Root() }

// Prepare makes the tree fit to be changed and encoded. It replaces aliases and merge keys by copies, since what they
// share may convert differently in each place.
func (d *Document) Prepare() {
	if d.prepared {
		return
	}
	d.prepared, d.originalComments = true, yamlnode.Comments(d.tree)
	expandAliases(d.tree)
	yamlfile.Walk(d.tree, expandMerges)
	yamlfile.Walk(d.tree, restyle)
}

// At names the place of a node in a message.
func (d *Document) At(n *yaml.Node) string { return fmt.Sprintf("%s:%d", d.file, n.Line) }

// MarkChanged must be called after a change to the tree, or Format writes the text that was read.
func (d *Document) MarkChanged() { d.text = "" }

// KeepAsComment saves a text for SetObjects, which puts it at the head of the document.
func (d *Document) KeepAsComment(text string) {
	d.MarkChanged()
	d.removed = append(d.removed, "# "+strings.ReplaceAll(text, "\n", "\n# "))
}

// SetObjects ends the editing of a prepared document. The first object becomes its root, and without one only its comments
// are left. Each further object gets a new document, and those are returned.
func (d *Document) SetObjects(objects []*yaml.Node) (added []*Document) {
	d.tree.HeadComment = yamlnode.JoinComments(append([]string{d.tree.HeadComment}, d.removed...)...)
	d.tree.Content = objects[:min(len(objects), 1)]
	for _, extra := range objects[len(d.tree.Content):] {
		d.originalComments = without(d.originalComments, yamlnode.Comments(extra))
		added = append(added, &Document{
			file: d.file, json: d.json, prepared: true, originalComments: yamlnode.Comments(extra),
			tree: &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{extra}},
		})
	}
	return added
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
			c := yamlnode.Clone(n.Alias)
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
