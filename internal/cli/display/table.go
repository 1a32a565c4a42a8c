package display

import (
	"fmt"
	"io"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth-dev/berth/internal/text/printable"
)

// None fills a cell that has nothing to show.
const None = "-"

// Plain makes text from the cluster, which others may have written, one harmless line. The writers escape
// whatever they are given, but only this keeps the text from adding lines, and lets a table measure it.
func Plain(text string) string {
	return printable.Text(strings.Join(strings.Fields(text), " "))
}

// WarningLine marks text as a warning, for standard output.
func WarningLine(text string) string { return Caution.Render("Warning:") + " " + Plain(text) }

// Since returns an age as kubectl spells it.
func Since(t metav1.Time) string { return duration.HumanDuration(time.Since(t.Time)) }

// PrintTable aligns cells as kubectl does. kubectl's own writer would count colour codes as width.
func PrintTable(w io.Writer, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			line.WriteString(cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+3))
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}

// PrintTables leaves out those that have only a header. It returns the gap to put before what follows them.
func PrintTables(w io.Writer, tables ...[][]string) (gap string) {
	for _, rows := range tables {
		if len(rows) > 1 {
			fmt.Fprint(w, gap)
			PrintTable(w, rows)
			gap = "\n"
		}
	}
	return gap
}

// Warn prints each note as a warning on standard error.
func Warn(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", Plain(note))
	}
}
