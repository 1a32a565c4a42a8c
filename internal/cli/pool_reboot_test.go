package cli

import (
	"io"
	"strings"
	"testing"
)

// The pool file does not exist, so each mistake must be found before that is read.
func TestPoolRebootRefusesBadArguments(t *testing.T) {
	for want, arguments := range map[string][]string{
		"a machine's name is empty": {""},
		"name none":                 {"w1", " "},
		"--batch-size is":           {"--batch-size", "0"},
		"--drain-timeout is 0s":     {"--drain-timeout", "0"},
		"--reboot-timeout is -1m0s": {"--reboot-timeout", "-1m"},
	} {
		cmd := newPoolReboot("berth")
		cmd.SetArgs(append(arguments, "--yes", "-f", t.TempDir()+"/pool.yaml"))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		if err := cmd.Execute(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", arguments, err, want)
		}
	}
}
