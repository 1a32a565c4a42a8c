// Package cli builds the tree of berth's commands, and runs it. The commands are in a package for each part of Berth:
// quotacmd, devicecmd, installcmd and poolcmd. What they have in common is in the other packages below this one.
package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/berth-dev/berth/internal/cli/devicecmd"
	"github.com/berth-dev/berth/internal/cli/installcmd"
	"github.com/berth-dev/berth/internal/cli/interrupt"
	"github.com/berth-dev/berth/internal/cli/poolcmd"
	"github.com/berth-dev/berth/internal/cli/quotacmd"
	"github.com/berth-dev/berth/internal/cli/simulatecmd"
	"github.com/berth-dev/berth/internal/cli/usage"
	"github.com/berth-dev/berth/internal/controller"
	"github.com/berth-dev/berth/internal/packaging/version"
	"github.com/berth-dev/berth/internal/text/printable"
)

// The names under which kubectl looks for a plugin and for its completions.
const (
	pluginName     = "kubectl-berth"
	completionName = "kubectl_complete-berth"
)

// Main runs the command line of this process and returns its exit code.
func Main() int { return MainWith(controller.Timers{}) }

// MainWith is Main for tests that shorten some waits.
func MainWith(timers controller.Timers) int {
	stderr := printable.Writer{To: os.Stderr}
	escapeLogs(stderr)
	ctx := interrupt.Context(func(cause error) {
		fmt.Fprintln(stderr, "error:", cause)
		os.Exit(1)
	})

	name, args := "berth", os.Args[1:]
	switch strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe") {
	case pluginName:
		name = "kubectl berth"
	case completionName:
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	cmd := newRoot(name, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}, timers)
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(ctx)
	if err != nil {
		fmt.Fprintln(stderr, "error:", err)
		return 1
	}
	return 0
}

// escapeLogs sends what Kubernetes' libraries log, such as the API server's warnings, through an escaping writer.
func escapeLogs(to printable.Writer) {
	logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(to)))
	klog.SetLoggerWithOptions(logger, klog.WriteKlogBuffer(func(line []byte) { _, _ = to.Write(line) }))
}

// New returns the root command, which calls itself by the given name. Whatever a command writes to its streams is
// escaped, so that no text from a cluster, a host or a file can act on the terminal.
func New(name string, streams genericiooptions.IOStreams) *cobra.Command {
	return newRoot(name, streams, controller.Timers{})
}

func newRoot(name string, streams genericiooptions.IOStreams, timers controller.Timers) *cobra.Command {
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
	root.SetOut(printable.Writer{To: cmp.Or[io.Writer](streams.Out, os.Stdout)})
	root.SetErr(printable.Writer{To: cmp.Or[io.Writer](streams.ErrOut, os.Stderr)})
	root.SetFlagErrorFunc(usage.PointToHelp)
	root.SetVersionTemplate("{{.Version}}\n")
	root.Flags().Bool("version", false, "print the version of this program")
	addGroup(root, "For everyone", quotacmd.NewQuota(name), quotacmd.NewQueue(name), quotacmd.NewWhy(name), devicecmd.NewDevices(name),
		devicecmd.NewConvert(name))
	addGroup(root, "For administrators", installcmd.NewInstall(name), installcmd.NewCheck(name), installcmd.NewRelease(name),
		installcmd.NewUninstall(name, timers), simulatecmd.New(name), poolcmd.New(name))
	addGroup(root, "What Berth's own pods run", interrupt.ShutsDownInOrder(installcmd.NewController(name, timers)),
		interrupt.ShutsDownInOrder(devicecmd.NewAgent(name)))
	root.AddCommand(newVersion(name))
	return root
}

// addGroup adds commands under a heading of the help.
func addGroup(parent *cobra.Command, title string, commands ...*cobra.Command) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	parent.AddCommand(commands...)
}
