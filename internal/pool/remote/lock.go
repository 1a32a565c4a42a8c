package remote

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"
)

// lockScript holds the lock while renewals arrive. sshd alone could take hours to notice that the
// client is gone. The short wait lets a holder that has just died be cleared away.
const lockScript = `
mkdir -p -- "${path%/*}/"
exec 9>>"$path"
status=0
flock -w 1 -E 75 9 || status=$?
if [ "$status" = 75 ]; then echo taken; exec cat -- "$path"; fi
if [ "$status" != 0 ]; then exit "$status"; fi
printf '%s\n' "$holder" >"$path"
echo held
while read -r -t "$lease" _; do :; done
: >"$path"
`

// releaseTimeout bounds the wait for a host to confirm a release. The lease covers one that does not.
const releaseTimeout = 5 * time.Second

// A LockedError says that somebody else holds the lock.
type LockedError struct{ Holder string }

func (e *LockedError) Error() string {
	if e.Holder == "" {
		return "locked by another process"
	}
	return "locked by " + e.Holder
}

// A Lock is held until it is released, or its process or connection dies.
type Lock struct {
	session  *session
	lost     chan struct{}
	released chan struct{}
	release  sync.Once
}

// Lock takes flock(1) on a file, and writes holder into it for those who come second: they get
// a [LockedError]. The lock outlives ctx.
func (h *Host) Lock(ctx context.Context, path, holder string) (*Lock, error) {
	if err := checkPath(path); err != nil {
		return nil, err
	}
	timing := h.client.timing
	text, err := program(lockScript, map[string]string{
		"path": path, "holder": holder, "lease": strconv.FormatFloat(timing.lease.Seconds(), 'f', 3, 64),
	})
	if err != nil {
		return nil, err
	}
	lock := &Lock{lost: make(chan struct{}), released: make(chan struct{})}
	err = h.retry(ctx, func() error {
		return h.withSudo(ctx, func(password string) (err error) {
			lock.session, err = h.acquire(ctx, asRoot(text, password))
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	go lock.renew(timing.heartbeat)
	go lock.watch()
	return lock, nil
}

// acquire returns the session that holds the lock.
func (h *Host) acquire(ctx context.Context, request string) (*session, error) {
	s, err := h.session(ctx)
	if err != nil {
		return nil, err
	}
	answer := make(chan error, 1)
	go func() {
		_, _ = io.WriteString(s.channel, request)
		answer <- readLockAnswer(s)
	}()
	select {
	case err = <-answer:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func readLockAnswer(s *session) error {
	output := bufio.NewReader(s.stdout)
	answer, _ := output.ReadString('\n')
	if answer == "held\n" {
		return nil
	}
	holder, _ := io.ReadAll(output)
	if answer == "taken\n" {
		return &LockedError{Holder: strings.TrimSuffix(string(holder), "\n")}
	}
	if err := s.outcome(); err != nil {
		return err
	}
	return errors.New("the lock script ended without an answer")
}

func (l *Lock) renew(interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_, _ = io.WriteString(l.session.channel, "\n")
		case <-l.released:
			_ = l.session.channel.CloseWrite()
			return
		case <-l.session.ended:
			return
		}
	}
}

func (l *Lock) watch() {
	<-l.session.ended
	select {
	case <-l.released:
	default:
		close(l.lost)
	}
}

// Lost is closed when the lock ends without a Release. A lost lock is not taken again.
func (l *Lock) Lost() <-chan struct{} { return l.lost }

// Release frees the lock. It may be called more than once, and after the lock was lost.
func (l *Lock) Release() {
	l.release.Do(func() {
		close(l.released)
		select {
		case <-l.session.ended:
		case <-time.After(releaseTimeout):
			l.session.close()
		}
	})
}
