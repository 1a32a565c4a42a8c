package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/printable"
	"github.com/berth-dev/berth/internal/text/yamlfile"
	"github.com/berth-dev/berth/internal/text/yamlnode"
)

// Format returns the documents as one stream: JSON if they all were, and else YAML. Characters that would act on a
// terminal are escaped, so a document that has one is encoded anew even if nothing in it was converted.
func Format(documents []*Document) (string, error) {
	asJSON := !slices.ContainsFunc(documents, func(d *Document) bool { return !d.json })
	format, separator := (*Document).formatYAML, "---\n"
	if asJSON {
		format, separator = (*Document).formatJSON, ""
	}
	var parts []string
	for _, d := range documents {
		part, err := format(d)
		if err != nil {
			return "", fmt.Errorf("%s: %w", d.At(d.Root()), err)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, separator), nil
}

func (d *Document) formatJSON() (string, error) {
	if d.Root() == nil {
		return "", nil
	}
	compact, err := appendJSON(nil, d.Root(), asWritten)
	if err != nil {
		return "", err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, append(compact, '\n'), "", "  ")
	return printable.JSON(indented.String()), err
}

func (d *Document) formatYAML() (string, error) {
	switch {
	case d.text != "" && (d.Root() == nil || printable.Is(d.text)):
		return printable.Text(strings.TrimSuffix(d.text, "\n") + "\n"), nil
	case d.Root() == nil:
		kept := yamlnode.Comments(d.tree)
		return printable.Text(yamlnode.JoinComments(append(without(d.originalComments, kept), kept...)...) + "\n"), nil
	}
	d.Prepare()
	err := checkEncodable(d.tree)
	if err != nil {
		return "", err
	}
	printable.QuoteYAML(d.tree)
	var encoded bytes.Buffer
	err = d.writeYAML(&encoded)
	return printable.Text(encoded.String()), err
}

// The limits of a document that is encoded as YAML. The encoder holds several times the memory of the tree.
const (
	maxEncodedNodes = 250_000
	maxEncodedBytes = 16 << 20
)

func checkEncodable(tree *yaml.Node) error {
	nodes, size := 0, 0
	yamlfile.Walk(tree, func(n *yaml.Node) {
		nodes++
		if n.Kind != yaml.ScalarNode {
			nodes++ // the encoder keeps a record of its end too
		}
		size += len(n.Value) + len(n.HeadComment) + len(n.LineComment) + len(n.FootComment)
	})
	if nodes > maxEncodedNodes || size > maxEncodedBytes {
		return fmt.Errorf("a document that is written anew may have at most %d keys and values, where a mapping or a list counts twice, "+
			"and %d MiB; split it", maxEncodedNodes, maxEncodedBytes>>20)
	}
	return nil
}

// writeYAML puts the comments whose place is gone at the head of the document.
func (d *Document) writeYAML(out *bytes.Buffer) error {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	yamlfile.Walk(d.tree, func(n *yaml.Node) {
		for i := 1; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			key, value := n.Content[i-1], n.Content[i]
			if value.Kind == yaml.SequenceNode && value.Style != yaml.FlowStyle && value.Column > key.Column {
				encoder.DefaultSeqIndent() // as the author has it
			}
			// After a key's comment, the encoder would start {} or [] at the margin.
			if value.Kind != yaml.ScalarNode && (len(value.Content) == 0 || value.Style == yaml.FlowStyle) {
				key.HeadComment, key.LineComment = yamlnode.JoinComments(key.HeadComment, key.LineComment), ""
			}
		}
	})
	if err := errors.Join(encoder.Encode(d.tree), encoder.Close()); err != nil {
		return err
	}
	written := &yaml.Node{}
	err := yaml.Unmarshal(text.Bytes(), written)
	if err != nil {
		return fmt.Errorf("the result cannot be written as YAML: %w", err)
	}
	for _, lost := range without(d.originalComments, yamlnode.Comments(written)) {
		out.WriteString(lost + "\n")
	}
	out.Write(text.Bytes())
	return nil
}
