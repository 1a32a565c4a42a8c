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
