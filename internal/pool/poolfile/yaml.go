package poolfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of one file. All but the first count what aliases stand for.
const (
	maxSize     = 4 << 20
	maxExpanded = 16 << 20
	maxNodes    = 200_000
	maxDepth    = 32
	maxKey      = 512
)

var (
	lineEnd       = regexp.MustCompile(`\r\n?`)
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// parseYAML returns the roots of the documents that are not empty. They are within the limits, so a caller may
// follow their aliases. Package manifest's reader would stop at the first repeated key, and quote values.
func parseYAML(data []byte) ([]*yaml.Node, *Problem) {
	if len(data) > maxSize {
		return nil, &Problem{Line: 1, Message: fmt.Sprintf("the file is larger than %d MiB", maxSize>>20)}
	}
	data, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Problem{Line: 1, Message: err.Error()}
	}
	data = lineEnd.ReplaceAll(data, []byte("\n"))
	// The parser refuses these too, but names no line.
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) || bytes.ContainsFunc(line, isControl) {
			return nil, &Problem{Line: number, Message: "this line has a control character, or is not in UTF-8"}
		}
	}
	var roots []*yaml.Node
	var used usage
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, explainSyntax(data, err)
		}
		for _, root := range document.Content {
			if problem := used.add(root, 1); problem != nil {
				return nil, problem
			}
			if root = follow(root); !isNull(root) {
				roots = append(roots, root)
			}
		}
	}
}

func isControl(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:max(0, offset)], []byte("\n")) }

func explainSyntax(data []byte, err error) *Problem {
	// Only this message quotes the input, which may be a password that begins with a star.
	if match := unknownAnchor.FindStringSubmatch(err.Error()); match != nil {
		return &Problem{
			Line:    lineAt(data, bytes.Index(data, []byte("*"+match[1]))),
			Message: "this alias has no anchor; put a value that begins with * in quotes",
		}
	}
	problem := &Problem{Line: 1, Message: "this is not valid YAML"}
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1]) // the first line goes unnamed
		problem.Line, problem.Message = max(1, line), problem.Message+": "+match[2]
	}
	// The parser may notice a mistake one line late.
	lines := strings.SplitN(string(data), "\n", problem.Line+1)
	last := min(problem.Line, len(lines))
	switch near := "\n" + strings.Join(lines[max(0, last-2):last], "\n"); {
	case strings.HasPrefix(strings.TrimLeft(lines[last-1], " "), "\t"):
		problem.Message += "; indent with spaces, not tabs"
	case strings.Contains(near, "\n```"):
		problem.Message += "; take out the lines with ```"
	case strings.Contains(near, "\u00a0"):
		problem.Message += "; replace the no-break space on this line or the one before with a plain one"
	}
	return problem
}

// usage is how much of the limits a file has taken.
type usage struct{ nodes, bytes int }

func (u *usage) add(n *yaml.Node, depth int) *Problem {
	line := n.Line
	n = follow(n)
	u.nodes, u.bytes = u.nodes+1, u.bytes+len(n.Value)
	switch {
	case depth > maxDepth:
		return &Problem{Line: line, Message: fmt.Sprintf("this is nested more than %d levels deep", maxDepth)}
	case u.nodes > maxNodes || u.bytes > maxExpanded:
		return &Problem{Line: line, Message: fmt.Sprintf(
			"with its aliases written out, the file has more than %d keys and values or %d MiB", maxNodes, maxExpanded>>20)}
	}
	for i, inner := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && len(follow(inner).Value) > maxKey {
			return &Problem{Line: inner.Line, Message: fmt.Sprintf("this key is longer than %d bytes", maxKey)}
		}
		if problem := u.add(inner, depth+1); problem != nil {
			return problem
		}
	}
	return nil
}

func follow(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// A pair is one entry of a mapping.
type pair struct {
	key   string
	line  int
	value *yaml.Node
}

// pairs lists a mapping's own entries and then those that it merges in. Of keys with the same identity it keeps
// the first, and reports any other that is not merely overridden.
func (s *source) pairs(n *yaml.Node, field string, identity func(string) string) []pair {
	var found []pair
	var merged []*yaml.Node
	first := map[string]int{}
	for i := 0; i < len(n.Content); i += 2 {
		key, line, value := follow(n.Content[i]), n.Content[i].Line, follow(n.Content[i+1])
		earlier, repeated := first[identity(key.Value)]
		switch {
		case key.Kind != yaml.ScalarNode:
			s.reportAt(line, field, "a key must be text; if this is a template, render it first")
		case repeated && field == "" && key.Value == "apiVersion":
			s.reportAt(line, field, "apiVersion is already on line %d; put a line with --- between documents", earlier)
		case repeated && s.secret:
			s.reportAt(line, field, "this key is already on line %d", earlier)
		case repeated:
			s.reportAt(line, field, "the key %q is already on line %d", key.Value, earlier)
		case key.ShortTag() != "!!merge":
			found = append(found, pair{key.Value, line, value})
		case value.Kind == yaml.SequenceNode:
			merged = value.Content
		default:
			merged = []*yaml.Node{value}
		}
		if !repeated {
			first[identity(key.Value)] = line
		}
	}
	for _, other := range merged {
		if follow(other).Kind != yaml.MappingNode {
			s.reportAt(first["<<"], field, "<< takes a mapping or a list of mappings")
			continue
		}
		for _, p := range s.pairs(follow(other), field, identity) {
			if _, overridden := first[identity(p.key)]; !overridden {
				found, first[identity(p.key)] = append(found, p), p.line
			}
		}
	}
	return found
}

// peek returns the text under a key of a document, and reports nothing.
func peek(root *yaml.Node, key string) string {
	for _, p := range newSource("", 0, new(Problems)).pairs(root, "", strings.ToLower) {
		if strings.EqualFold(p.key, key) {
			return p.value.Value
		}
	}
	return ""
}
