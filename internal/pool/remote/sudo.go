package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// becomeRoot runs as the login user and hands the next frame to a loader that runs as root.
//
// With a password, a coprocess stands between the client and sudo. It gives the password only when
// sudo asks, and only once, and passes on the input only when the loader is running. So the script
// cannot read the password, and sudo cannot take the script for further tries.
const becomeRoot = `
if [ "$EUID" = 0 ]; then unset password; eval "$loader"; exit; fi
PATH=$PATH:` + searchPath + `
if [ -z "$password" ]; then exec sudo -n -H -- ` + bash + `"$loader"; fi
exec 3<&0
coproc gate {
	asked=
	while IFS= read -r -t 60 line; do
		case $line in
		*berth-asks*)
			if [ -n "$asked" ]; then echo 'incorrect password' >&2; exit; fi
			asked=yes
			printf '%s\n' "$password" ;;
		*berth-is-root)
			cat <&3 2>/dev/null &
			exec cat >&2 ;;
		*) printf '%s\n' "$line" >&2 ;;
		esac
	done
}
exec sudo -S -H -p $'berth-asks\n' -- ` + bash + `"echo berth-is-root >&2; $loader" <&"${gate[0]}" 2>&"${gate[1]}" 3<&-
`

// asRoot returns the input that makes a session run text as root.
func asRoot(text, password string) string {
	return frame("unset -v loader password; loader="+quote(loader)+"; password="+quote(password)+becomeRoot) + frame(text)
}

var errWrongPassword = errors.New("sudo rejects the password")

// withSudo calls try with the sudo password, and again if the password had to be asked for first.
func (h *Host) withSudo(ctx context.Context, try func(password string) error) error {
	h.mu.Lock()
	password, refusal := h.sudoPassword, h.sudoRefusal
	h.mu.Unlock()
	if refusal != nil {
		return refusal
	}
	// A password from a file tends to end with a line break.
	password = strings.TrimRight(password, "\r\n")
	if strings.ContainsAny(password, "\x00\r\n") {
		return fmt.Errorf("the sudo password for %s has a line break or a NUL byte in it: correct it", h)
	}
	err := try(password)
	if password == "" && said(err, "password is required", "authentication is required") {
		if password, err = h.client.sudo.find(ctx, h); err == nil {
			err = try(password)
		}
	}
	if err = h.explainStart(err); errors.Is(err, errWrongPassword) {
		// More tries could lock the account.
		h.mu.Lock()
		h.sudoRefusal = err
		h.mu.Unlock()
	}
	return err
}

// said reports whether err is a failure to start with one of the phrases in its output.
func said(err error, phrases ...string) bool {
	if failure, ok := errors.AsType[*startError](err); ok {
		for _, phrase := range phrases {
			if strings.Contains(failure.said, phrase) {
				return true
			}
		}
	}
	return false
}

func (h *Host) explainStart(err error) error {
	if _, ok := errors.AsType[*startError](err); !ok {
		return err
	}
	switch {
	case said(err, "incorrect password"):
		return fmt.Errorf("%w of %s: correct it, then rerun", errWrongPassword, h)
	case said(err, "sudo: not found"):
		return fmt.Errorf("%s has no sudo: install it, or log in as root", h)
	case said(err, "sudoers", "not allowed to", "may not run sudo"):
		return fmt.Errorf("%s may not use sudo: allow it in sudoers, or log in as root: %w", h, err)
	case said(err, "must have a tty"):
		return fmt.Errorf("sudo wants a terminal for %s: turn off requiretty for this user in sudoers", h)
	default:
		return fmt.Errorf("%s needs a login shell that can start bash, and root or sudo: %w", h, err)
	}
}

// typedPasswords asks for sudo passwords, and shares each among the hosts with the same login user.
type typedPasswords struct {
	prompter Prompter
	// turn is held from a question until a host has judged the answer, so a typo reaches only that host.
	// It guards the fields below.
	turn chan struct{}
	// failure ends the asking.
	failure error
	// latest is the last password that worked, by user.
	latest map[string]string
}

// maxSharedTries stays below the three failures after which pam_faillock locks an account.
const maxSharedTries = 2

func newTypedPasswords(prompter Prompter) *typedPasswords {
	return &typedPasswords{prompter: prompter, turn: make(chan struct{}, 1), latest: map[string]string{}}
}

// find returns a password that sudo on h has accepted.
func (t *typedPasswords) find(ctx context.Context, h *Host) (string, error) {
	if t.prompter == nil {
		return "", fmt.Errorf("sudo needs a password for %s: give it as the sudo-password of a credentialSecret, run on a terminal, or allow sudo without a password", h)
	}
	rejected := map[string]bool{}
	for {
		select {
		case t.turn <- struct{}{}:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
		password := t.latest[h.settings.user]
		if password == "" || rejected[password] || len(rejected) == maxSharedTries {
			defer func() { <-t.turn }()
			return t.ask(ctx, h)
		}
		<-t.turn
		if err := h.adoptPassword(ctx, password); !errors.Is(err, errWrongPassword) {
			return password, err
		}
		rejected[password] = true
	}
}

// ask is called with the turn held.
func (t *typedPasswords) ask(ctx context.Context, h *Host) (string, error) {
	h.mu.Lock()
	password := h.sudoPassword
	h.mu.Unlock()
	if password != "" { // Another script on this host was first.
		return password, nil
	}
	if t.failure != nil {
		return "", t.failure
	}
	password, err := t.prompter.Secret("Sudo password for " + h.String())
	if err == nil && password == "" {
		err = errors.New("none was given")
	}
	if err != nil {
		t.failure = fmt.Errorf("ask for the sudo password: %w", err)
		return "", t.failure
	}
	switch err = h.adoptPassword(ctx, password); {
	case err == nil:
		t.latest[h.settings.user] = password
	case errors.Is(err, errWrongPassword):
		t.failure = err
	}
	return password, err
}

// adoptPassword tries a password, and keeps it if sudo accepts it.
func (h *Host) adoptPassword(ctx context.Context, password string) error {
	text, err := scriptProgram(Command{})
	if err != nil {
		return err
	}
	err = h.retry(ctx, func() error {
		_, err := h.exchange(ctx, asRoot(text, password), nil)
		return err
	})
	if err != nil {
		return h.explainStart(err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sudoPassword = password
	return nil
}
