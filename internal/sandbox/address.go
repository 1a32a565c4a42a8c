package sandbox

import (
	"context"
	"net"
)

// ReserveAddress returns a loopback address on which a server can listen. Until the context ends, the
// system gives its port to no one who asks for any free port.
//
// A port that is only found free can be gone before a child process binds it. A listener would keep
// the child out too, so a connection holds the port, which stops no server that names it.
func ReserveAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	dialed, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = dialed.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = accepted.Close() })
	return listener.Addr().String(), nil
}
