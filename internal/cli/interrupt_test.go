//go:build unix

package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/big"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// roleVariable makes the test's own program play one of the roles.
const roleVariable = "BERTH_TEST_ROLE"

var roles = map[string]func(){
	"berth": func() { os.Exit(Main()) },
	"computes": func() {
		begin(false)
		for power := big.NewInt(1); ; {
			power.Lsh(power, 1)
		}
	},
	"cleans up slowly": func() {
		<-begin(true).Done()
		time.Sleep(2 * interruptGrace)
		os.Exit(0)
	},
	"is stuck in cleaning up": func() {
		begin(true)
		time.Sleep(time.Hour)
	},
}

// begin starts a command as Main does, and tells the test when it may be interrupted.
func begin(cleansUp bool) context.Context {
	ctx := interruptible(func(error) { os.Exit(1) })
	if cleansUp {
		mustCleanUp(ctx)
	}
	fmt.Println("ready")
	return ctx
}

func TestMain(m *testing.M) {
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		role()
	}
	os.Exit(m.Run())
}

// A process is the test's own program in a role. It is killed if it runs for a minute.
type process struct {
	*exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
	stderr strings.Builder
}

func start(t *testing.T, role string, args ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{Cmd: exec.CommandContext(ctx, program, args...)}
	p.Env, p.Dir, p.Stderr = append(os.Environ(), roleVariable+"="+role), t.TempDir(), &p.stderr
	p.stdin, err = p.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	stdout, err := p.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	p.stdout = bufio.NewReader(stdout)
	err = p.Start()
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// interrupt sends one Ctrl-C, and returns the exit code.
func (p *process) interrupt() int {
	_ = p.Process.Signal(os.Interrupt) // the exit code shows whether it arrived
	_ = p.Wait()
	return p.ProcessState.ExitCode()
}

func TestOneInterruptStopsACommandThatWaitsForInput(t *testing.T) {
	for _, line := range []string{"convert -", "why -f -", "devices --local -f -", "pool check -f -", "pool apply -f -", "pool import -"} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			p := start(t, "berth", strings.Fields(line)...)
			// This is more than a pipe holds, so the command is reading by the time that the write returns.
			_, err := io.WriteString(p.stdin, strings.Repeat("\n", 2<<20))
			if err != nil {
				t.Fatal(err)
			}
			code := p.interrupt()
			if code != 1 || !strings.HasPrefix(p.stderr.String(), "error: interrupt") {
				t.Errorf("it ended with %s and %q", p.ProcessState, p.stderr.String())
			}
		})
	}
}

func TestOnlyCleaningUpOutlastsAnInterrupt(t *testing.T) {
	for role, want := range map[string]int{"computes": 1, "cleans up slowly": 0} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			p := start(t, role)
			_, _ = p.stdout.ReadString('\n')
			code := p.interrupt()
			if code != want {
				t.Errorf("it ended with %s, want the exit code %d", p.ProcessState, want)
			}
		})
	}
}

func TestAnotherInterruptStopsCleaningUp(t *testing.T) {
	p := start(t, "is stuck in cleaning up")
	_, _ = p.stdout.ReadString('\n')
	go func() {
		for p.Process.Signal(os.Interrupt) == nil {
			time.Sleep(interruptGrace / 4)
		}
	}()
	code := p.interrupt()
	if code != 1 {
		t.Errorf("it ended with %s", p.ProcessState)
	}
}
