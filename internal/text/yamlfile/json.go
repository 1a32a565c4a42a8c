package yamlfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

func looksLikeJSON(text string) bool {
	rest, opens := strings.CutPrefix(strings.TrimSpace(text), "{")
	return opens && strings.HasPrefix(strings.TrimSpace(rest), `"`)
}

// parseJSON reads a series of JSON values. YAML's parser would refuse some of JSON's escapes, and a second value.
// wellFormed is false if the error is one of syntax.
func (r *Reader) parseJSON(text string) (documents []Document, wellFormed bool, err error) {
	lines := &lineCounter{text: text, line: 1}
	for values := json.NewDecoder(strings.NewReader(text)); ; {
		// This checks the syntax, and bounds the depth for jsonTree.
		var raw json.RawMessage
		err := values.Decode(&raw)
		syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
		switch {
		case errors.Is(err, io.EOF):
			return documents, true, nil
		case isSyntax:
			return nil, false, errorAt(lineAt(text, min(int(syntax.Offset), len(text))), "%v", syntax)
		case err != nil:
			return nil, false, errorAt(0, "the JSON is not complete")
		}
		start := int(values.InputOffset()) - len(raw)
		value := text[start : start+len(raw)]
		err = r.admitDocument(value, lines.at(start))
		if err != nil {
			return nil, true, err
		}
		tokens := json.NewDecoder(strings.NewReader(value))
		tokens.UseNumber()
		root := jsonTree(tokens, func() int { return lines.at(start + int(tokens.InputOffset())) })
		d := Document{JSON: true, Tree: &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{root}}}
		err = r.measure(d)
		if err != nil {
			return nil, true, err
		}
		documents = append(documents, d)
	}
}

// A lineCounter gives the lines of offsets that never fall, in one pass over the text.
type lineCounter struct {
	text         string
	line, offset int
}

func (c *lineCounter) at(offset int) int {
	c.line += strings.Count(c.text[c.offset:offset], "\n")
	c.offset = offset
	return c.line
}

// jsonTree reads the next value of valid JSON into the kind of tree that YAML has, in which keys keep their order.
func jsonTree(tokens *json.Decoder, line func() int) *yaml.Node {
	token, _ := tokens.Token()
	var n *yaml.Node
	switch token := token.(type) {
	case nil:
		n = &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	case string:
		n = String(token)
	case json.Delim:
		n = &yaml.Node{Kind: yaml.MappingNode, Line: line()}
		if token == '[' {
			n.Kind = yaml.SequenceNode
		}
		for tokens.More() {
			n.Content = append(n.Content, jsonTree(tokens, line))
		}
		_, _ = tokens.Token() // the closing bracket
		return n
	default:
		n = &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	}
	n.Line = line()
	return n
}
