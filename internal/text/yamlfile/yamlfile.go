// Package yamlfile reads the YAML and JSON files that people write: manifests, pool files and cctl's state.
//
// It takes any line ends, a byte order mark and UTF-16, and returns trees of nodes that have their lines and
// comments. Input past the [Limits] is refused before it can take much time or memory, so a caller may follow
// every alias without a guard of its own. No error quotes a key or a value, since files may hold passwords.
//
// Callers must not use [yaml.Node.Decode], which takes time in the square of a mapping's size. [Pairs] lists a
// mapping's entries in linear time.
package yamlfile

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Document is one YAML document or JSON value.
type Document struct {
	// Tree is a yaml.DocumentNode, whose lines count from the start of the file. It has no content if the
	// document has only comments.
	Tree *yaml.Node
	// Text is the YAML as it was written. It is empty for JSON.
	Text string
	JSON bool
}

// Root returns the document's value, or nil if it has only comments.
func (d Document) Root() *yaml.Node {
	if len(d.Tree.Content) == 0 {
		return nil
	}
	return d.Tree.Content[0]
}

// Roots returns the values of the documents that are neither empty nor null.
func Roots(documents []Document) (roots []*yaml.Node) {
	for _, d := range documents {
		if root := d.Root(); root != nil && !IsNull(root) {
			roots = append(roots, root)
		}
	}
	return roots
}

// An Error is a mistake in a file.
type Error struct {
	// Line is 0 if the mistake is in the file as a whole.
	Line    int
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// A Reader reads one or more files, which together must stay within its limits.
type Reader struct {
	limits Limits
	used   usage
}

// NewReader returns a Reader that has read nothing.
func NewReader(limits Limits) *Reader { return &Reader{limits: limits} }

// ReadAll returns a file's bytes for [Reader.Parse]. It stops as soon as it has more than that would accept.
func (r *Reader) ReadAll(from io.Reader) ([]byte, error) {
	return io.ReadAll(io.LimitReader(from, int64(r.limits.Bytes-r.used.bytes)+1))
}

// Parse returns a file's documents, without the blank ones. Any error is an [*Error].
func (r *Reader) Parse(data []byte) ([]Document, error) {
	err := r.admitFile(len(data))
	if err != nil {
		return nil, err
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, err
	}
	if !looksLikeJSON(text) {
		return r.parseYAML(text)
	}
	beforeJSON := r.used
	documents, wellFormed, jsonErr := r.parseJSON(text)
	if wellFormed {
		return documents, jsonErr
	}
	// YAML may begin as JSON does, and so does JSON that has comments or lines with ---.
	r.used = beforeJSON
	documents, err = r.parseYAML(text)
	if err != nil && !strings.Contains(text, "\n---") {
		return nil, jsonErr
	}
	return documents, err
}

// isUnmarkedUTF16 reports whether data begins with two ASCII characters in UTF-16, of either byte order.
func isUnmarkedUTF16(data []byte) bool {
	isASCII := func(high, low byte) bool { return high == 0 && low != 0 && low < utf8.RuneSelf }
	return len(data) >= 4 && (isASCII(data[0], data[1]) && isASCII(data[2], data[3]) || isASCII(data[1], data[0]) && isASCII(data[3], data[2]))
}

// decodeText returns UTF-8 in which every line ends with a line feed.
func decodeText(data []byte) (string, error) {
	if isUnmarkedUTF16(data) {
		return "", errorAt(0, "the file seems to be in UTF-16 with no byte order mark; save it as UTF-8")
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return "", errorAt(0, "%v", err)
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n")
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			return "", errorAt(number, "this line is not in UTF-8; save the file as UTF-8")
		}
	}
	return text, nil
}
