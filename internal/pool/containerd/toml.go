package containerd

import (
	"maps"

	"github.com/pelletier/go-toml/v2"
)

// A Table is one of TOML. Its values are untyped, since each plugin of containerd has settings of its own.
type Table = map[string]any

// Parse reads TOML.
func Parse(text string) (Table, error) {
	parsed := Table{}
	err := toml.Unmarshal([]byte(text), &parsed)
	return parsed, err
}

// Merge returns base with the values of over. Tables are merged at every depth, and any other value,
// also a list, replaces the one in base. Neither argument is changed.
func Merge(base, over Table) Table {
	merged := Table{}
	maps.Copy(merged, base)
	for key, value := range over {
		if inner, isTable := value.(Table); isTable {
			value = Merge(TableAt(base, key), inner)
		}
		merged[key] = value
	}
	return merged
}

// ValueAt returns nil if there is nothing under those keys.
func ValueAt(t Table, keys ...string) any {
	var value any = t
	for _, key := range keys {
		inner, _ := value.(Table)
		value = inner[key]
	}
	return value
}

// TableAt returns nil if there is no table under those keys.
func TableAt(t Table, keys ...string) Table {
	inner, _ := ValueAt(t, keys...).(Table)
	return inner
}
