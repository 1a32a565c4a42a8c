package remote

import (
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// forEachWayToRoot runs a test as root, through sudo, and through sudo with a password.
func forEachWayToRoot(t *testing.T, test func(*testing.T, *server, *Host)) {
	t.Parallel()
	s := startServer(t)
	for _, user := range []string{"root", "nopass", "ops"} {
		t.Run(user, func(t *testing.T) {
			target := s.target(t, user)
			if user == "ops" {
				target.SudoPassword = sudoPassword
			}
			test(t, s, newTestClient(t, Options{}).Host(target))
		})
	}
}

func TestScriptEnvironment(t *testing.T) {
	forEachWayToRoot(t, func(t *testing.T, _ *server, h *Host) {
		got := run(t, h, `echo "$EUID $(umask) $PWD"; printenv LC_ALL PATH; shopt -oq errexit nounset pipefail; cat; printf end; exit`)
		wantEqual(t, "output", got, "0 0022 /\nC\n"+searchPath+"\nend")
	})
}

func TestFailingScript(t *testing.T) {
	forEachWayToRoot(t, func(t *testing.T, _ *server, h *Host) {
		stdout, err := h.Run(t.Context(), Command{
			Script: "echo before; echo 'a password is required' >&2; (exit 3) | cat; echo after",
			Stdin:  input(strings.Repeat("unread", 1<<20)),
		})
		exit, ok := errors.AsType[*ExitError](err)
		if !ok {
			t.Fatalf("got %v, want an ExitError", err)
		}
		wantEqual(t, "error", *exit, ExitError{Status: 3, Stderr: "a password is required\n"})
		wantEqual(t, "output", string(stdout), "before\n")
	})
}

func TestVarsAndInputArriveUnchanged(t *testing.T) {
	var everyByte []byte
	for b := range 255 {
		everyByte = append(everyByte, byte(b+1))
	}
	value := "$(exit 1) `exit 1` '\\x41' " + string(everyByte) + "\n"
	stdin := strings.Repeat("\x00"+value+startMark+"\n"+endMark, 10000)
	forEachWayToRoot(t, func(t *testing.T, _ *server, h *Host) {
		stdout, err := h.Run(t.Context(), Command{
			Script: `if printenv value || printenv HOME; then exit 1; fi; printf %s "$value" "$HOME" "$OPTIND" "$empty"; cat`,
			Vars:   map[string]string{"value": value, "HOME": "home", "OPTIND": "1+1", "empty": ""},
			Stdin:  input(stdin),
		})
		check(t, err)
		if string(stdout) != value+"home1+1"+stdin {
			t.Errorf("the output differs: %d bytes, starting with %.400q", len(stdout), stdout)
		}
	})
}

func TestNoSecretIsOnACommandLine(t *testing.T) {
	forEachWayToRoot(t, func(t *testing.T, _ *server, h *Host) {
		stdout, err := h.Run(t.Context(), Command{
			Script: `cat /proc/{$$,$PPID}/cmdline /proc/$$/environ; env; echo "${password-}"`,
			Vars:   map[string]string{"token": "t0ken-value"},
		})
		check(t, err)
		wantEqual(t, "the loader is listed", strings.Contains(string(stdout), loader), true)
		wantEqual(t, "a variable is listed", strings.Contains(string(stdout), "t0ken-value"), false)
		wantEqual(t, "the password is listed", strings.Contains(string(stdout), sudoPassword), false)
	})
}

func TestLoginShells(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for _, shell := range loginShells {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				missing(t, shell)
			}
			target := s.target(t, shell)
			target.SudoPassword = sudoPassword
			check(t, runOnAll(t, newTestClient(t, Options{}).Host(target)))
		})
	}
	wantError(t, runOnAll(t, s.host(t, "nologin")), "needs a login shell that can start bash")
}

func TestBadCommands(t *testing.T) {
	t.Parallel()
	h := startServer(t).host(t, "root")
	broken := errors.New("the disk broke")
	for want, command := range map[string]Command{
		"not a name":                     {Vars: map[string]string{"a;b": ""}},
		"variable a holds a NUL":         {Vars: map[string]string{"a": "\x00"}},
		"script holds a NUL":             {Script: "\x00"},
		"open the input: the disk broke": {Stdin: func() (io.ReadCloser, error) { return nil, broken }},
		"read the input: the disk broke": {Script: "cat", Stdin: func() (io.ReadCloser, error) {
			return io.NopCloser(iotest.ErrReader(broken)), nil
		}},
	} {
		_, err := h.Run(t.Context(), command)
		wantError(t, err, want)
	}
}

// onArrival returns a command that calls a function each time its script has started, and then echoes "done".
func onArrival(t *testing.T, arrived func(try int)) Command {
	listener := listen(t)
	go func() {
		for try := 1; ; try++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			arrived(try)
			_ = conn.Close()
		}
	}()
	return Command{
		Script: `cat <"/dev/tcp/$address"; cat`,
		Vars:   map[string]string{"address": strings.Replace(listener.Addr().String(), ":", "/", 1)},
		Stdin:  input("done"),
	}
}

func TestDroppedScripts(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for name, c := range map[string]struct {
		drop        func(*link)
		drops       int
		once        bool
		connections int
		want        error
	}{
		"cut twice":        {drop: (*link).cut, drops: 2, connections: 3},
		"silent":           {drop: (*link).silence, drops: 1, connections: 2},
		"once":             {drop: (*link).cut, drops: 1, once: true, connections: 1, want: ErrDropped},
		"cut at every try": {drop: (*link).cut, drops: 100, connections: maxTries, want: ErrDropped},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLink(t, s, 0)
			client := newTestClient(t, Options{})
			client.timing = impatient
			h := client.Host(l.carrying(s.target(t, "root")))
			command := onArrival(t, func(try int) {
				if try <= c.drops {
					c.drop(l)
				}
			})
			command.Once = c.once
			stdout, err := h.Run(t.Context(), command)
			if !errors.Is(err, c.want) || (err == nil && string(stdout) != "done") {
				t.Fatalf("got %q and %v, want the error %v", stdout, err, c.want)
			}
			wantEqual(t, "connections", l.connections(), c.connections)
			check(t, runOnAll(t, h))
		})
	}
}

func TestCancelAndClose(t *testing.T) {
	t.Parallel()
	h := startServer(t).host(t, "root")
	ctx, cancel := context.WithCancel(t.Context())
	_, err := h.Run(ctx, onArrival(t, func(int) {
		cancel()
		<-t.Context().Done()
	}))
	wantEqual(t, "error", err, context.Canceled)
	check(t, runOnAll(t, h))

	_, err = h.Run(t.Context(), onArrival(t, func(int) { _ = h.client.Close() }))
	wantEqual(t, "error", err, errClosed)
}

func TestMaxSessions(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"1", "2", "10"} {
		s := startServer(t, "MaxSessions "+limit)
		h := s.host(t, "root")
		lock, err := h.Lock(t.Context(), s.path("lock"), "me")
		check(t, err)
		check(t, runOnAll(t, slices.Repeat([]*Host{h}, 15)...))
		for range 10 {
			check(t, runOnAll(t, h))
		}
		lock.Release()
	}
	wantError(t, runOnAll(t, startServer(t, "MaxSessions 0").host(t, "root")), "set MaxSessions")
}

func TestScriptsShareAConnection(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	l := newLink(t, s, 0)
	h := newTestClient(t, Options{}).Host(l.carrying(s.target(t, "root")))
	for range 10 {
		check(t, runOnAll(t, h, h, h))
	}
	wantEqual(t, "connections", l.connections(), 1)
}
