package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// authTimeout leaves time to touch a hardware key. It is sshd's default LoginGraceTime.
const authTimeout = 2 * time.Minute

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

// A handshake is one try at logging in, and what it found out.
type handshake struct {
	host  *Host
	trust hostTrust

	hostKey    ssh.PublicKey
	hostKeyErr error
	// offered is the index of the last key offered, or -1.
	offered              int
	askedForKeys, signed bool
	signErr              error
}

// run fails unless sshd has shown its key by the deadline.
func (s *handshake) run(ctx context.Context, jump *connection, keys []identity, deadline time.Time) (*connection, error) {
	h := s.host
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(time.Until(deadline), func() {
		cancel(unreachableError{fmt.Errorf("no answer within %v", h.settings.connectTimeout)})
	})
	defer timer.Stop()
	defer time.AfterFunc(time.Until(deadline)+authTimeout, func() {
		cancel(unreachableError{errors.New("the login did not finish, perhaps because the agent waits for a confirmation")})
	}).Stop()

	raw, err := h.dialTransport(ctx, jump)
	if ctx.Err() != nil && err != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	transport := &watchedConn{Conn: raw}
	keepOpen := context.AfterFunc(ctx, func() { _ = transport.Close() })

	var signers []ssh.Signer
	for i, id := range keys {
		if id.public == nil {
			break
		}
		signers = append(signers, offer{s, i, id})
	}
	conn, channels, requests, err := ssh.NewClientConn(transport, h.settings.address, &ssh.ClientConfig{
		User:              h.settings.user,
		HostKeyAlgorithms: s.trust.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			timer.Stop()
			return s.checkHostKey(key)
		},
		Auth: []ssh.AuthMethod{ssh.PublicKeysCallback(func() ([]ssh.Signer, error) {
			s.askedForKeys = true
			return signers, nil
		})},
	})
	if !keepOpen() {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	if s.signed {
		h.client.keys.accepted(keys[s.offered].public)
	}
	return newConnection(ssh.NewClient(conn, channels, requests), transport, h.client.timing), nil
}

func (s *handshake) checkHostKey(key ssh.PublicKey) error {
	if s.hostKey != nil { // A long connection exchanges keys again.
		if !sameKey(s.hostKey, plainKey(key)) {
			return errors.New("the host key changed during the connection")
		}
		return nil
	}
	s.hostKey, s.hostKeyErr = plainKey(key), s.trust.check(key)
	if known := s.host.client.knownHosts; known.acceptNew && errors.Is(s.hostKeyErr, errUnknownHostKey) {
		s.hostKeyErr = known.admit(s.host.settings, s.hostKey)
	}
	return s.hostKeyErr
}

// An offer is a signer that tells its handshake how far the library has got through the keys.
type offer struct {
	handshake *handshake
	index     int
	identity  identity
}

func (o offer) PublicKey() ssh.PublicKey {
	o.handshake.offered = o.index
	return o.identity.public
}

func (o offer) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return o.SignWithAlgorithm(random, data, "")
}

func (o offer) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (signature *ssh.Signature, err error) {
	switch signer := o.identity.signer().(type) {
	case nil:
		err = errKeyLocked
	case ssh.AlgorithmSigner:
		signature, err = signer.SignWithAlgorithm(random, data, algorithm)
	default:
		signature, err = signer.Sign(random, data)
	}
	o.handshake.signed, o.handshake.signErr = err == nil, err
	return signature, err
}

// backoff doubles from 100 ms to 1.6 s. The jitter parts hosts that one sshd dropped together.
func backoff(failures int) time.Duration {
	limit := 100 * time.Millisecond << min(failures, 4)
	return limit/2 + rand.N(limit/2)
}

func sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
