package remote

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A link is a network between a client and a server, which can be slow, cut or silent.
type link struct {
	port int

	mu    sync.Mutex
	wires []*wire
}

type wire struct {
	client, server net.Conn
	silent         atomic.Bool
}

// newLink delays each direction by half of roundTrip.
func newLink(t testing.TB, s *server, roundTrip time.Duration) *link {
	listener := listen(t)
	l := &link{port: portOf(listener)}
	t.Cleanup(l.cut)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", s.address())
			if err != nil {
				_ = client.Close()
				continue
			}
			w := &wire{client: client, server: server}
			l.mu.Lock()
			l.wires = append(l.wires, w)
			l.mu.Unlock()
			go w.carry(client, server, roundTrip/2)
			go w.carry(server, client, roundTrip/2)
		}
	}()
	return l
}

func (w *wire) carry(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 256)
	go func() {
		defer close(packets)
		for {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			packets <- packet{data[:n], time.Now().Add(delay)}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if !w.silent.Load() {
			_, _ = to.Write(p.data)
		}
	}
	if !w.silent.Load() {
		_ = to.Close()
	}
}

func (l *link) carrying(target Target) Target {
	target.Port = l.port
	return target
}

// connections counts all that were ever made.
func (l *link) connections() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.wires)
}

// cut closes the present connections.
func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.wires {
		_, _ = w.client.Close(), w.server.Close()
	}
}

// silence makes the present connections lose everything, without telling either side.
func (l *link) silence() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.wires {
		w.silent.Store(true)
	}
}

// impatient notices a silent connection sooner than the default does.
var impatient = timing{heartbeat: 100 * time.Millisecond, silence: 2 * time.Second, lease: 3 * time.Second}
