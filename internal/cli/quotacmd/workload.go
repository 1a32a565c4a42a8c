package quotacmd

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/inspect"
)

// workloadLabel names a workload as the command why takes it, as far as it has such a name.
func workloadLabel(w berth.Workload) string {
	switch {
	case w.Kind == "Pod" && w.Gang == "":
		return display.Plain(w.Name)
	case w.Name != "":
		return display.Plain(inspect.KindAndName(w.Kind, w.Name)) + gangSuffix(w)
	case w.Gang != "":
		return strings.TrimSpace(gangSuffix(w))
	}
	return "(" + display.Plain(w.Kind) + ")"
}

func gangSuffix(w berth.Workload) string {
	switch {
	case w.Gang == "":
		return ""
	case w.GangName == "":
		return " (gang)"
	}
	return " (gang " + display.Plain(w.GangName) + ")"
}

// A usageRow is a workload, or the sum of those that are not named.
type usageRow struct {
	label string
	berth.WorkloadUsage
}

// usageRows names the namespace of each workload that is not in the given one.
func usageRows(list berth.WorkloadUsages, namespace string) (rows []usageRow) {
	for _, item := range list.Largest {
		label := workloadLabel(item.Workload)
		if item.Namespace != namespace {
			label = display.Plain(item.Namespace) + "/" + label
		}
		rows = append(rows, usageRow{label, item})
	}
	if list.Smaller != nil {
		rows = append(rows, usageRow{"(smaller workloads)", berth.WorkloadUsage{Usage: *list.Smaller}})
	}
	if list.OtherNamespaces != nil {
		rows = append(rows, usageRow{"(other namespaces)", berth.WorkloadUsage{Usage: *list.OtherNamespaces}})
	}
	return rows
}

// amountsCell leaves the key out of an amount under the only key that a table is about.
func amountsCell(amounts map[string]resource.Quantity, onlyKey string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(amounts)) {
		amount := amounts[key]
		if key == onlyKey {
			parts = append(parts, amount.String())
		} else {
			parts = append(parts, display.Plain(key)+"="+amount.String())
		}
	}
	return listCell(parts)
}

// endsCell says when a holder gives its room back, and what is wrong with its pods.
func endsCell(row usageRow) string {
	var parts []string
	switch {
	case row.Deadline != nil:
		parts = append(parts, "by "+clockTime(*row.Deadline))
	case row.Service && row.Borrowing != nil:
		parts = append(parts, "service")
	case row.Service:
		parts = append(parts, "never (service)")
	case row.Namespace != "" && row.Pods > row.Finished:
		parts = append(parts, "no deadline")
	}
	if row.Borrowing != nil {
		parts = append(parts, "may be evicted "+evictableFrom(row.Borrowing))
	}
	for _, state := range []struct {
		pods  int32
		words string
	}{{row.Finished, "finished"}, {row.Unschedulable, "unschedulable"}, {row.BackingOff, "in back-off"}} {
		if state.pods > 0 {
			parts = append(parts, fmt.Sprint(state.pods, " ", state.words))
		}
	}
	return listCell(parts)
}

func listCell(parts []string) string {
	if len(parts) == 0 {
		return display.None
	}
	return strings.Join(parts, ", ")
}

// clockTime is in the local time zone, to the second, since a deadline may be near.
func clockTime(t metav1.Time) string { return t.Local().Format(time.DateTime) }

func countPods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprint(n, " pods")
}
