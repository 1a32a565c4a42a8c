package poolfile

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/berth-dev/berth/internal/text/yamlfile"
)

// fileLimits hold for the pool file and for its secretsFile, each by itself.
var fileLimits = yamlfile.Limits{Bytes: 4 << 20, ExpandedBytes: 16 << 20, AliasBytes: 16 << 20, Nodes: 200_000, Depth: 32, KeyBytes: 512}

// pairs lists a mapping's entries, with those that it merges in, and reports the mistakes in their keys.
func (s *source) pairs(n *yaml.Node, field string, identity func(string) string) []yamlfile.Pair {
	pairs, mistakes := yamlfile.Pairs(n, identity)
	for _, m := range mistakes {
		if field == "" && m.Key == "apiVersion" {
			s.reportAt(m.Line, field, "apiVersion is already on line %d; put a line with --- between documents", m.Earlier)
		} else {
			s.reportAt(m.Line, field, "%s", m.Describe(!s.secret))
		}
	}
	return pairs
}

// peek returns the text under a key of a document, and reports nothing.
func peek(root *yaml.Node, key string) string {
	pairs, _ := yamlfile.Pairs(root, strings.ToLower)
	for _, p := range pairs {
		if strings.EqualFold(p.Key.Value, key) {
			return p.Value.Value
		}
	}
	return ""
}
