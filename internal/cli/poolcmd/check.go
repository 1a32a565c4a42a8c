package poolcmd

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/cli/display"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

func newCheck(self string) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find the mistakes in a pool file",
		Long: `Check reads a pool file and its Secrets as apply does, and lists every mistake with its line. That
includes settings that would fail on the hosts, such as a flag that its component does not have. If there is
no mistake, it shows the pool with its defaults. Warnings do not fail the check. It contacts no host.`,
		Example:           fmt.Sprintf("  %[1]s pool check\n  %[1]s pool check -f lab.yaml", self),
		Args:              noPoolArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			file, err := loadPool(cmd, self, path)
			if err != nil {
				return err
			}
			if err := validatePool(cmd, file); err != nil {
				return err
			}
			printPoolSummary(cmd.OutOrStdout(), file.Pool)
			return nil
		},
	}
	cmd.Flags().StringVarP(&path, "file", "f", poolfile.DefaultPath, `the pool file, or "-" for standard input`)
	return cmd
}

// validatePool prints a pool's warnings, and returns the settings that would fail on the hosts. It is for the commands
// that build or change a cluster from the file, and not for those that a cluster which already runs depends on.
func validatePool(cmd *cobra.Command, file *poolfile.File) error {
	for _, warning := range file.Warnings {
		display.Warn(cmd, []string{warning.String()})
	}
	return file.Validate("")
}

func printPoolSummary(w io.Writer, pool *berth.Pool) {
	spec := &pool.Spec
	port := strconv.Itoa(poolfile.APIPort(spec))
	api := "port " + port + " of the control-plane node"
	if vip := spec.VirtualIP; vip != nil {
		api = fmt.Sprintf("%s, a virtual IP with router id %d", net.JoinHostPort(vip.Address, port), vip.RouterID)
	} else if spec.LoadBalancer != "" {
		api = spec.LoadBalancer + ", your load balancer"
	}
	display.PrintTable(w, [][]string{
		{"Pool:", pool.Name},
		{"Kubernetes:", cmp.Or(spec.Versions.Kubernetes, "as installed, or else the default")},
		{"API:", api},
		{"Pods:", fmt.Sprintf("%s, plugin %s", spec.Network.Pods, spec.Network.Plugin)},
		{"Services:", fmt.Sprintf("%s, domain %s", spec.Network.Services, spec.Network.Domain)},
	})
	fmt.Fprintln(w)
	rows := [][]string{{"NAME", "ROLES", "SSH"}}
	for _, m := range spec.Machines {
		rows = append(rows, []string{m.Name, describeRoles(m.Roles), describePoolLogin(&m)})
	}
	display.PrintTable(w, rows)
}

func describeRoles(roles []berth.Role) string {
	var words []string
	for _, role := range roles {
		words = append(words, string(role))
	}
	return strings.Join(words, ",")
}

func describePoolLogin(m *berth.Machine) string {
	text := m.Host
	if m.Port != 0 {
		text = net.JoinHostPort(text, strconv.Itoa(int(m.Port)))
	}
	if m.User != "" {
		text = m.User + "@" + text
	}
	if len(m.JumpHosts) > 0 {
		text += " through " + strings.Join(m.JumpHosts, ", ")
	}
	if m.CredentialSecret != "" {
		text += " with the Secret " + m.CredentialSecret
	}
	return text
}
