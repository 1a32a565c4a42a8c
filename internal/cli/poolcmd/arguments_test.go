package poolcmd

import (
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// The pool file does not exist, so each mistake must be found before that is read.
func refusesArguments(t *testing.T, cmd *cobra.Command, want string, arguments ...string) {
	t.Helper()
	cmd.SetArgs(append(arguments, "--yes", "-f", t.TempDir()+"/pool.yaml"))
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s %q: got %v, want %q", cmd.Name(), arguments, err, want)
	}
}

func TestAnUnsetVariableIsNotAllMachines(t *testing.T) {
	for _, command := range []func(string) *cobra.Command{newReset, newReboot} {
		refusesArguments(t, command("berth"), "no machine is named")
		refusesArguments(t, command("berth"), "a machine's name is empty", "")
		refusesArguments(t, command("berth"), "a machine's name is empty", "w1", " ")
		refusesArguments(t, command("berth"), "it takes no names", "w1", "--all")
	}
}

func TestPoolRebootRefusesBadFlags(t *testing.T) {
	refusesArguments(t, newReboot("berth"), "--batch-size is", "--all", "--batch-size", "0")
	refusesArguments(t, newReboot("berth"), "--drain-timeout is 0s", "--all", "--drain-timeout", "0")
	refusesArguments(t, newReboot("berth"), "--reboot-timeout is -1m0s", "--all", "--reboot-timeout", "-1m")
}
