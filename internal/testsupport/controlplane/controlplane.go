// Package controlplane gives tests the sandbox's servers as a program, so that no test binary has to link them. The
// program is linked once for all suites, and never has the race detector, under which the servers would take many
// minutes to build and be too slow to use.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/berth-dev/berth/internal/sandbox"
)

// Executable returns the path of berth-sandbox in Go's build cache, and first builds it if it is out of date.
func Executable() (string, error) { return build() }

var build = sync.OnceValues(func() (string, error) {
	goMod, err := goCommand("env", "GOMOD")
	if err != nil {
		return "", err
	}
	// The test cache does not see what another process reads. These are the servers' sources that a suite does not link.
	_, modErr := os.Stat(goMod)
	_, dirErr := os.ReadDir(filepath.Join(filepath.Dir(goMod), "internal", "sandbox", "component"))
	if err := errors.Join(modErr, dirErr); err != nil {
		return "", err
	}
	return goCommand("tool", "-n", "berth-sandbox")
})

func goCommand(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(output)), nil
}

// Options adds to a test's options what makes a sandbox run that program.
func Options(options sandbox.Options) (_ sandbox.Options, err error) {
	options.Executable, err = Executable()
	// A test's servers hold little, and by Go's own rule would spend much of their time collecting garbage.
	options.Env = append(options.Env, "GOGC=300")
	return options, err
}

// Kubectl returns a command that runs the program's kubectl.
func Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	executable, err := Executable()
	cmd := exec.CommandContext(ctx, executable, append([]string{"kubectl"}, args...)...)
	if err != nil {
		cmd.Err = err
	}
	return cmd
}
