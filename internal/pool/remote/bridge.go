package remote

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
)

// A bridge makes a net.Conn of two streams. It has deadlines, and Close does not wait for the other side.
type bridge struct {
	net.Conn
	address bridgeAddress
	failure atomic.Pointer[error]
}

// newBridge calls outcome when r ends, and reports its error in place of the end of the stream.
// It calls hangUp when the connection is over and what was written has been passed on.
func newBridge(address string, r io.Reader, w io.Writer, outcome func() error, hangUp func()) *bridge {
	near, far := net.Pipe()
	b := &bridge{Conn: near, address: bridgeAddress(address)}
	go func() {
		_, _ = io.Copy(w, far)
		// After a failed write, the reading side finds out why.
		_, _ = io.Copy(io.Discard, far)
		hangUp()
	}()
	go func() {
		_, _ = io.Copy(far, r)
		_, _ = io.Copy(io.Discard, r)
		if err := outcome(); err != nil {
			b.failure.Store(&err)
		}
		_ = far.Close()
	}()
	return b
}

func (b *bridge) Read(p []byte) (int, error) {
	n, err := b.Conn.Read(p)
	return n, b.explain(err)
}

func (b *bridge) Write(p []byte) (int, error) {
	n, err := b.Conn.Write(p)
	return n, b.explain(err)
}

func (b *bridge) explain(err error) error {
	if failure := b.failure.Load(); failure != nil && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe)) {
		return *failure
	}
	return err
}

func (b *bridge) RemoteAddr() net.Addr { return b.address }

type bridgeAddress string

func (bridgeAddress) Network() string  { return "tcp" }
func (a bridgeAddress) String() string { return string(a) }
