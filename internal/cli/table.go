package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/berth-dev/berth/internal/text/printable"
)

// none fills a cell that has nothing to show.
const none = "-"

// plain makes text from the cluster, which others may have written, one harmless line. The writers escape
// whatever they are given, but only this keeps the text from adding lines, and lets a table measure it.
func plain(text string) string {
	return printable.Text(strings.Join(strings.Fields(text), " "))
}

func warningLine(text string) string { return caution.Render("Warning:") + " " + plain(text) }

func since(t metav1.Time) string { return duration.HumanDuration(time.Since(t.Time)) }

// printTable aligns cells as kubectl does. kubectl's own writer would count colour codes as width.
func printTable(w io.Writer, rows [][]string) {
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

// printTables leaves out those that have only a header. It returns the gap to put before what follows them.
func printTables(w io.Writer, tables ...[][]string) (gap string) {
	for _, rows := range tables {
		if len(rows) > 1 {
			fmt.Fprint(w, gap)
			printTable(w, rows)
			gap = "\n"
		}
	}
	return gap
}
