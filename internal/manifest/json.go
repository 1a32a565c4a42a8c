package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// A jsonReader turns JSON into the trees that YAML has, so that keys keep their order.
type jsonReader struct {
	*json.Decoder
	data []byte
	// line is that of offset.
	line, offset int
}

func parseJSON(name string, data []byte) (documents []*Document, err error) {
	r := &jsonReader{Decoder: json.NewDecoder(bytes.NewReader(data)), data: data, line: 1}
	r.UseNumber()
	// This pass gives the errors, and bounds the depth for the next.
	for check := json.NewDecoder(bytes.NewReader(data)); err == nil; {
		err = check.Decode(new(json.RawMessage))
	}
	if syntax, found := errors.AsType[*json.SyntaxError](err); found {
		return nil, fmt.Errorf("line %d: %w", r.lineOf(syntax.Offset), err)
	} else if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("the JSON is not complete: %w", err)
	}
	for r.More() {
		tree := &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{r.node()}}
		if err := tree.Decode(new(any)); err != nil {
			return nil, err
		}
		documents = append(documents, &Document{file: name, json: true, tree: tree})
	}
	return documents, nil
}

// lineOf takes offsets that do not fall.
func (r *jsonReader) lineOf(offset int64) int {
	r.line, r.offset = r.line+bytes.Count(r.data[r.offset:offset], []byte("\n")), int(offset)
	return r.line
}

// node reads the next value of valid JSON.
func (r *jsonReader) node() *yaml.Node {
	token, _ := r.Token()
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case nil:
		n.Value = "null"
	case string:
		n = text(token)
	case json.Delim:
		if n = (&yaml.Node{Kind: yaml.MappingNode}); token == '[' {
			n.Kind = yaml.SequenceNode
		}
		for n.Line = r.lineOf(r.InputOffset()); r.More(); {
			n.Content = append(n.Content, r.node())
		}
		_, _ = r.Token()
		return n
	}
	n.Line = r.lineOf(r.InputOffset())
	return n
}

// appendJSON writes a tree that came from JSON.
func appendJSON(b []byte, n *yaml.Node) []byte {
	if n.Kind == yaml.ScalarNode {
		if n.Tag != stringTag {
			return append(b, n.Value...)
		}
		quoted := bytes.NewBuffer(b)
		encoder := json.NewEncoder(quoted)
		encoder.SetEscapeHTML(false) // selectors are full of < and &
		_ = encoder.Encode(n.Value)  // every string has a JSON form
		return quoted.Bytes()
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	b = append(b, brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			b = append(b, separators[i%2])
		}
		b = appendJSON(b, child)
	}
	return append(b, brackets[1])
}
