// Package manifest reads Kubernetes manifests as people write them, and converts those of older
// versions of resource.k8s.io to v1 with their order and comments.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// Stdin is the path that stands for standard input.
	Stdin = "-"
	// maxSize bounds one file.
	maxSize = 64 << 20
)

// A Document is one YAML document or JSON value.
type Document struct {
	file string
	// before is the number of the file's lines before the document.
	before int
	json   bool
	// text is the YAML as it was read, and is cleared when the tree changes.
	text string
	// tree is a yaml.DocumentNode. It has no content if there are only comments.
	tree *yaml.Node
	// remarks has the lines of the comments that the tree had before it changed.
	remarks []string
}

func (d *Document) root() *yaml.Node {
	if len(d.tree.Content) == 0 {
		return nil
	}
	return d.tree.Content[0]
}

// prepare makes the tree fit to be changed and encoded.
func (d *Document) prepare() {
	expand(d.tree)
	walk(d.tree, restyle)
}

// at names the place of a node in a message.
func (d *Document) at(n *yaml.Node) string { return fmt.Sprintf("%s:%d", d.file, d.before+n.Line) }

// Read reads files, standard input, and the .yaml, .yml and .json files at any depth of folders.
func Read(paths []string, stdin io.Reader) (documents []*Document, err error) {
	for _, path := range paths {
		files, err := filesIn(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			more, err := readFile(file, stdin)
			if err != nil {
				return nil, err
			}
			documents = append(documents, more...)
		}
	}
	if !slices.ContainsFunc(documents, func(d *Document) bool { return d.root() != nil }) {
		return nil, errors.New("the input has no objects")
	}
	return documents, nil
}

func filesIn(path string) (files []string, err error) {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // opening it gives the error
	}
	// With the separator, a link to a folder is followed.
	root := path + string(filepath.Separator)
	err = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || file == root:
			return err
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return filepath.SkipDir
		case !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(file))):
			files = append(files, file)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("folder %s has no .yaml, .yml or .json file", path)
	}
	return files, err
}

func readFile(name string, from io.Reader) ([]*Document, error) {
	if name == Stdin {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from = file
	}
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > maxSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, maxSize>>20)
	}
	parse := parseYAML
	if data = lineEnd.ReplaceAll(data, []byte("\n")); jsonStart.Match(data) && !separator.Match(data) {
		parse = parseJSON
	}
	documents, err := parse(name, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return documents, nil
}

var (
	lineEnd   = regexp.MustCompile(`\r\n?`)
	jsonStart = regexp.MustCompile(`^\s*\{\s*"`)
	separator = regexp.MustCompile(`(?m)^(?:(?:%YAML .*\n)?---|\.\.\.)(?:[ \t]*\n|[ \t]+|\z)`)
)

// parseYAML splits the text itself, so that a document which is not converted stays as it is.
func parseYAML(name string, data []byte) (documents []*Document, err error) {
	text, start, before := string(data), 0, 0
	for _, cut := range append(separator.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		if part := text[start:cut[0]]; strings.TrimSpace(part) != "" {
			d := &Document{file: name, before: before, text: part}
			if d.tree, err = parseDocument(part); err != nil {
				if at := strings.Index(part, "{{"); at >= 0 && strings.Contains(err.Error(), "invalid map key") {
					return nil, fmt.Errorf("line %d: {{ is not YAML; render the template first", before+1+strings.Count(part[:at], "\n"))
				}
				// Once more, for the right line in the message.
				_, err = parseDocument(strings.Repeat("\n", before) + part)
				return nil, err
			}
			documents = append(documents, d)
		}
		before, start = before+strings.Count(text[start:cut[1]], "\n"), cut[1]
	}
	return documents, nil
}

func parseDocument(text string) (*yaml.Node, error) {
	tree, decoder := &yaml.Node{Kind: yaml.DocumentNode}, yaml.NewDecoder(strings.NewReader(text))
	if err := decoder.Decode(tree); errors.Is(err, io.EOF) {
		return tree, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errors.New("documents must be parted by a line with ---"))
	}
	// This finds repeated keys, and aliases that would expand without end.
	var value any
	return tree, tree.Decode(&value)
}
