//go:build unix

package cli

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// asBerth is the variable that makes the test's own program run as berth.
const asBerth = "BERTH_TEST_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asBerth) != "" {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

func TestOneInterruptStopsACommandThatWaitsForInput(t *testing.T) {
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{"convert -", "why -f -", "devices --local -f -", "pool check -f -", "pool apply -f -", "pool import -", "simulate -f - --jobs jobs.csv"} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var stderr strings.Builder
			berth := exec.CommandContext(ctx, program, strings.Fields(line)...)
			berth.Env, berth.Dir, berth.Stderr = append(os.Environ(), asBerth+"=1"), t.TempDir(), &stderr
			stdin, err := berth.StdinPipe()
			if err != nil {
				t.Fatal(err)
			}
			err = berth.Start()
			if err != nil {
				t.Fatal(err)
			}
			// This is more than a pipe holds, so the command is reading by the time that the write returns.
			_, err = io.WriteString(stdin, strings.Repeat("\n", 2<<20))
			if err != nil {
				t.Fatal(err)
			}
			_ = berth.Process.Signal(os.Interrupt) // the exit code shows whether it arrived
			_ = berth.Wait()
			if berth.ProcessState.ExitCode() != 1 || !strings.HasPrefix(stderr.String(), "error: interrupt") {
				t.Errorf("it ended with %s and %q", berth.ProcessState, stderr.String())
			}
		})
	}
}
