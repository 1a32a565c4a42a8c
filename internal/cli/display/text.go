package display

import (
	"fmt"
	"strings"
	"time"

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

// Warn prints each note as a warning on standard error.
func Warn(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", Plain(note))
	}
}
