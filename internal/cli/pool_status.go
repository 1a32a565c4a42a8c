package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/pool"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newPoolStatus(self string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show how each machine of a pool is",
		Long:    "Status asks the hosts, so it works while the API is down. It warns 90 days before a certificate expires.\nIt changes nothing, and exits with 1 unless every machine is ready.",
		Example: fmt.Sprintf("  %[1]s pool status\n  %[1]s pool status -o json", self),
	}
	access, output := newPoolAccess(cmd, self), newOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return access.with(cmd, func(p *pool.Pool, _ *poolfile.File, _ *console) error {
			var last *pool.Status
			err := view[*pool.Status]{print: printPoolStatus, read: func() (_ *pool.Status, err error) {
				last, err = p.Status(cmd.Context())
				return last, err
			}}.show(cmd, output)
			if err == nil && !output.watch && !last.Healthy {
				return errors.New("not every machine is ready")
			}
			return err
		})
	}
	return cmd
}

func printPoolStatus(w io.Writer, status *pool.Status) {
	etcd := "no master serves"
	if e := status.Etcd; e != nil {
		etcd = fmt.Sprintf("%d of %d members are up; %d more can fail", e.Up, e.Members, e.Spare)
	}
	printTable(w, [][]string{{"Pool:", status.Name}, {"API:", plain(cmp.Or(status.Endpoint, "none"))}, {"etcd:", etcd}, {"Berth:", plain(cmp.Or(status.BerthImage, "not seen"))}})
	fmt.Fprintln(w)

	rows, remarks := [][]string{{"NAME", "STATE", "ROLES", "ADDRESS", "VERSION", "ETCD MEMBER", "CERTIFICATES UNTIL", ""}}, ""
	for _, m := range status.Machines {
		style, holds := bad, ""
		switch m.State {
		case pool.Ready:
			style = good
		case pool.Unjoined, pool.Changing, pool.Interrupted, pool.Removed:
			style = caution
		}
		if m.HoldsVirtualIP {
			holds = "holds the virtual IP"
		}
		until := ""
		if len(m.Certificates) > 0 {
			until = m.Certificates[0].Expires.Format(time.DateOnly)
		}
		cell := func(text string) string { return plain(cmp.Or(text, none)) }
		rows = append(rows, []string{cell(m.Name), style.Render(string(m.State)), cell(describeRoles(m.Roles)), cell(m.Address), cell(m.Kubernetes), cell(m.EtcdMember), cell(until), holds})
		if m.Reason != "" {
			remarks += "\n" + plain(m.Name+": "+m.Reason)
		}
		for _, warning := range m.Warnings {
			remarks += "\n" + warningLine(m.Name+": "+warning)
		}
		if m.LockedBy != "" {
			remarks += "\n" + plain(m.Name+": locked by "+m.LockedBy)
		}
	}
	for _, lack := range status.Lacks {
		remarks += "\n" + warningLine(lack)
	}
	printTable(w, rows)
	if remarks != "" {
		fmt.Fprintln(w, remarks)
	}
}
