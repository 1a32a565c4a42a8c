package evaluators_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/price/sidecar/evaluators"
)

// The sidecars here share no code with the client: they read and write the bytes of the protocol.
type rawCodec struct{}

func (rawCodec) Name() string                  { return "proto" }
func (rawCodec) Marshal(v any) ([]byte, error) { return []byte(v.(string)), nil }
func (rawCodec) Unmarshal(data []byte, v any) error {
	*v.(*string) = string(data)
	return nil
}

const (
	healthMethod = "/evaluate.PodUsage/HealthCheck"
	healthy      = "\x08\x01"
	match        = "\x10\x01"
	noError      = "\x1a\x00"
)

func nested(number protowire.Number, content string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

func list(json string) string { return nested(1, nested(1, json)) }

type server struct {
	*grpc.Server
	connections atomic.Int32
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int32
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.accepted.Add(1)
	return conn, err
}

func serve(t *testing.T, path string, answer func(ctx context.Context, method, request string) string) *server {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", path)
	if err != nil {
		t.Fatal(err)
	}
	// A process that is killed leaves its socket behind.
	listener.(*net.UnixListener).SetUnlinkOnClose(false)
	s := &server{Server: grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		var request string
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		method, _ := grpc.MethodFromServerStream(stream)
		return stream.SendMsg(answer(stream.Context(), method, request))
	}))}
	go func() { _ = s.Serve(countingListener{listener, &s.connections}) }()
	t.Cleanup(s.Stop)
	return s
}

func always(answer string) func(context.Context, string, string) string {
	return func(_ context.Context, method, _ string) string {
		if method == healthMethod {
			return healthy
		}
		return answer
	}
}

func newFinder(t *testing.T) *evaluators.Finder {
	// The path of a socket must be short, and t.TempDir has the test's name in it.
	dir, err := os.MkdirTemp("", "sockets") //nolint:usetesting // see above
	if err != nil {
		t.Fatal(err)
	}
	finder := &evaluators.Finder{Dir: dir}
	t.Cleanup(func() {
		finder.Close()
		os.RemoveAll(dir)
	})
	return finder
}

func find(t *testing.T, finder *evaluators.Finder, wanted int) *evaluators.Client {
	t.Helper()
	panel, err := finder.Find(t.Context(), wanted)
	if err != nil {
		t.Fatal(err)
	}
	return panel
}

func ask(t *testing.T, panel *evaluators.Client) string {
	quote, err := panel.Quote(t.Context(), []byte("{A}"), [][]byte{[]byte("{A}"), []byte("{B}")})
	if err != nil {
		return err.Error()
	}
	price, err := charge.List(quote.Price).MarshalJSON()
	return fmt.Sprintf("%t %s %v", quote.Matched, price, err)
}

func TestBytesOnTheWire(t *testing.T) {
	finder, calls := newFinder(t), make(chan string, 3)
	s := serve(t, filepath.Join(finder.Dir, "any name %zz?"), func(ctx context.Context, method, request string) string {
		calls <- fmt.Sprintf("%s%s %x", metadata.ValueFromIncomingContext(ctx, ":authority")[0], method, request)
		return always("\x0a\x0d\x0a\x0b"+`{"cpu":"2"}`+"\x10\x01\x1a\x00")(ctx, method, request)
	})
	if got := ask(t, find(t, finder, 1)); got != `true {"cpu":"2"} <nil>` {
		t.Errorf("the quote is %s", got)
	}
	find(t, finder, 1)
	for _, want := range []string{
		"localhost/evaluate.PodUsage/HealthCheck ",
		"localhost/evaluate.PodUsage/PodUsageFunc 0a050a037b417d" + "12050a037b417d" + "12050a037b427d",
	} {
		if got := <-calls; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if n := s.connections.Load(); n != 1 {
		t.Errorf("three calls took %d connections", n)
	}
}

func TestAnswers(t *testing.T) {
	for answer, want := range map[string]string{
		list(`{"cpu":1.5,"example.com/seats":"0"}`) + match + noError: `true {"cpu":"2500m"}`,
		list(`{"cpu":"9"}`) + noError:                                 `true {"cpu":"1"}`,
		list(`null`) + match + noError:                                `true {"cpu":"1"}`,
		list(`{"cpu":"1e30"}`) + match + noError:                      `true {"cpu":"9223372036854775809"}`,

		"":                               "b.sock left the field error out",
		list(`{}`) + match:               "left the field error out",
		match + noError:                  "left the field resourceList out",
		nested(1, "") + match + noError:  "bad resourceList: unexpected end of JSON",
		list(`{"cpu":`) + noError:        "bad resourceList: unexpected end of JSON",
		list(`["cpu"]`) + noError:        "must be an object of names and amounts",
		list(`{"cpu":"-1"}`) + noError:   `cpu is "-1": must not be negative`,
		list(`{"cpu":"lots"}`) + noError: "must be a quantity",
		list(`{"cpu":null}`) + noError:   "must be a quantity",
		list(`{"a\nb":"1"}`) + noError:   `"a\nb" is not a resource name`,
		"\xff\xff\xff":                   "gave no answer (Internal)",

		list(`{"cpu":"1e-999999999"}`) + noError:             "at most two digits",
		list(strings.Repeat("[", 20_000)) + noError:          "exceeded max depth",
		list(strings.Repeat(" ", 64<<10)+"{}") + noError:     "gave no answer (ResourceExhausted)",
		list(`{}`) + nested(3, "\x08\x01"+nested(2, "oops")): `b.sock reports: "oops"`,
	} {
		finder := newFinder(t)
		serve(t, filepath.Join(finder.Dir, "a.sock"), always(list(`{"cpu":"1"}`)+match+noError))
		serve(t, filepath.Join(finder.Dir, "b.sock"), always(answer))
		if got := ask(t, find(t, finder, 2)); !strings.Contains(got, want) {
			t.Errorf("the answer %.80q gives %.200q, want %q", answer, got, want)
		}
	}
}

func TestSocketsComeAndGo(t *testing.T) {
	finder := newFinder(t)
	path := func(name string) string { return filepath.Join(finder.Dir, name) }
	misses := func(want string) {
		t.Helper()
		if _, err := finder.Find(t.Context(), 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	if err := os.WriteFile(path("notes.sock"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	misses("0 of 1 sidecar evaluators answer")

	var state atomic.Value
	state.Store("")
	first := serve(t, path("first"), func(ctx context.Context, _, _ string) string {
		if state.Load() == "busy" {
			<-ctx.Done()
		}
		return state.Load().(string)
	})
	misses("first says that it is not healthy")
	state.Store(healthy)
	panel := find(t, finder, 1)
	state.Store("busy")
	if find(t, finder, 1) != panel {
		t.Error("a sidecar that is only busy was replaced")
	}
	state.Store(healthy)

	second := serve(t, path("second"), always(list("{}")+noError))
	misses("(first, second), and the AAQ object lists 1")
	first.Stop()
	if got := ask(t, panel); !strings.Contains(got, "first gave no answer (Unavailable)") {
		t.Errorf("the dead sidecar gives %s", got)
	}
	panel = find(t, finder, 1)
	if got := ask(t, panel); got != "false {} <nil>" {
		t.Errorf("its successor gives %s", got)
	}

	second.Stop()
	misses("0 of 1")
	if err := os.Remove(path("second")); err != nil {
		t.Fatal(err)
	}
	serve(t, path("second"), always(list("{}")+match+noError))
	if again := find(t, finder, 1); again == panel || ask(t, again) != "true {} <nil>" {
		t.Error("a restart under the same name was missed")
	}

	finder.Dir = path("missing")
	misses("cannot be found")
}
