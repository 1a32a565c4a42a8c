package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// parseYAML splits the text itself, so that each document keeps its text and is checked before it is parsed.
func (r *Reader) parseYAML(text string) (documents []Document, err error) {
	err = checkText(text)
	if err != nil {
		return nil, err
	}
	for before, part := range split(text) {
		err := r.admitDocument(part, before+1)
		if err != nil {
			return nil, err
		}
		tree, err := parseDocument(part)
		if err != nil {
			return nil, explainSyntax(strings.Repeat("\n", before) + part)
		}
		Walk(tree, func(n *yaml.Node) { n.Line += before })
		d := Document{Tree: tree, Text: part}
		err = cmp.Or(r.measure(d), checkIndentation(tree))
		if err != nil {
			return nil, err
		}
		documents = append(documents, d)
	}
	return documents, nil
}

// NoBreakSpace is what text copied from a web page or a chat often has in place of a space. To YAML it is a letter.
const NoBreakSpace = "\u00a0"

// checkIndentation refuses a key that is indented with no-break spaces. That can be valid YAML, but the key
// then has another name and belongs to another mapping than it seems to.
func checkIndentation(tree *yaml.Node) (err error) {
	Walk(tree, func(n *yaml.Node) {
		for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content) && err == nil; i += 2 {
			if key := n.Content[i]; key.Style == 0 && strings.HasPrefix(key.Value, NoBreakSpace) {
				err = errorAt(key.Line, "this line is indented with a no-break space; replace each with a plain one")
			}
		}
	})
	return err
}

// nextLine is the one control character that YAML allows beside tabs and the usual line ends.
const nextLine = '\u0085'

// checkText refuses what the parser must not be given, or would refuse without naming a line.
func checkText(text string) error {
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' && r != nextLine }
	if at := strings.IndexFunc(text, isControl); at >= 0 {
		return errorAt(lineAt(text, at), "this line has a control character")
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		// The parser also begins a line after each of these.
		for part := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == nextLine || r == '\u2028' || r == '\u2029' || r == '\ufeff' }) {
			switch {
			case strings.HasPrefix(part, "%TAG"):
				// The parser compares each with all before it, and copies its prefix into each node that uses it.
				return errorAt(number, "%%TAG directives are not supported")
			case indentation(part) > maxIndent:
				return errorAt(number, "this line is indented by more than %d columns", maxIndent)
			}
		}
	}
	return nil
}

// indentation returns the column at which a line's key or value begins. As in "- - a", an indicator that
// opens a level counts as indentation.
func indentation(line string) int {
	rest := strings.TrimLeft(line, " ")
	for len(rest) > 1 && strings.IndexByte("-?:", rest[0]) >= 0 && (rest[1] == ' ' || rest[1] == '\t') {
		rest = strings.TrimLeft(rest[1:], " \t")
	}
	return len(line) - len(rest)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:max(0, offset)], "\n") }

// split yields each document that is not blank, after the number of lines that come before it.
func split(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start, before, offset, number := 0, 0, 0, 0
		for line := range strings.Lines(text) {
			if length := separatorLength(line); length > 0 {
				if part := text[start:offset]; strings.TrimSpace(part) != "" {
					more := yield(before, part)
					if !more {
						return
					}
				}
				start, before = offset+length, number+strings.Count(line[:length], "\n")
			}
			offset, number = offset+len(line), number+1
		}
		if part := text[start:]; strings.TrimSpace(part) != "" {
			yield(before, part)
		}
	}
}

// separatorLength returns how much of a line stands between two documents. A document may begin after --- on the same line.
func separatorLength(line string) int {
	if strings.HasPrefix(line, "%YAML ") {
		return len(line)
	}
	if !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "...") {
		return 0
	}
	switch rest := strings.TrimLeft(line[3:], " \t"); rest {
	case "", "\n":
		return len(line)
	case line[3:]:
		return 0
	default:
		return len(line) - len(rest)
	}
}

func parseDocument(text string) (*yaml.Node, error) {
	tree, decoder := &yaml.Node{Kind: yaml.DocumentNode}, yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(tree)
	if err == nil {
		err = decoder.Decode(&yaml.Node{})
	}
	switch {
	case errors.Is(err, io.EOF):
		return tree, nil
	case err == nil:
		return nil, errors.New("yaml: documents must be parted by a line with ---")
	default:
		return nil, err
	}
}

var (
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
)

// explainSyntax parses a faulty document again, and adds the likely cause to the parser's message. The text begins
// with an empty line for each line of the file before the document, so that the parser counts as an editor does.
func explainSyntax(text string) error {
	_, err := parseDocument(text)
	if err == nil {
		return errorAt(0, "this is not valid YAML")
	}
	// Only this message quotes the input, which may be a password that begins with a star.
	if match := unknownAnchor.FindStringSubmatch(err.Error()); match != nil {
		return errorAt(lineAt(text, strings.Index(text, "*"+match[1])), "this alias has no anchor; put a value that begins with * in quotes")
	}
	problem := errorAt(1, "this is not valid YAML")
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1]) // the parser does not name the first line
		problem.Line, problem.Message = max(1, line), problem.Message+": "+match[2]
	}
	// The parser may notice a mistake one line late, or name the line on which the value around it begins.
	var previous, current string
	number, laterTab, laterNoBreakSpace := 0, 0, 0
	for line := range strings.Lines(text) {
		number++
		if number <= problem.Line {
			previous, current = current, line
			continue
		}
		if laterTab == 0 && isIndentedWithTab(line) {
			laterTab = number
		}
		if laterNoBreakSpace == 0 && strings.Contains(line, NoBreakSpace) {
			laterNoBreakSpace = number
		}
	}
	if laterTab > 0 && !isIndentedWithTab(current) && strings.Contains(problem.Message, "tab character") {
		problem.Line, current = laterTab, "\t"
	}
	switch near := "\n" + previous + current; {
	case isIndentedWithTab(current):
		problem.Message += "; indent with spaces, not tabs"
	case strings.Contains(near, "\n```"):
		problem.Message += "; take out the lines with ```"
	case strings.Contains(near, NoBreakSpace):
		problem.Message += "; replace the no-break space on this line or the one before with a plain one"
	case strings.Contains(text, "{{"):
		problem.Message += "; if this is a template, render it first"
	case laterNoBreakSpace > 0:
		problem.Message += fmt.Sprintf("; replace the no-break space on line %d with a plain one", laterNoBreakSpace)
	}
	return problem
}

func isIndentedWithTab(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " "), "\t") }
