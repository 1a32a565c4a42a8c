// Package cli is the berth command line, with one file for each command.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/berth-dev/berth/internal/version"
)

// The names under which kubectl looks for a plugin and for its completions.
const (
	pluginName     = "kubectl-berth"
	completionName = "kubectl_complete-berth"
)

// Main runs the command line of this process and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	name, args := "berth", os.Args[1:]
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case pluginName:
		name = "kubectl berth"
	case completionName:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	cmd := New(name, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	cmd.SetArgs(args)
	if err := cmd.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", printers.EscapeTerminal(err.Error()))
		return 1
	}
	return 0
}

// New returns the root command, which calls itself by the given name.
func New(name string, streams genericiooptions.IOStreams) *cobra.Command {
	root := &cobra.Command{
		Use:           "berth",
		Short:         "Berth makes work over quota wait, and then run",
		Example:       fmt.Sprintf("  %[1]s quota -A\n  %[1]s queue -n vision\n  %[1]s why -n vision train-7", name),
		Version:       version.String(),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: name},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(PointToHelp)
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print the version of this program")
	addGroup(root, "For everyone", newQuota(name), newQueue(name), newWhy(name), newDevices(name), newConvert(name))
	addGroup(root, "For administrators", newInstall(name), newCheck(name), newRelease(name), newUninstall(name), newPool(name))
	addGroup(root, "What Berth's own pods run", newController(name), newAgent(name))
	root.AddCommand(newVersion(name))
	return root
}
