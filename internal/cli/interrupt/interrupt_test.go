//go:build unix

package interrupt

import (
	"bufio"
	"context"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"testing"
	"time"
)

// roleVariable makes the test's own program play one of the roles.
const roleVariable = "BERTH_TEST_ROLE"

var roles = map[string]func(){
	"computes": func() {
		begin(false)
		for power := big.NewInt(1); ; {
			power.Lsh(power, 1)
		}
	},
	"cleans up slowly": func() {
		<-begin(true).Done()
		time.Sleep(2 * grace)
		os.Exit(0)
	},
	"is stuck in cleaning up": func() {
		begin(true)
		time.Sleep(time.Hour)
	},
}

// begin starts a command as cli.Main does, and tells the test when it may be interrupted.
func begin(cleansUp bool) context.Context {
	ctx := Context(func(error) { os.Exit(1) })
	if cleansUp {
		MustCleanUp(ctx)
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
	stdout *bufio.Reader
}

func start(t *testing.T, role string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	p := &process{Cmd: exec.CommandContext(ctx, program)}
	p.Env = append(os.Environ(), roleVariable+"="+role)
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
			time.Sleep(grace / 4)
		}
	}()
	code := p.interrupt()
	if code != 1 {
		t.Errorf("it ended with %s", p.ProcessState)
	}
}
