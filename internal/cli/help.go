package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// addGroup adds commands under a heading of the help.
func addGroup(parent *cobra.Command, title string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	parent.AddCommand(commands...)
}

// addKubectlFlags lists them apart in the help, where they would bury the command's own. Being persistent
// is only what tells them from those, since such a command has none below it.
func addKubectlFlags(cmd *cobra.Command, flags *genericclioptions.ConfigFlags) {
	flags.AddFlags(cmd.PersistentFlags())
	cmd.SetUsageTemplate(strings.Replace(cmd.UsageTemplate(), "{{.LocalFlags.FlagUsages",
		"{{.LocalNonPersistentFlags.FlagUsages}}\nFlags as in kubectl:\n{{.PersistentFlags.FlagUsages", 1))
}

// PointToHelp is a command's answer to a flag that it cannot parse.
func PointToHelp(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}

// noArgs is for a command with none below it, where cobra would call an argument an unknown command.
func noArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case cmd.Flag("all-namespaces") != nil:
		return fmt.Errorf("%s takes no argument; give a namespace with -n, as in: %[1]s -n %s", cmd.CommandPath(), args[0])
	}
	return fmt.Errorf("%s takes no argument, and was given %q", cmd.CommandPath(), args[0])
}
