package device

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourceapi "k8s.io/api/resource/v1"
)

// listed is how many examples a message gives.
const listed = 5

// Label names a Use in a message.
func Label(use string) string {
	if use == ExtendedUse {
		return "extended resources"
	}
	return "claim " + use
}

// Missing says that an object does not exist.
func Missing(kind, name string) string { return kind + " " + name + " does not exist" }

// Brief makes one line of a user's text, short enough for an event.
func Brief(text string) string {
	const most = 160
	runes := []rune(strings.Join(strings.Fields(text), " "))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}

// AttributeText spells an attribute's value.
func AttributeText(a resourceapi.DeviceAttribute) string {
	switch {
	case a.StringValue != nil:
		return *a.StringValue
	case a.VersionValue != nil:
		return *a.VersionValue
	case a.IntValue != nil:
		return strconv.FormatInt(*a.IntValue, 10)
	case a.BoolValue != nil:
		return strconv.FormatBool(*a.BoolValue)
	default:
		return "(a list)"
	}
}

// Some joins the first few of a list.
func Some(items []string) string {
	if len(items) > listed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:listed], ", "), len(items)-listed)
	}
	return strings.Join(items, ", ")
}

// top lists the most frequent values with their counts.
func top(counts map[string]int) string {
	if len(counts) == 0 {
		return "not set"
	}
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, value := range values {
		values[i] = fmt.Sprintf("%s (%d)", value, counts[value])
	}
	return Some(values)
}

func countBy[T any](items []T, key func(T) string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

func spell(amounts capacities) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount := amounts[name]
		parts = append(parts, fmt.Sprintf("%s %s", &amount, name))
	}
	return strings.Join(parts, ", ")
}

func spellConstraints(constraints []resourceapi.DeviceConstraint) (text string) {
	for _, constraint := range constraints {
		if name := constraint.MatchAttribute; name != nil {
			text += ", with the same " + string(*name)
		} else if name := constraint.DistinctAttribute; name != nil {
			text += ", each with another " + string(*name)
		}
	}
	return text
}

func verb(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}
