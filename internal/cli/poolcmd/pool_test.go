package poolcmd_test

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-dev/berth/internal/cli/poolcmd"
)

// execute runs a command of berth pool. It leaves out berth's other commands, so that these tests do not depend on them.
func execute(stdin string, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	root := &cobra.Command{Use: "berth", SilenceUsage: true, SilenceErrors: true}
	root.AddCommand(poolcmd.New("berth"))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetArgs(append([]string{"pool"}, args...))
	err = root.Execute()
	return out.String(), errOut.String(), err
}

// runOffline runs a command that contacts no host, and adds its error to stderr.
func runOffline(stdin, line string) (stdout, stderr string) {
	stdout, stderr, err := execute(stdin, strings.Fields(line)...)
	if err != nil {
		stderr += "error: " + err.Error()
	}
	return stdout, stderr
}
