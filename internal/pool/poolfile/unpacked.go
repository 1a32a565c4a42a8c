package poolfile

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/pool/backup"
	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// OriginalPool is the name under which [Unpacked] keeps a pool file whose paths it has changed.
const OriginalPool = "pool.original.yaml"

// Unpacked returns the files, by their paths in a folder, that let a backup's pool file load from that folder.
//
// The local files keep their paths if all of those stay inside the folder. Otherwise they go under files/.
// If that or the name of the secretsFile changes a path, the result also has the pool file with the new
// paths, and [OriginalPool].
func Unpacked(c *backup.Contents) (map[string][]byte, error) {
	documents, err := yamlfile.NewReader(fileLimits).Parse(c.PoolFile)
	if err != nil {
		return nil, fmt.Errorf("the backup's %s: %w", backup.UnpackedPool, err)
	}
	roots := yamlfile.Roots(documents)
	secretsFile, localPaths := pathsIn(roots)

	files, changed := map[string][]byte{}, false
	if secretsFile != nil && secretsFile.Value != "" && localKey(secretsFile.Value) != backup.UnpackedSecrets {
		*secretsFile, changed = withValue(secretsFile, backup.UnpackedSecrets), true
	}
	if canStay(localPaths, c.LocalFiles) {
		maps.Copy(files, c.LocalFiles)
	} else {
		files, changed = relocate(localPaths, c.LocalFiles), true
	}
	if changed {
		files[OriginalPool] = c.PoolFile
		files[backup.UnpackedPool], err = encodeDocuments(roots)
	}
	return files, err
}

// pathsIn returns the nodes that have spec.secretsFile, and each source and manifest, once.
func pathsIn(roots []*yaml.Node) (secretsFile *yaml.Node, localPaths []*yaml.Node) {
	for _, root := range roots {
		if kind := fieldOf(root, "kind"); kind == nil || kind.Value != poolType.Kind {
			continue
		}
		// A path may share its text with another field, which is not to change with it.
		yamlfile.Walk(root, func(n *yaml.Node) {
			if n.Kind == yaml.AliasNode && n.Alias.Kind == yaml.ScalarNode {
				*n = *n.Alias
				n.Anchor = ""
			}
		})
		spec := fieldOf(root, "spec")
		secretsFile, localPaths = fieldOf(spec, "secretsFile"), itemsOf(spec, "manifests")
		for _, owner := range append(itemsOf(spec, "machineGroups"), spec) {
			for _, file := range itemsOf(owner, "files") {
				if source := fieldOf(file, "source"); source != nil && !slices.Contains(localPaths, source) {
					localPaths = append(localPaths, source)
				}
			}
		}
	}
	return secretsFile, localPaths
}

// fieldOf returns nil for a field that is missing or null, and for any field of nil.
func fieldOf(mapping *yaml.Node, name string) *yaml.Node {
	if mapping == nil || yamlfile.Follow(mapping).Kind != yaml.MappingNode {
		return nil
	}
	pairs, _ := yamlfile.Pairs(yamlfile.Follow(mapping), yamlfile.Exactly) // the file had no mistake when it was backed up
	for _, pair := range pairs {
		if pair.Key.Value == name && !yamlfile.IsNull(pair.Value) {
			return yamlfile.Follow(pair.Value)
		}
	}
	return nil
}

func itemsOf(mapping *yaml.Node, name string) []*yaml.Node {
	if list := fieldOf(mapping, name); list != nil {
		return slices.Clone(list.Content)
	}
	return nil
}

// withValue keeps the node's comments.
func withValue(n *yaml.Node, value string) yaml.Node {
	changed := *n
	changed.SetString(value)
	return changed
}

// canStay reports whether the paths would find the same files in an unpacked backup.
func canStay(paths []*yaml.Node, files map[string][]byte) bool {
	keys := slices.Collect(maps.Keys(files))
	for _, written := range paths {
		keys = append(keys, localKey(written.Value))
	}
	return !slices.ContainsFunc(keys, func(key string) bool {
		return !backup.CanUnpackTo(key) || strings.HasPrefix(key, "~/") || strings.EqualFold(key, OriginalPool)
	})
}

// relocate gives what each path names a numbered folder under files/, and changes the path to match.
func relocate(paths []*yaml.Node, local map[string][]byte) map[string][]byte {
	files := map[string][]byte{}
	plainName := strings.NewReplacer(`\`, "_", ":", "_").Replace // a path of Windows has these
	folders := map[string]string{}
	for _, written := range paths {
		key := localKey(written.Value)
		if folders[key] == "" {
			folders[key] = fmt.Sprint("files/", len(folders)+1)
		}
		place := folders[key]
		if data, isFile := local[key]; isFile {
			place += "/" + plainName(path.Base(key))
			files[place] = data
		}
		names, _, _ := kept{files: local}.list(key)
		for _, name := range names {
			files[place+"/"+plainName(name)] = local[localKey(key+"/"+name)]
		}
		*written = withValue(written, place)
	}
	return files
}

func encodeDocuments(roots []*yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	for _, root := range roots {
		yamlfile.Walk(root, func(n *yaml.Node) {
			switch {
			case yamlfile.IsMerge(n):
				n.Tag = "" // or the encoder spells it out
			case n.Style&yaml.FoldedStyle != 0, n.Style&yaml.LiteralStyle != 0 && strings.TrimLeft(n.Value, " \t\n") != n.Value:
				n.Style = yaml.DoubleQuotedStyle // the encoder changes the white space of such blocks
			}
		})
		if err := encoder.Encode(root); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return text.Bytes(), err
}
