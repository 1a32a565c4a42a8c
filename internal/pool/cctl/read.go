package cctl

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits of a state file. A machine takes about 1.5 KB and 130 values, and cctl nests 12 deep.
const (
	maxSize  = 4 << 20
	maxDepth = 32
	// maxValues bounds what aliases expand to.
	maxValues = 1 << 20
)

// readDocument returns the root of the one YAML document in a file.
func readDocument(from io.Reader) (root *yaml.Node, err error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxSize+1))
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return nil, errors.New("it is compressed; from an archive of `cctl backup`, take the state out with `tar -xzf ARCHIVE state.yaml`")
	case len(data) > maxSize:
		return nil, fmt.Errorf("it is larger than %d MiB, the limit for a state file", maxSize>>20)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(err, data)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, fmt.Errorf("line %d: a second document begins, but a state file has one; import each from a file of its own", document.Content[0].Line)
		}
		root = document.Content[0]
	}
	if root == nil {
		return nil, errors.New("it is empty")
	}
	left := maxValues
	return root, checkLimits(root, 0, &left)
}

// slips are what editors and web pages put into a file, and the parser's errors do not name.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^ *\t`), "is indented with a tab; use spaces"},
	{regexp.MustCompile(`\x{a0}`), "has a no-break space; use a plain one"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; delete it"},
}

// syntaxError names the likely cause, and rewords the one error of the parser that quotes the input.
func syntaxError(err error, data []byte) error {
	if strings.Contains(err.Error(), "unknown anchor") {
		return errors.New("a value begins with *, which in YAML names an anchor, but there is no such anchor; put the value in quotes")
	}
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	for _, slip := range slips {
		if at := slip.pattern.FindIndex(data); at != nil {
			return fmt.Errorf("it is not YAML: %s (line %d %s)", problem, 1+bytes.Count(data[:at[0]], []byte("\n")), slip.advice)
		}
	}
	return fmt.Errorf("it is not YAML: %s", problem)
}

// checkLimits follows aliases, so that nothing after it has to guard against their cycles or their growth.
func checkLimits(n *yaml.Node, depth int, left *int) error {
	if depth > maxDepth {
		return fmt.Errorf("line %d: it is nested more than %d deep, the limit for a state file", n.Line, maxDepth)
	}
	// Long text counts for more, since each alias of it is decoded again.
	if *left -= 1 + len(resolve(n).Value)/64; *left < 0 {
		return fmt.Errorf("it has more than %d values, the limit for a state file", maxValues)
	}
	for _, child := range resolve(n).Content {
		if err := checkLimits(child, depth+1, left); err != nil {
			return err
		}
	}
	return nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
