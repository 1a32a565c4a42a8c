package remote

import (
	"errors"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// spareSessions is how many shells wait for a script. Starting one takes two round trips, because
// sshd accepts no input before it has answered the exec request. A script then takes one.
const spareSessions = 2

// A connection is one login to a host.
type connection struct {
	client    *ssh.Client
	transport *watchedConn
	closed    atomic.Bool

	mu     sync.Mutex
	spares []*session
	// open counts the sessions that are open or asked for. limit is sshd's MaxSessions, as far as known.
	open, limit int
}

func newConnection(client *ssh.Client, transport *watchedConn, timing timing) *connection {
	c := &connection{client: client, transport: transport, limit: math.MaxInt}
	ended := make(chan struct{})
	go func() {
		_ = client.Wait()
		c.close()
		close(ended)
	}()
	go c.keepAlive(timing, ended)
	return c
}

// keepAlive takes anything received as a sign of life, since a reply may queue behind a large file.
func (c *connection) keepAlive(timing timing, ended <-chan struct{}) {
	ticker := time.NewTicker(timing.heartbeat)
	defer ticker.Stop()
	var silent time.Duration
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		if c.transport.heard.Swap(false) {
			silent = 0
		} else if silent += timing.heartbeat; silent >= timing.silence {
			c.close()
			return
		}
		go func() { _, _, _ = c.client.SendRequest("keepalive@openssh.com", true, nil) }()
	}
}

func (c *connection) close() {
	c.closed.Store(true)
	_ = c.transport.Close()
}

// take returns a session that may still be starting, or nil if sshd allows no more.
func (c *connection) take() *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fill()
	if len(c.spares) == 0 {
		return nil
	}
	s := c.spares[0]
	c.spares = c.spares[1:]
	c.fill()
	return s
}

// fill tops up the spares. The caller holds c.mu.
func (c *connection) fill() {
	for len(c.spares) < spareSessions && c.open < c.limit {
		s := newSession()
		c.open++
		c.spares = append(c.spares, s)
		go c.serve(s)
	}
}

// serve runs a session from its start to its end.
func (c *connection) serve(s *session) {
	channel, requests, err := c.client.OpenChannel("session", nil)
	_, refused := errors.AsType[*ssh.OpenChannelError](err)
	if err == nil {
		s.serve(channel, requests)
	} else if !refused {
		c.close()
	}

	c.mu.Lock()
	c.open--
	c.spares = slices.DeleteFunc(c.spares, func(spare *session) bool { return spare == s })
	if refused {
		c.limit = max(c.open, 1)
		s.refused, s.alone = true, c.open == 0
	}
	c.mu.Unlock()
	close(s.ended)
}

// A watchedConn notes that something has arrived.
type watchedConn struct {
	net.Conn
	heard atomic.Bool
}

func (w *watchedConn) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if n > 0 {
		w.heard.Store(true)
	}
	return n, err
}
