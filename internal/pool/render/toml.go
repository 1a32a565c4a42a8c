package render

import (
	"maps"

	"github.com/pelletier/go-toml/v2"
)

// A table is one of TOML. Its values are untyped, since each plugin of containerd has settings of its own.
type table = map[string]any

func parseTOML(text string) (table, error) {
	parsed := table{}
	err := toml.Unmarshal([]byte(text), &parsed)
	return parsed, err
}

// formatTOML sorts the keys, so that the same settings give the same file.
func formatTOML(t table) string { return Header + string(must(toml.Marshal(t))) }

// mergeTables returns base with the values of over. Tables are merged at every depth, and any other value,
// also a list, replaces the one in base. Neither argument is changed.
func mergeTables(base, over table) table {
	merged := table{}
	maps.Copy(merged, base)
	for key, value := range over {
		if inner, isTable := value.(table); isTable {
			value = mergeTables(tableAt(base, key), inner)
		}
		merged[key] = value
	}
	return merged
}

// valueAt returns nil if there is nothing under those keys.
func valueAt(t table, keys ...string) any {
	var value any = t
	for _, key := range keys {
		inner, _ := value.(table)
		value = inner[key]
	}
	return value
}

// tableAt returns nil if there is no table under those keys.
func tableAt(t table, keys ...string) table {
	inner, _ := valueAt(t, keys...).(table)
	return inner
}
