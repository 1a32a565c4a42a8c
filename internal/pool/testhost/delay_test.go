package testhost_test

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"testing"
	"time"

	"github.com/berth-dev/berth/internal/pool/testhost"
)

func TestDelayPassesEverythingInOrder(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	go func() {
		if peer, err := server.Accept(); err == nil {
			defer peer.Close()
			_, _ = io.Copy(peer, peer) // the client sees what is missing
		}
	}()

	client, err := net.Dial("tcp", testhost.Delay(t, server.Addr().String(), 50*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	sent := make([]byte, 8<<20)
	rand.Read(sent)
	go func() {
		_, _ = client.Write(sent)
		_ = client.(*net.TCPConn).CloseWrite()
	}()
	if echoed, err := io.ReadAll(client); err != nil || !bytes.Equal(echoed, sent) {
		t.Errorf("%d of %d bytes came back, or other ones: %v", len(echoed), len(sent), err)
	}
}
