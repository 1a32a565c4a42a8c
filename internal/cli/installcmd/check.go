package installcmd

import (
	"context"
	"fmt"
	"io"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/install/check"
	"github.com/berth-dev/berth/internal/install/connection"
)

// NewCheck returns the command check. Its examples call the program self.
func NewCheck(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Tell whether a cluster is fit for Berth, and whether Berth is healthy",
		Long: "Tell whether a cluster is fit for Berth and, once it is installed, whether Berth is healthy.\n" +
			"It changes nothing, and exits with 1 if a check fails.",
		Example: fmt.Sprintf("  %[1]s check\n  %[1]s check -o json", self),
	}
	admin, output := newAdmin(cmd, time.Minute), display.AddFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var report check.Report
		if err := (display.View[check.Report]{Print: printReport, Read: func() (check.Report, error) {
			err := admin.with(cmd, func(ctx context.Context, cluster *connection.Conn) error {
				report = check.Run(ctx, cluster)
				return cmd.Context().Err()
			})
			return report, err
		}}).Show(cmd, output); err != nil || output.Watch || report.Failures() == 0 {
			return err
		}
		return fmt.Errorf("%d of %d checks failed", report.Failures(), len(report.Items))
	}
	return cmd
}

func printReport(w io.Writer, report check.Report) {
	styles := map[check.State]lipgloss.Style{check.Passed: display.Good, check.Warned: display.Caution, check.Failed: display.Bad}
	rows := [][]string{{"CHECK", "STATE", "DETAIL"}}
	for _, finding := range report.Items {
		rows = append(rows, []string{finding.Check, styles[finding.State].Render(string(finding.State)), display.Plain(finding.Message)})
	}
	display.PrintTable(w, rows)
	switch {
	case report.Failures() > 0:
	case report.Installed:
		fmt.Fprintln(w, "\nBerth is healthy.")
	default:
		fmt.Fprintln(w, "\nThe cluster is fit. Berth is not installed.")
	}
}
