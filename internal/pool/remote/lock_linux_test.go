package remote

import (
	"errors"
	"testing"
)

func wantLocked(t *testing.T, h *Host, path, holder string) {
	t.Helper()
	_, err := h.Lock(t.Context(), path, "second")
	if locked, ok := errors.AsType[*LockedError](err); !ok || locked.Holder != holder {
		t.Fatalf("got %v, want a LockedError that names %q", err, holder)
	}
}

func TestLock(t *testing.T) {
	forEachWayToRoot(t, func(t *testing.T, s *server, h *Host) {
		path := s.path("locks/pool")
		lock, err := h.Lock(t.Context(), path, "ann's $(laptop)")
		check(t, err)
		wantLocked(t, h, path, "ann's $(laptop)")
		lock.Release()
		lock.Release()
		run(t, h, "flock -n "+path+" true")
		select {
		case <-lock.Lost():
			t.Error("a released lock counts as lost")
		default:
		}
	})
}

func TestLockEndsWithItsConnection(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	for name, end := range map[string]func(*Client, *link){
		"closed": func(c *Client, _ *link) { _ = c.Close() },
		"cut":    func(_ *Client, l *link) { l.cut() },
		"silent": func(_ *Client, l *link) { l.silence() },
	} {
		t.Run(name, func(t *testing.T) {
			l, client, path := newLink(t, s, 0), newTestClient(t, Options{}), s.path(name)
			client.timing = impatient
			target := l.carrying(s.target(t, "ops"))
			target.SudoPassword = sudoPassword
			lock, err := client.Host(target).Lock(t.Context(), path, "first")
			check(t, err)
			end(client, l)
			<-lock.Lost()
			lock.Release()
			run(t, s.host(t, "root"), "flock -w 30 "+path+" true")
		})
	}
}

func TestLockOutlivesItsLease(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	client := newTestClient(t, Options{})
	client.timing = impatient
	h := client.Host(s.target(t, "root"))
	lock, err := h.Lock(t.Context(), s.path("lock"), "first")
	check(t, err)
	defer lock.Release()
	// Each of these waits a second for the lock.
	for range int(impatient.lease.Seconds()) + 1 {
		wantLocked(t, h, s.path("lock"), "first")
	}
}
