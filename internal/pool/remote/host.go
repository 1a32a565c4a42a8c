package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// A Host is one machine. It is safe for concurrent use.
type Host struct {
	client   *Client
	target   Target
	settings settings
	// via is the jump host next to this one, if any.
	via *Host

	mu sync.Mutex
	// connections has more than one only if MaxSessions leaves no room on the first.
	connections []*connection
	pending     *pendingLogin
	// reached is set by the first login that succeeds.
	reached bool
	// refusal is kept, so that a bad key or a declined question is not repeated.
	refusal      error
	sudoPassword string
	sudoRefusal  error
}

// A pendingLogin is shared by all who need a connection while it runs.
type pendingLogin struct {
	done chan struct{}
	err  error
}

// String returns user@host:port, as resolved through the SSH configuration.
func (h *Host) String() string {
	if h.settings.address == "" {
		return h.target.Host
	}
	return h.settings.user + "@" + h.settings.address
}

// connection returns any live connection.
func (h *Host) connection(ctx context.Context) (*connection, error) {
	return h.find(ctx, func(*connection) bool { return true })
}

// find returns the first live connection that suits, and logs in until there is one.
func (h *Host) find(ctx context.Context, suits func(*connection) bool) (*connection, error) {
	for {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		conn, pending, err := h.findOrLogIn(suits)
		if pending == nil {
			return conn, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-pending.done:
			if pending.err != nil {
				return nil, pending.err
			}
		}
	}
}

func (h *Host) findOrLogIn(suits func(*connection) bool) (*connection, *pendingLogin, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := context.Cause(h.client.lifetime); err != nil {
		return nil, nil, err
	}
	h.connections = slices.DeleteFunc(h.connections, func(c *connection) bool { return c.closed.Load() })
	if i := slices.IndexFunc(h.connections, suits); i >= 0 {
		return h.connections[i], nil, nil
	}
	if h.refusal != nil {
		return nil, nil, h.refusal
	}
	if h.pending == nil {
		h.pending = &pendingLogin{done: make(chan struct{})}
		go h.logIn(h.pending, h.reached)
	}
	return nil, h.pending, nil
}

func (h *Host) logIn(pending *pendingLogin, again bool) {
	conn, err := (&login{host: h, again: again}).run(h.client.lifetime)
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, refused := errors.AsType[refusedError](err); refused {
		h.refusal = err
	}
	if err == nil {
		h.connections, h.reached = append(h.connections, conn), true
		if h.client.lifetime.Err() != nil {
			conn.close()
		}
	}
	h.pending, pending.err = nil, err
	close(pending.done)
}

func (h *Host) disconnect() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, conn := range h.connections {
		conn.close()
	}
}

// session returns a session that takes input. Nothing has been sent to it, so getting one is safe to retry.
func (h *Host) session(ctx context.Context) (*session, error) {
	for failures := 0; ; {
		var s *session
		if _, err := h.find(ctx, func(c *connection) bool { s = c.take(); return s != nil }); err != nil {
			return nil, err
		}
		started, err := s.waitReady(ctx)
		switch {
		case err != nil:
			s.close()
			return nil, err
		case started:
			return s, nil
		case s.refused && !s.alone:
			continue // The connection now knows its limit.
		}
		// sshd frees the room of a session a moment after its end, so even a lone one can be refused.
		failures++
		if failures == maxTries {
			if s.refused {
				return nil, fmt.Errorf("%s refuses every session: set MaxSessions to at least 1 in its sshd_config", h)
			}
			return nil, fmt.Errorf("%w each time after logging in to %s: see sshd's log there", ErrDropped, h)
		}
		if err := sleep(ctx, backoff(failures-1)/2); err != nil {
			return nil, err
		}
	}
}
