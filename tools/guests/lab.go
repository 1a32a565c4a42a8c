package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/pool/expect"
)

// patience is generous, since an emulated CPU is many times slower than a real one.
const patience = 10 * time.Minute

// A lab is an operator's folder, with SSH to the guests. Its methods end the step when they fail.
type lab struct {
	ctx  context.Context
	work workFolder
	// release is that of the step that runs.
	release *release
}

// A failure is the panic that ends a step.
type failure struct{ error }

func must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func (l *lab) path(names ...string) string {
	return filepath.Join(append([]string{l.work.lab()}, names...)...)
}

func (l *lab) write(name, text string) {
	must(os.MkdirAll(filepath.Dir(l.path(name)), 0o700))
	must(os.WriteFile(l.path(name), []byte(text), 0o600))
}

func (l *lab) open() {
	l.connect()
	l.write(".ssh/config", fmt.Sprintf("User %s\nIdentityFile %q\nUserKnownHostsFile %q\nStrictHostKeyChecking accept-new\nConnectTimeout 60\n",
		login, l.work.path(systemFolder, "key"), l.path(".ssh", "known_hosts")))
}

func (l *lab) command(program, arguments string) *exec.Cmd {
	cmd := exec.CommandContext(l.ctx, program, strings.Fields(arguments)...)
	cmd.Dir, cmd.Env = l.path(), []string{"HOME=" + l.path(), "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + l.path("kubeconfig")}
	return cmd
}

// berth shows the output as it comes. That must match the patterns.
func (l *lab) berth(arguments string, patterns ...string) {
	say("$ berth %s", arguments)
	var said bytes.Buffer
	cmd := l.command(l.work.berth(), arguments)
	cmd.Stdout = io.MultiWriter(&said, os.Stdout)
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil {
		must(fmt.Errorf("berth %s: %w", arguments, err))
	}
	must(expect.Mismatch(said.String(), patterns...))
}

func (l *lab) kubectl(arguments string) *exec.Cmd {
	return l.command(l.work.kubernetes(l.release, "kubectl"), "--request-timeout=1m "+arguments)
}

// apply tries again, since a webhook on a busy guest may miss its time.
func (l *lab) apply(what, manifests string) {
	l.eventually("applied "+what, func() error {
		cmd := l.kubectl("apply -f -")
		cmd.Stdin = strings.NewReader(strings.ReplaceAll(manifests, "$IMAGE", workImage))
		return run(cmd)
	})
}

// sees waits until kubectl's output matches the patterns, and returns it.
func (l *lab) sees(what, arguments string, patterns ...string) string {
	return l.awaitOutput(what, func() *exec.Cmd { return l.kubectl(arguments) }, patterns)
}

// asks is sees for a berth command.
func (l *lab) asks(what, arguments string, patterns ...string) {
	fmt.Print(l.awaitOutput(what, func() *exec.Cmd { return l.command(l.work.berth(), arguments) }, patterns))
}

func (l *lab) awaitOutput(what string, command func() *exec.Cmd, patterns []string) (said string) {
	l.eventually(what, func() (err error) {
		if said, err = output(command()); err != nil {
			return err
		}
		return expect.Mismatch(said, patterns...)
	})
	return said
}

func (l *lab) eventually(what string, check func() error) {
	for began := time.Now(); ; {
		err := check()
		if err == nil {
			say("%s (%s)", what, time.Since(began).Round(time.Second))
			return
		} else if time.Since(began) > patience {
			must(fmt.Errorf("waited in vain until %s: %w", what, err))
		}
		select {
		case <-l.ctx.Done():
			must(l.ctx.Err())
		case <-time.After(3 * time.Second):
		}
	}
}
