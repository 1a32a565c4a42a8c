package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"
)

// none fills a cell that has nothing to show.
const none = "-"

var (
	good    = lipgloss.NewStyle().Foreground(lipgloss.Green)
	caution = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	bad     = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

// coloured passes colours on to w only if the terminal that they are meant for wants them.
func coloured(w, terminal io.Writer) io.Writer {
	if printers.AllowsColorOutput(terminal) {
		return &colorprofile.Writer{Forward: w, Profile: colorprofile.Detect(terminal, os.Environ())}
	}
	return &colorprofile.Writer{Forward: w, Profile: colorprofile.NoTTY}
}

// plain makes text from the cluster, which others may have written, one harmless line.
func plain(text string) string {
	return printers.EscapeTerminal(strings.Join(strings.Fields(text), " "))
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
