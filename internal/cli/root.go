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
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: name},
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.AddCommand(newQuota(name), newQueue(name), newWhy(name), newDevices(name), newConvert(name),
		newInstall(name), newCheck(name), newRelease(name), newUninstall(name), newPool(name), newController(), newAgent(), newVersion())
	return root
}
