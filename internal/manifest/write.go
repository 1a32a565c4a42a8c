package manifest

import (
	"bytes"
	"encoding/json"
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
			out.WriteString(d.tree.HeadComment + "\n")
		case asJSON:
			err = json.Indent(&out, append(appendJSON(nil, d.root()), '\n'), "", "  ")
		default:
			err = writeYAML(&out, d.tree)
		}
		if err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func writeYAML(out *bytes.Buffer, tree *yaml.Node) error {
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	walk(tree, func(n *yaml.Node) {
		for i := 1; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
			if list := n.Content[i]; list.Kind == yaml.SequenceNode && list.Style != yaml.FlowStyle && list.Column > n.Content[i-1].Column {
				encoder.DefaultSeqIndent() // as the author has it
			}
		}
		// The encoder adds lines to folded text that has more than one.
		if n.Style == yaml.FoldedStyle && strings.Contains(strings.TrimSpace(n.Value), "\n") {
			n.Style = yaml.LiteralStyle
		}
	})
	if err := encoder.Encode(tree); err != nil {
		return err
	}
	return encoder.Close()
}
