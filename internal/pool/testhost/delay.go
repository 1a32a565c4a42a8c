package testhost

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"
	"time"
)

// chunksInFlight is far more than SSH's window lets a sender have.
const chunksInFlight = 4096

// Delay returns the address of a proxy on loopback that leads to a TCP address. It holds all data for
// half a round trip each way, and a new connection for a whole one, without limiting throughput.
func Delay(tb testing.TB, address string, roundTrip time.Duration) (proxyAddress string) {
	tb.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	tb.Cleanup(func() {
		cancel()
		listener.Close()
		relays.Wait()
	})
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { relay(ctx, client.(*net.TCPConn), address, roundTrip) })
		}
	})
	return listener.Addr().String()
}

// Delay is the function of that name for the host's sshd. It also adds the proxy to known_hosts.
func (h *Host) Delay(roundTrip time.Duration) (proxyAddress string) {
	h.network.tb.Helper()
	proxyAddress = Delay(h.network.tb, net.JoinHostPort(h.Address, "22"), roundTrip)
	h.network.trust(h, proxyAddress)
	return proxyAddress
}

func relay(ctx context.Context, client *net.TCPConn, address string, roundTrip time.Duration) {
	defer client.Close()
	time.Sleep(roundTrip)
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})()
	var directions sync.WaitGroup
	directions.Go(func() { copyLate(server.(*net.TCPConn), client, roundTrip/2) })
	directions.Go(func() { copyLate(client, server.(*net.TCPConn), roundTrip/2) })
	directions.Wait()
}

// copyLate goes on reading while earlier data waits. The end of the data is as late as the rest.
func copyLate(to, from *net.TCPConn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	chunks := make(chan chunk, chunksInFlight)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 64<<10)
		for {
			size, err := from.Read(buffer)
			chunks <- chunk{bytes.Clone(buffer[:size]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if _, err := to.Write(c.data); err != nil {
			from.Close()
		}
	}
	_ = to.CloseWrite() // it may be closed already
}
