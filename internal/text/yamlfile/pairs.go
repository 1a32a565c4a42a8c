package yamlfile

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A Pair is one entry of a mapping. Neither its key nor its value is an alias.
type Pair struct {
	Key, Value *yaml.Node
	// Line is where the key is written.
	Line int
}

// A KeyMistake is an entry that a mapping cannot have.
type KeyMistake struct {
	Line int
	// Key is a key that is repeated, and Earlier the line that has it first. Earlier is 0 for any other mistake.
	Key     string
	Earlier int

	message string
}

// Describe words the mistake. A caller leaves the key out where it may be a secret: a slip in the syntax can turn
// a value into a key.
func (m KeyMistake) Describe(withKey bool) string {
	switch {
	case m.Earlier == 0:
		return m.message
	case withKey:
		return fmt.Sprintf("the key %q is already on line %d", m.Key, m.Earlier)
	default:
		return fmt.Sprintf("this key is already on line %d", m.Earlier)
	}
}

// Exactly is the identity for [Pairs] under which keys are the same only if they are spelled the same.
func Exactly(key string) string { return key }

// Pairs lists a mapping's entries in order, with those that << merges in at its place. Keys are the same if identity
// makes them so. A mapping's own key overrides a merged one. Of a key that one mapping repeats, the first counts.
func Pairs(mapping *yaml.Node, identity func(key string) string) ([]Pair, []KeyMistake) {
	l := &lister{identity: identity, owners: map[string]owner{}}
	l.list(mapping)
	return l.pairs, l.mistakes
}

// A lister goes through a mapping and all that is merged into it, in one pass.
type lister struct {
	identity func(string) string
	pairs    []Pair
	mistakes []KeyMistake
	// owners says where each key was last seen, and mappings counts those that have been begun.
	owners   map[string]owner
	mappings int
}

type owner struct{ mapping, line int }

func (l *lister) list(mapping *yaml.Node) {
	for _, pair := range l.ownPairs(mapping) {
		if !IsMerge(pair.Key) {
			l.pairs = append(l.pairs, pair)
			continue
		}
		sources := []*yaml.Node{pair.Value}
		if pair.Value.Kind == yaml.SequenceNode {
			sources = pair.Value.Content
		}
		for _, source := range sources {
			if Follow(source).Kind == yaml.MappingNode {
				l.list(Follow(source))
			} else {
				l.mistakes = append(l.mistakes, KeyMistake{Line: pair.Line, message: "<< takes a mapping or a list of mappings"})
			}
		}
	}
}

// ownPairs returns a mapping's merge key and those of its entries that no earlier mapping overrides.
func (l *lister) ownPairs(mapping *yaml.Node) (own []Pair) {
	l.mappings++
	for entry := range slices.Chunk(mapping.Content, 2) {
		pair := Pair{Key: Follow(entry[0]), Value: Follow(entry[1]), Line: entry[0].Line}
		if pair.Key.Kind != yaml.ScalarNode {
			l.mistakes = append(l.mistakes, KeyMistake{Line: pair.Line, message: "a key must be text; if this is a template, render it first"})
			continue
		}
		name := l.identity(pair.Key.Value)
		earlier, seen := l.owners[name]
		if seen && earlier.mapping == l.mappings {
			l.mistakes = append(l.mistakes, KeyMistake{Line: pair.Line, Key: pair.Key.Value, Earlier: earlier.line})
			continue
		}
		l.owners[name] = owner{l.mappings, pair.Line}
		if !seen || IsMerge(pair.Key) {
			own = append(own, pair)
		}
	}
	return own
}

// IsMerge reports whether a key is <<, which merges other mappings into its own.
func IsMerge(key *yaml.Node) bool { return key.Value == "<<" && key.ShortTag() == "!!merge" }
