package yamlfile

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits bound all that one [Reader] reads. All but Bytes count what an alias stands for in each place where it is used.
type Limits struct {
	// Bytes bounds the files as they are stored.
	Bytes int
	// ExpandedBytes bounds the text as it would be written out, with its indentation.
	ExpandedBytes int
	// AliasBytes bounds the part of ExpandedBytes that comes from aliases.
	AliasBytes int
	// Nodes bounds the number of keys and values.
	Nodes int
	// Depth bounds how deep mappings and lists are nested.
	Depth int
	// KeyBytes bounds the length of a key, which messages repeat in the path of each field below it.
	KeyBytes int
}

// These limits hold for every Reader.
const (
	maxDocuments = 100_000
	// maxMarks bounds the memory that the parser takes for one document, at about 160 bytes a node.
	maxMarks = 1 << 20
	// maxIndent bounds how deep the parser gets before Limits.Depth can be checked. At the end of each level, it
	// goes through all the comments that precede it.
	maxIndent = 512
)

// usage is how much of the limits has been taken.
type usage struct{ bytes, expandedBytes, aliasBytes, nodes, documents int }

func (r *Reader) admitFile(size int) error {
	r.used.bytes += size
	switch {
	case r.used.bytes <= r.limits.Bytes:
		return nil
	case r.used.bytes > size:
		return errorAt(0, "with this file, the input is larger than %d MiB; give fewer files at once", r.limits.Bytes>>20)
	default:
		return errorAt(0, "the file is larger than %d MiB", r.limits.Bytes>>20)
	}
}

// admitDocument decides from its text whether a document may be parsed, since the parser cannot be stopped once it
// has begun. Each punctuation mark makes at most two nodes, or one comment.
func (r *Reader) admitDocument(text string, line int) error {
	r.used.documents++
	if r.used.documents > maxDocuments {
		return errorAt(line, "the input has more than %d documents", maxDocuments)
	}
	marks := 0
	for _, mark := range []string{",", ":", "-", "?", "[", "{", "#"} {
		marks += strings.Count(text, mark)
	}
	if marks > maxMarks {
		return errorAt(line, "this document has more than %d of the characters , : - ? [ { #, each of which may begin a value; split it", maxMarks)
	}
	return nil
}

// measure adds a document to the usage. It stops at the first limit that is passed, so it also ends on a cycle of aliases.
func (r *Reader) measure(d Document) error {
	if d.Root() == nil {
		return nil
	}
	// aliasLine is that of the outermost alias through which n was reached, or 0.
	var visit func(n *yaml.Node, depth, aliasLine int) error
	visit = func(n *yaml.Node, depth, aliasLine int) error {
		line := n.Line
		if aliasLine == 0 && n.Kind == yaml.AliasNode {
			aliasLine = line
		}
		n = Follow(n)
		size := writtenSize(n, depth)
		r.used.nodes++
		r.used.expandedBytes += size
		if aliasLine != 0 {
			r.used.aliasBytes += size
			line = aliasLine
		}
		switch {
		case depth > r.limits.Depth:
			return errorAt(line, "this is nested more than %d levels deep", r.limits.Depth)
		case r.used.nodes > r.limits.Nodes || r.used.expandedBytes > r.limits.ExpandedBytes:
			return errorAt(line, "with its aliases written out, the input has more than %d keys and values or %d MiB", r.limits.Nodes, r.limits.ExpandedBytes>>20)
		case r.used.aliasBytes > r.limits.AliasBytes:
			return errorAt(line, "the aliases up to here stand for more than %d MiB", r.limits.AliasBytes>>20)
		}
		for i, child := range n.Content {
			if n.Kind == yaml.MappingNode && i%2 == 0 && len(Follow(child).Value) > r.limits.KeyBytes {
				return errorAt(child.Line, "this key is longer than %d bytes", r.limits.KeyBytes)
			}
			err := visit(child, depth+1, aliasLine)
			if err != nil {
				return err
			}
		}
		return nil
	}
	return visit(d.Root(), 1, 0)
}

// writtenSize estimates the bytes that a node takes when it is written out, without the nodes inside it.
func writtenSize(n *yaml.Node, depth int) int {
	// A key and its value share a line, whose indentation is two spaces a level.
	size := depth
	if n.Style&yaml.TaggedStyle != 0 {
		size += len(n.Tag)
	}
	for _, text := range []string{n.Value, n.HeadComment, n.LineComment, n.FootComment} {
		size += len(text) + 2*depth*strings.Count(text, "\n")
	}
	return size
}
