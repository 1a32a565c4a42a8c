package evaluators

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluate"
)

const healthTimeout = time.Second

// A Finder keeps a connection to each sidecar in a folder. It is not safe for concurrent use.
type Finder struct {
	Dir string

	sockets []*socket
	client  *Client
}

type health int

const (
	down health = iota
	unhealthy
	// busy: it was healthy before, and has not answered in time now.
	busy
	healthy
)

type socket struct {
	name string
	// bound tells a socket from an earlier one of its name.
	bound  time.Time
	conn   *grpc.ClientConn
	health health
}

// Find checks every socket, and returns the client if just the wanted number of sidecars is there. It
// returns the same client for as long as they are the same.
func (f *Finder) Find(ctx context.Context, wanted int) (*Client, error) {
	if err := f.scan(ctx); err != nil {
		return nil, fmt.Errorf("the sidecar evaluators cannot be found: %w", err)
	}
	var checks sync.WaitGroup
	for _, s := range f.sockets {
		checks.Go(func() { s.check(ctx) })
	}
	checks.Wait()

	members, sick := f.having(healthy), f.having(unhealthy)
	if len(members) < wanted {
		// A sidecar that serves one call at a time is silent while it works.
		members = f.having(healthy, busy)
	}
	// A new connection is tried at once, where gRPC would back off for minutes.
	f.keep(func(s *socket) bool { return s.health != down })
	switch {
	case len(members) < wanted && len(sick) > 0:
		return nil, fmt.Errorf("sidecar evaluator %s says that it is not healthy", sick[0].name)
	case len(members) < wanted:
		return nil, fmt.Errorf("%d of %d sidecar evaluators answer in %s", len(members), wanted, f.Dir)
	case len(members) > wanted:
		return nil, fmt.Errorf("%d sidecar evaluators answer in %s (%s), and the AAQ object lists %d", len(members), f.Dir, names(members), wanted)
	case f.client == nil || !slices.Equal(f.client.members, members):
		f.client = &Client{members}
	}
	return f.client, nil
}

// Close ends every connection. The Finder can be used again.
func (f *Finder) Close() { f.keep(func(*socket) bool { return false }) }

func (f *Finder) keep(wanted func(*socket) bool) {
	f.sockets = slices.DeleteFunc(f.sockets, func(s *socket) bool {
		if wanted(s) {
			return false
		}
		_ = s.conn.Close() // it fails only if closed twice
		return true
	})
}

func (f *Finder) having(states ...health) []*socket {
	return slices.DeleteFunc(slices.Clone(f.sockets), func(s *socket) bool { return !slices.Contains(states, s.health) })
}

func names(sockets []*socket) string {
	var list []string
	for _, s := range sockets {
		list = append(list, s.name)
	}
	return strings.Join(list, ", ")
}

// scan makes the sockets those in the folder on which something listens.
func (f *Finder) scan(ctx context.Context) error {
	entries, err := os.ReadDir(f.Dir)
	if err != nil {
		return err
	}
	var present []*socket
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || info.Mode().Type() != fs.ModeSocket {
			continue
		}
		i := slices.IndexFunc(f.sockets, func(s *socket) bool { return s.name == info.Name() && s.bound.Equal(info.ModTime()) })
		if i < 0 {
			conn, err := dial(ctx, filepath.Join(f.Dir, info.Name()))
			if err != nil {
				continue
			}
			i, f.sockets = len(f.sockets), append(f.sockets, &socket{name: info.Name(), bound: info.ModTime(), conn: conn})
		}
		present = append(present, f.sockets[i])
	}
	f.keep(func(s *socket) bool { return slices.Contains(present, s) })
	return nil
}

// dial makes the first connection itself. A killed sidecar leaves its socket behind, and gRPC would log
// every attempt on it.
func dial(ctx context.Context, path string) (*grpc.ClientConn, error) {
	dialer, unused := net.Dialer{Timeout: healthTimeout}, make(chan net.Conn, 1)
	first, err := dialer.DialContext(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	unused <- first
	// The target is a URL, so the path stays out of it. Its authority is the one that AAQ sends.
	return grpc.NewClient("passthrough:///localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			select {
			case conn := <-unused:
				return conn, nil
			default:
				return dialer.DialContext(ctx, "unix", path)
			}
		}))
}

func (s *socket) check(ctx context.Context) {
	deadline := time.Now().Add(healthTimeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	answer, err := evaluate.NewPodUsageClient(s.conn).HealthCheck(ctx, &evaluate.HealthCheckRequest{})
	switch {
	case answer.GetHealthy():
		s.health = healthy
	case err == nil:
		s.health = unhealthy
	case s.health >= busy && (status.Code(err) == codes.DeadlineExceeded || !time.Now().Before(deadline)):
		// The sidecar is told the deadline too. If it gives up first, the error is one of its own choice.
		s.health = busy
	default:
		s.health = down
	}
}
