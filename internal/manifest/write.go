package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Format returns the documents as one stream: JSON if they all were, and else YAML.
func Format(documents []*Document) ([]byte, error) {
	asJSON := !slices.ContainsFunc(documents, func(d *Document) bool { return !d.json })
	var out bytes.Buffer
	for _, d := range documents {
		if !asJSON && out.Len() > 0 {
			out.WriteString("---\n")
		}
		var err error
		switch {
		case d.text != "":
			out.WriteString(strings.TrimSuffix(d.text, "\n") + "\n")
		case d.root() == nil && asJSON:
		case d.root() == nil:
			out.WriteString(joinComments(append(without(d.remarks, comments(d.tree)), comments(d.tree)...)...) + "\n")
		case asJSON:
			err = json.Indent(&out, append(appendJSON(nil, d.root()), '\n'), "", "  ")
		default:
			err = d.writeYAML(&out)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.at(d.root()), err)
		}
	}
	return out.Bytes(), nil
}

// writeYAML puts the comments whose place is gone at the head of the document.
func (d *Document) writeYAML(out *bytes.Buffer) error {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	walk(d.tree, func(n *yaml.Node) {
		for i := 1; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			key, value := n.Content[i-1], n.Content[i]
			if value.Kind == yaml.SequenceNode && value.Style != yaml.FlowStyle && value.Column > key.Column {
				encoder.DefaultSeqIndent() // as the author has it
			}
			// After a key's comment, the encoder would start {} or [] at the margin.
			if value.Kind != yaml.ScalarNode && (len(value.Content) == 0 || value.Style == yaml.FlowStyle) {
				key.HeadComment, key.LineComment = joinComments(key.HeadComment, key.LineComment), ""
			}
		}
	})
	if err := errors.Join(encoder.Encode(d.tree), encoder.Close()); err != nil {
		return err
	}
	written, err := parseDocument(text.String())
	if err != nil {
		return fmt.Errorf("the result cannot be written as YAML: %w", err)
	}
	for _, lost := range without(d.remarks, comments(written)) {
		out.WriteString(lost + "\n")
	}
	out.WriteString(text.String())
	return nil
}
