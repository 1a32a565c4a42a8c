package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// A refusedError is a failure to log in that another try would only repeat.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

// An unreachableError is a failure to get as far as sshd.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// IsSilence reports whether an error says that a host is gone, and not that it is there and says no.
func IsSilence(err error) bool {
	_, unreachable := errors.AsType[unreachableError](err)
	return unreachable || errors.Is(err, ErrDropped)
}

var errKeyLocked = errors.New("the key is locked")

// A login makes one connection, in as many handshakes as that takes. It never asks a question during
// a handshake: with many hosts in line for the terminal, sshd would hang up before the answer.
type login struct {
	host *Host
	// again is set if the host was reached before, so that a refused connection may be an sshd restart.
	again bool
	// left are the keys that the host has not turned down.
	left   []identity
	tried  int
	notes  []string
	giveUp time.Time
}

func (l *login) run(ctx context.Context) (*connection, error) {
	h := l.host
	var err error
	if l.left, l.notes, err = h.client.keys.identities(ctx, h.target, h.settings); err != nil {
		return nil, refusedError{err}
	}
	for failures := 0; ; {
		trust, err := h.trust()
		if err != nil {
			return nil, refusedError{err}
		}
		var jump *connection
		if h.via != nil {
			if jump, err = h.via.connection(ctx); err != nil {
				return nil, fmt.Errorf("jump host: %w", err)
			}
		}
		if l.giveUp.IsZero() {
			l.giveUp = time.Now().Add(h.settings.connectTimeout)
		}
		shake := &handshake{host: h, trust: trust, offered: -1}
		conn, err := shake.run(ctx, jump, l.left, l.giveUp)
		if err == nil {
			return conn, nil
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		progressed, refusal := l.learn(shake, err)
		if refusal != nil {
			return nil, refusedError{refusal}
		}
		if progressed {
			l.giveUp = time.Time{}
			continue
		}
		_, unreachable := errors.AsType[unreachableError](err)
		pause := backoff(failures)
		failures++
		// The margin keeps the last try from ending as a timeout that hides the real cause.
		if (unreachable && !l.again) || time.Until(l.giveUp) < pause+h.settings.connectTimeout/10 {
			return nil, l.explain(err)
		}
		if err := sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// learn acts on a failed handshake. It reports whether the next one will differ, or why none can succeed.
func (l *login) learn(shake *handshake, err error) (progressed bool, refusal error) {
	h := l.host
	if errors.Is(shake.hostKeyErr, errUnknownHostKey) {
		return true, h.client.knownHosts.admit(h.settings, shake.hostKey)
	}
	if shake.hostKeyErr != nil {
		return false, shake.hostKeyErr
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return false, fmt.Errorf("%s: %w: update its sshd, or allow a current algorithm there", h.settings.address, mismatch)
	}

	// The library has no types for these two.
	text := strings.ToLower(err.Error())
	exhausted := strings.Contains(text, "unable to authenticate")
	cutShort := strings.Contains(text, "too many authentication failures") && shake.offered >= 0
	switch {
	case errors.Is(shake.signErr, errKeyLocked):
		l.skip(shake.offered)
		l.unlockNext()
	case shake.signErr != nil:
		l.notes = append(l.notes, fmt.Sprintf("%s cannot sign: %v", fingerprint(l.left[shake.offered].public), shake.signErr))
		l.skip(shake.offered + 1)
	case cutShort:
		l.skip(shake.offered + 1)
	case exhausted && shake.signed:
		return false, fmt.Errorf("%s knows the key but does not let it in: allow this user to log in with a key alone", h)
	case exhausted && shake.askedForKeys:
		l.skip(shake.offered + 1)
		if len(l.left) > 0 && l.left[0].public == nil {
			l.unlockNext()
		} else {
			l.left = nil
		}
	case exhausted:
		return false, fmt.Errorf("%s does not take keys: set PubkeyAuthentication yes in its sshd_config", h)
	default:
		return false, nil
	}
	if len(l.left) == 0 {
		return false, l.noKey()
	}
	return true, nil
}

func (l *login) skip(n int) {
	l.left, l.tried = l.left[n:], l.tried+n
}

// unlockNext unlocks the first key that is left, or drops it.
func (l *login) unlockNext() {
	next := &l.left[0]
	if err := next.key.unlock(l.host.client.keys.prompter); err != nil {
		l.notes = append(l.notes, err.Error())
		l.skip(1)
	} else if next.public == nil {
		next.public = next.key.unlocked().PublicKey()
	}
}

func (l *login) noKey() error {
	problem := fmt.Sprintf("no key logs in to %s (%d tried): check the user, and that its authorized_keys has your key", l.host, l.tried)
	if l.tried == 0 {
		problem = fmt.Sprintf("there is no key to log in to %s with: name an identity file, or add a key to the agent", l.host)
	}
	return errors.New(strings.Join(append([]string{problem}, l.notes...), "; "))
}

func (l *login) explain(err error) error {
	address := l.host.settings.address
	if cause, ok := errors.AsType[unreachableError](err); ok {
		return fmt.Errorf("cannot reach %s: %w: check the address, and that sshd is running", address, cause)
	}
	return fmt.Errorf("%s keeps closing the connection before the login (%w): see sshd's log there, and its MaxStartups", address, err)
}
