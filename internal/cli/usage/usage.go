// Package usage words the errors for flags and arguments that a command does not take.
package usage

import (
	"fmt"

	"github.com/spf13/cobra"
)

// PointToHelp is a command's answer to a flag that it cannot parse.
func PointToHelp(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// NoArgs refuses arguments to a command that has no subcommands. cobra.NoArgs would call them unknown commands.
func NoArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flag("all-namespaces") != nil:
		return fmt.Errorf("%s takes no argument; give a namespace with -n, as in: %[1]s -n %s", cmd.CommandPath(), args[0])
	}
	return fmt.Errorf("%s takes no argument, and was given %q", cmd.CommandPath(), args[0])
}
