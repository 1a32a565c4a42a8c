package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func newEchoServer(t testing.TB) *httptest.Server {
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	t.Cleanup(web.Close)
	return web
}

// echo makes one HTTPS exchange on a new connection from the host.
func echo(t testing.TB, h *Host, web *httptest.Server, text string) {
	t.Helper()
	transport := web.Client().Transport.(*http.Transport).Clone()
	defer transport.CloseIdleConnections()
	transport.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return h.Dial(ctx, address) }
	response, err := (&http.Client{Transport: transport}).Post(web.URL, "text/plain", strings.NewReader(text))
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	wantEqual(t, "the echo is whole", string(body) == text, true)
}

func TestDial(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	l := newLink(t, s, 0)
	h := newTestClient(t, Options{}).Host(l.carrying(s.target(t, "guest")))
	dial := func(t *testing.T) (near, far net.Conn) {
		listener := listen(t)
		near, err := h.Dial(t.Context(), listener.Addr().String())
		check(t, err)
		far, err = listener.Accept()
		check(t, err)
		t.Cleanup(func() { _, _ = near.Close(), far.Close() })
		return near, far
	}
	closeAndRead := func(t *testing.T, closer, reader net.Conn) {
		_, err := io.WriteString(closer, "last words")
		check(t, errors.Join(err, closer.Close()))
		got, err := io.ReadAll(reader)
		check(t, err)
		wantEqual(t, "received", string(got), "last words")
	}

	t.Run("carries HTTPS", func(t *testing.T) {
		echo(t, h, newEchoServer(t), strings.Repeat("berth", 1<<20))
	})
	t.Run("the near side closes", func(t *testing.T) {
		near, far := dial(t)
		closeAndRead(t, near, far)
	})
	t.Run("the far side closes", func(t *testing.T) {
		near, far := dial(t)
		closeAndRead(t, far, near)
	})
	t.Run("has deadlines", func(t *testing.T) {
		near, _ := dial(t)
		check(t, near.SetReadDeadline(time.Now()))
		_, err := near.Read(make([]byte, 1))
		wantEqual(t, "a timeout", errors.Is(err, os.ErrDeadlineExceeded), true)
	})
	t.Run("refused", func(t *testing.T) {
		address := fmt.Sprintf("127.0.0.1:%d", closedPort(t))
		conn, err := h.Dial(t.Context(), address)
		check(t, err)
		defer conn.Close()
		_, err = conn.Read(make([]byte, 1))
		wantError(t, err, address+": connection refused")
		wantEqual(t, "ECONNREFUSED", errors.Is(err, syscall.ECONNREFUSED), true)
	})
	t.Run("bad address", func(t *testing.T) {
		_, err := h.Dial(t.Context(), "a/b:1")
		wantError(t, err, "not a host and a port")
	})
	t.Run("dropped", func(t *testing.T) {
		near, _ := dial(t)
		l.cut()
		_, err := near.Read(make([]byte, 1))
		wantEqual(t, "error", err, ErrDropped)
	})
}

// BenchmarkRoundTrips reports the time of each step over a slow link, in round trips.
func BenchmarkRoundTrips(b *testing.B) {
	const roundTrip = 400 * time.Millisecond
	s := startServer(b)
	l, web := newLink(b, s, roundTrip), newEchoServer(b)
	spent := map[string]time.Duration{}
	measure := func(step string, do func()) {
		start := time.Now()
		do()
		spent[step] += time.Since(start)
	}
	for b.Loop() {
		target := l.carrying(s.target(b, "ops"))
		target.SudoPassword = sudoPassword
		h := newTestClient(b, Options{}).Host(target)
		measure("connect", func() { check(b, connect(b, h)) })
		measure("script", func() { check(b, runOnAll(b, h)) })
		measure("https", func() { echo(b, h, web, "hello") })
	}
	for step, total := range spent {
		b.ReportMetric(float64(total)/float64(roundTrip)/float64(b.N), "trips/"+step)
	}
}
