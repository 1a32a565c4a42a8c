package poolcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/cli/prompt"
	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newStatus(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show how each machine of a pool is",
		Long: "Status asks the hosts, so it works while the API is down. It warns 90 days before a certificate expires.\n" +
			"It changes nothing, and exits with 1 unless every machine is ready.",
		Example: fmt.Sprintf("  %[1]s pool status\n  %[1]s pool status -o json", self),
	}
	access, output := newPoolAccess(cmd, self), display.AddFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return access.with(cmd, func(p *pool.Pool, _ *poolfile.File, _ *prompt.Console) error {
			var last *pool.Status
			err := display.View[*pool.Status]{Print: printPoolStatus, Read: func() (_ *pool.Status, err error) {
				last, err = p.Status(cmd.Context())
				return last, err
			}}.Show(cmd, output)
			if err == nil && !output.Watch && !last.Healthy {
				return errors.New("not every machine is ready")
			}
			return err
		})
	}
	return cmd
}

func printPoolStatus(w io.Writer, status *pool.Status) {
	etcd := "no control-plane node serves"
	if e := status.Etcd; e != nil {
		etcd = fmt.Sprintf("%d of %d members are up; %d more can fail", e.Up, e.Members, e.Spare)
	}
	display.PrintTable(w, [][]string{
		{"Pool:", status.Name},
		{"API:", display.Plain(cmp.Or(status.Endpoint, "none"))},
		{"etcd:", etcd},
		{"Berth:", display.Plain(cmp.Or(status.BerthImage, "not seen"))},
	})
	fmt.Fprintln(w)

	rows, remarks := [][]string{{"NAME", "STATE", "ROLES", "ADDRESS", "VERSION", "ETCD MEMBER", "CERTIFICATES UNTIL", ""}}, ""
	for _, m := range status.Machines {
		style, holds := display.Bad, ""
		switch m.State {
		case pool.Ready:
			style = display.Good
		case pool.Unjoined, pool.Changing, pool.Interrupted, pool.Removed:
			style = display.Caution
		}
		if m.HoldsVirtualIP {
			holds = "holds the virtual IP"
		}
		until := ""
		if len(m.Certificates) > 0 {
			until = m.Certificates[0].Expires.Format(time.DateOnly)
		}
		cell := func(text string) string { return display.Plain(cmp.Or(text, display.None)) }
		rows = append(rows, []string{cell(m.Name), style.Render(string(m.State)), cell(describeRoles(m.Roles)), cell(m.Address),
			cell(m.Kubernetes), cell(m.EtcdMember), cell(until), holds})
		if m.Reason != "" {
			remarks += "\n" + display.Plain(m.Name+": "+m.Reason)
		}
		for _, warning := range m.Warnings {
			remarks += "\n" + display.WarningLine(m.Name+": "+warning)
		}
		if m.LockedBy != "" {
			remarks += "\n" + display.Plain(m.Name+": locked by "+m.LockedBy)
		}
	}
	for _, lack := range status.Lacks {
		remarks += "\n" + display.WarningLine(lack)
	}
	display.Table{Rows: rows, Details: 3}.Print(w)
	if remarks != "" {
		fmt.Fprintln(w, remarks)
	}
}
