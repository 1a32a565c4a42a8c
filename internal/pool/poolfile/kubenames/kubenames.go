// Package kubenames knows which flags, feature gates, admission plugins and controllers each minor version of
// Kubernetes has, without linking its servers.
//
// tools/kubenames writes the column of go.mod's version from the servers themselves, and keeps the other columns.
// Those of 1.33 to 1.36 were read from the programs and the source of those versions.
package kubenames

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// A Set is a kind of name. The flags of a program are the set that has the program's name, such as kube-scheduler.
type Set string

// The sets other than flags.
const (
	AdmissionPlugins Set = "admission-plugin"
	Controllers      Set = "controller"
	FeatureGates     Set = "feature-gate"
)

// What a table says of a name in one version. Of a flag it gives the type instead, as pflag names it.
const (
	Absent      = "-"
	Present     = "yes"
	AlwaysTrue  = "true"  // a feature gate that is locked
	AlwaysFalse = "false" // a feature gate that is locked
)

// A Table has a column for each minor version.
type Table struct {
	// Minors are written as 1.34, from the oldest to the newest.
	Minors []string
	cells  map[Set]map[string]map[string]string
}

//go:embed names.txt
var names string

// Supported returns the table of the versions that a pool can have. Callers must not change it.
var Supported = sync.OnceValue(func() *Table {
	table, err := Parse(names)
	if err != nil {
		panic(err) // the text is part of the program
	}
	return table
})

// Parse reads what [Table.String] wrote.
func Parse(text string) (*Table, error) {
	table := &Table{cells: map[Set]map[string]map[string]string{}}
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0] == "#":
		case table.Minors == nil && len(words) > 2:
			table.Minors = words[2:]
		case len(words) != 2+len(table.Minors):
			return nil, fmt.Errorf("the line %q does not have a set, a name and a word for each version", strings.TrimSpace(line))
		default:
			for i, minor := range table.Minors {
				table.Put(Set(words[0]), words[1], minor, words[2+i])
			}
		}
	}
	return table, nil
}

// Get returns what a minor version has under a name, which may be [Absent].
func (t *Table) Get(set Set, name, minor string) string {
	if cell, found := t.cells[set][name][minor]; found {
		return cell
	}
	return Absent
}

// Put records what a minor version has under a name.
func (t *Table) Put(set Set, name, minor, cell string) {
	if t.cells[set] == nil {
		t.cells[set] = map[string]map[string]string{}
	}
	if t.cells[set][name] == nil {
		t.cells[set][name] = map[string]string{}
	}
	t.cells[set][name][minor] = cell
}

// Clear empties the column of a minor version. If there is none, it adds one as the newest.
func (t *Table) Clear(minor string) {
	if !slices.Contains(t.Minors, minor) {
		t.Minors = append(t.Minors, minor)
	}
	for _, rows := range t.cells {
		for _, row := range rows {
			delete(row, minor)
		}
	}
}

// Having returns the minor versions that have a name, from the oldest to the newest.
func (t *Table) Having(set Set, name string) []string {
	return slices.DeleteFunc(slices.Clone(t.Minors), func(minor string) bool { return t.Get(set, name, minor) == Absent })
}

// Names returns the sorted names of a set that any version has.
func (t *Table) Names(set Set) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.cells[set])), func(name string) bool { return len(t.Having(set, name)) == 0 })
}

func (t *Table) String() string {
	var text strings.Builder
	text.WriteString("# `go generate ./tools/kubenames` rewrites the column of the version in go.mod, and keeps the others.\n")
	fmt.Fprintln(&text, "set name", strings.Join(t.Minors, " "))
	for _, set := range slices.Sorted(maps.Keys(t.cells)) {
		for _, name := range t.Names(set) {
			words := []string{string(set), name}
			for _, minor := range t.Minors {
				words = append(words, t.Get(set, name, minor))
			}
			fmt.Fprintln(&text, strings.Join(words, " "))
		}
	}
	return text.String()
}
