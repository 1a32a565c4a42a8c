package sandbox

import (
	"net"
	"testing"
)

func TestReservedAddressWaitsForItsServer(t *testing.T) {
	listen := func(address string) string {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		return listener.Addr().String()
	}
	reserved := map[string]bool{}
	for range 100 {
		address, err := ReserveAddress(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		reserved[address] = true
	}
	// Were the ports merely free, dozens of these would get one.
	for range 5000 {
		if address := listen(loopback + ":0"); reserved[address] {
			t.Fatalf("%s was given away", address)
		}
	}
	for address := range reserved {
		listen(address)
	}
}
