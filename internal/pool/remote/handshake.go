package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/crypto/ssh"
)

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

// authTimeout leaves time to touch a hardware key. It is sshd's default LoginGraceTime.
const authTimeout = 2 * time.Minute
