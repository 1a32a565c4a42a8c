package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/berth-dev/berth/internal/device"
)

// mostFrequent lists the most frequent values with their counts.
func mostFrequent(counts map[string]int) string {
	if len(counts) == 0 {
		return "not set"
	}
	values := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, value := range values {
		values[i] = fmt.Sprintf("%s (%d)", value, counts[value])
	}
	return device.Some(values)
}

func countBy[T any](items []T, key func(T) string) map[string]int {
	counts := map[string]int{}
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

func formatCapacities(amounts device.Capacities) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		amount := amounts[name]
		parts = append(parts, fmt.Sprintf("%s %s", &amount, name))
	}
	return strings.Join(parts, ", ")
}

func formatConstraints(constraints []resourceapi.DeviceConstraint) (text string) {
	for _, constraint := range constraints {
		if name := constraint.MatchAttribute; name != nil {
			text += ", with the same " + string(*name)
		} else if name := constraint.DistinctAttribute; name != nil {
			text += ", each with another " + string(*name)
		}
	}
	return text
}

func pluralize(n int, singular, plural string) string {
	if n == 1 {
		return singular
	}
	return plural
}
