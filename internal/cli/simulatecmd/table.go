package simulatecmd

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/replay"
	"github.com/berth-dev/berth/internal/quota/specs"
)

// allTeams labels the totals. No namespace has such a name.
const allTeams = "(all)"

// A measure is a column of one policy's table, and a table of its own where policies are compared.
type measure struct {
	title string
	of    func(replay.Summary) string
}

func printReport(w io.Writer, r *report) {
	after := "start over"
	if r.resume {
		after = "resume"
	}
	jobs := "1 job"
	if n := r.Policies[0].Total.Jobs; n != 1 {
		jobs = fmt.Sprintf("%d jobs", n)
	}
	fmt.Fprintf(w, "A simulation of %s, without nodes. Evicted jobs %s.\n", jobs, after)
	measures := []measure{
		{"MEAN WAIT", wait(func(s replay.Summary) float64 { return s.MeanWaitSeconds })},
		{"95% WITHIN", wait(func(s replay.Summary) float64 { return float64(s.P95WaitSeconds) })},
		{"EVICTIONS", func(s replay.Summary) string { return strconv.Itoa(s.Evictions) }},
	}
	if len(r.resources) > 0 {
		resource := mainResource(r.resources)
		fmt.Fprintf(w, "Use is in hours of %s. Lost work is the part that was redone.\n", display.Plain(unitOf(resource)))
		measures = append(measures, measure{"USE", use(resource)}, measure{"LOST WORK", lostWork(resource)})
	}
	fmt.Fprintln(w)
	if len(r.Policies) == 1 {
		policyTable(r.Policies[0], measures).Print(w)
	} else {
		printComparisons(w, r.Policies, measures)
	}
}

// printComparisons heads the columns with the policies' files or, if those do not fit, with their numbers in a list.
func printComparisons(w io.Writer, policies []policyReport, measures []measure) {
	var files, numbers []string
	for i, policy := range policies {
		files, numbers = append(files, display.Plain(policy.File)), append(numbers, fmt.Sprint("#", i+1))
	}
	tables := comparisons(policies, files, measures)
	if slices.ContainsFunc(tables, func(table display.Table) bool { return !table.Fits(w) }) {
		for i, file := range files {
			fmt.Fprintln(w, numbers[i], "is", file)
		}
		fmt.Fprintln(w)
		tables = comparisons(policies, numbers, measures)
		for i := range tables {
			tables[i].Details = len(policies) - 1
		}
	}
	display.PrintTables(w, tables...)
}

// mainResource prefers a device, which is what teams usually wait for.
func mainResource(resources []corev1.ResourceName) corev1.ResourceName {
	return resources[max(0, slices.IndexFunc(resources, specs.IsDevice))]
}

func unitOf(resource corev1.ResourceName) string {
	if charge.IsBytes(resource) {
		return "1Gi of " + string(resource)
	}
	return "one " + string(resource)
}

func wait(seconds func(replay.Summary) float64) func(replay.Summary) string {
	return func(s replay.Summary) string {
		if s.NeverRun == s.Jobs {
			return display.None
		}
		return duration.HumanDuration(time.Duration(min(seconds(s), 9e9) * float64(time.Second)).Round(time.Second))
	}
}

func use(resource corev1.ResourceName) func(replay.Summary) string {
	return func(s replay.Summary) string {
		hours := s.UsedHours[resource]
		if charge.IsBytes(resource) {
			hours /= 1 << 30
		}
		return fmt.Sprintf("%.1f", hours)
	}
}

func lostWork(resource corev1.ResourceName) func(replay.Summary) string {
	return func(s replay.Summary) string {
		if s.LostHours[resource] == 0 {
			return "0%"
		}
		return fmt.Sprintf("%.1f%%", 100*s.LostHours[resource]/s.UsedHours[resource])
	}
}

func (p policyReport) rows() []replay.Summary {
	total := p.Total
	total.Namespace = allTeams
	return append(slices.Clip(p.Teams), total)
}

func policyTable(policy policyReport, measures []measure) display.Table {
	header := []string{"NAMESPACE", "JOBS"}
	for _, m := range measures {
		header = append(header, m.title)
	}
	table := display.Table{Rows: [][]string{header}}
	for _, team := range policy.rows() {
		row := []string{team.Namespace, strconv.Itoa(team.Jobs)}
		for _, m := range measures {
			row = append(row, m.of(team))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

// comparisons returns a table for each measure, with the policies side by side.
func comparisons(policies []policyReport, headers []string, measures []measure) (tables []display.Table) {
	for _, m := range measures {
		rows := [][]string{append([]string{m.title}, headers...)}
		for _, team := range policies[0].rows() {
			rows = append(rows, []string{team.Namespace})
		}
		for _, policy := range policies {
			for i, team := range policy.rows() {
				rows[i+1] = append(rows[i+1], m.of(team))
			}
		}
		tables = append(tables, display.Table{Rows: rows})
	}
	return tables
}
