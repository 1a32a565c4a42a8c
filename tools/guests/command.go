package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// isolated returns a command whose mounts and processes all end with it, even when it or this program is killed.
// Further flags of unshare may go before the program.
func isolated(ctx context.Context, arguments ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "setpriv", append([]string{"--pdeathsig=KILL", "unshare", "--pid", "--kill-child", "--mount-proc"}, arguments...)...)
}

// output returns the standard output. The error has the end of all that the command said.
func output(cmd *exec.Cmd) (string, error) {
	const shown = 4000
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, 5*time.Second
	if err := cmd.Run(); err != nil {
		said := stdout.String() + stderr.String()
		return stdout.String(), fmt.Errorf("%s: %w\n%s", cmd, err, strings.TrimSpace(said[max(0, len(said)-shown):]))
	}
	return stdout.String(), nil
}

// run stops at the first command that fails.
func run(commands ...*exec.Cmd) error {
	for _, cmd := range commands {
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return nil
}

func say(format string, arguments ...any) {
	fmt.Println(time.Now().Format(time.TimeOnly), fmt.Sprintf(format, arguments...))
}
