package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A Command is a bash script. It runs as root in /, with set -euo pipefail, umask 022, LC_ALL=C
// and the usual system folders as its PATH.
type Command struct {
	// Script is constant text. Everything that varies belongs in Vars or Stdin.
	Script string
	// Vars become shell variables. They are not interpreted, exported or put on a command line.
	Vars map[string]string
	// Stdin opens what the script reads, once for each try. If the connection drops or reading
	// fails, the script sees an early end of its input.
	Stdin func() (io.ReadCloser, error)
	// Once keeps a script from being run again after a drop. Run then returns ErrDropped.
	Once bool
}

// An ExitError says that a script failed.
type ExitError struct {
	Status int
	// Stderr is the last 64 KiB of the script's standard error.
	Stderr string
}

func (e *ExitError) Error() string {
	if strings.TrimSpace(e.Stderr) == "" {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return fmt.Sprintf("exit status %d: %s", e.Status, lastLines(e.Stderr))
}

// Run runs a script and returns what it printed, also with an [ExitError].
// When ctx ends, Run stops waiting. The script loses its input and output, but is not killed.
func (h *Host) Run(ctx context.Context, command Command) (stdout []byte, err error) {
	text, err := scriptProgram(command)
	if err != nil {
		return nil, err
	}
	try := func() error {
		return h.withSudo(ctx, func(password string) (err error) {
			stdout, err = h.exchange(ctx, asRoot(text, password), command.Stdin)
			return err
		})
	}
	if command.Once {
		err = try()
	} else {
		err = h.retry(ctx, try)
	}
	return stdout, err
}

// scriptProgram puts the script in a subshell, so that the end mark follows it even if it calls exit or exec.
func scriptProgram(command Command) (string, error) {
	if strings.ContainsRune(command.Script, 0) {
		return "", errors.New("the script holds a NUL byte, which bash cannot run")
	}
	return program("(eval "+quote(command.Script)+"); printf "+endMark, command.Vars)
}

// exchange sends a request and its input to a new session, and waits for the end.
func (h *Host) exchange(ctx context.Context, request string, openInput func() (io.ReadCloser, error)) ([]byte, error) {
	s, err := h.session(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	input := io.NopCloser(strings.NewReader(""))
	if openInput != nil {
		if input, err = openInput(); err != nil {
			return nil, fmt.Errorf("open the input: %w", err)
		}
	}

	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	go func() {
		defer input.Close()
		// A script may end without reading its input, so a failed write means nothing.
		_, _ = io.Copy(s.channel, io.MultiReader(strings.NewReader(request), abortingReader{input, abort}))
		_ = s.channel.CloseWrite()
	}()
	var stdout []byte
	ended := make(chan error, 1)
	go func() {
		stdout, _ = io.ReadAll(s.stdout)
		ended <- s.outcome()
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return stdout, err
	}
	// sshd may send the exit status before the last of the output.
	end := bytes.LastIndex(stdout, []byte(endMark))
	if end < 0 {
		return nil, ErrDropped
	}
	return stdout[:end], nil
}

// An abortingReader ends an exchange whose input cannot be read.
type abortingReader struct {
	reader io.Reader
	abort  context.CancelCauseFunc
}

func (r abortingReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if err != nil && err != io.EOF {
		r.abort(fmt.Errorf("read the input: %w", err))
	}
	return n, err
}
