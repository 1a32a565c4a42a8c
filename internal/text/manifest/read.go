// Package manifest reads Kubernetes manifests as people write them, within fixed limits, and writes them back with their
// order and comments. It knows no particular kind.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// inputLimits hold for all the files of one command together. The schema in a CRD may nest 60 levels deep.
var inputLimits = yamlfile.Limits{Bytes: 64 << 20, ExpandedBytes: 64 << 20, AliasBytes: 4 << 20, Nodes: 1 << 20, Depth: 128, KeyBytes: 1024}

// Read reads files, standard input, and the .yaml, .yml and .json files at any depth of folders.
func Read(paths []string, stdin io.Reader) (documents []*Document, err error) {
	reader := yamlfile.NewReader(inputLimits)
	for _, path := range paths {
		files, err := filesIn(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			more, err := readFile(reader, file, stdin)
			if err != nil {
				return nil, err
			}
			documents = append(documents, more...)
		}
	}
	if !slices.ContainsFunc(documents, func(d *Document) bool { return d.Root() != nil }) {
		return nil, errors.New("the input has no objects")
	}
	return documents, nil
}

var extensions = []string{".yaml", ".yml", ".json"}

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
		case !strings.HasPrefix(entry.Name(), ".") && !entry.IsDir() && slices.Contains(extensions, strings.ToLower(filepath.Ext(file))):
			files = append(files, file)
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("folder %s has no .yaml, .yml or .json file", path)
	}
	return files, err
}

func readFile(reader *yamlfile.Reader, name string, from io.Reader) ([]*Document, error) {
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
	documents, err := readDocuments(reader, name, from)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return documents, nil
}

func readDocuments(reader *yamlfile.Reader, name string, from io.Reader) (documents []*Document, err error) {
	data, err := reader.ReadAll(from)
	if err != nil {
		return nil, err
	}
	parsed, err := reader.Parse(data)
	if err != nil {
		return nil, err
	}
	for _, d := range parsed {
		err := checkKeys(d.Tree)
		if err != nil {
			return nil, err
		}
		documents = append(documents, &Document{file: name, json: d.JSON, text: d.Text, tree: d.Tree})
	}
	return documents, nil
}

// checkKeys returns the first mistake in the keys of the mappings at or below a node.
func checkKeys(n *yaml.Node) error {
	values := n.Content
	if n.Kind == yaml.MappingNode {
		pairs, mistakes := yamlfile.Pairs(n, yamlfile.Exactly)
		if len(mistakes) > 0 {
			return fmt.Errorf("line %d: %s", mistakes[0].Line, mistakes[0].Describe(true))
		}
		values = nil
		for _, pair := range pairs {
			values = append(values, pair.Value)
		}
	}
	for _, value := range values {
		err := checkKeys(yamlfile.Follow(value))
		if err != nil {
			return err
		}
	}
	return nil
}
