package testhost

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/berth-dev/berth/internal/pool/testhost/standin"
)

// Network n is 172.(16+n).0.0/16. These are the last bytes of addresses in its first /24. The pods of
// the host at .0.x are in .x.0/24.
const (
	gatewayByte   = 1
	virtualIPByte = 2
	firstHostByte = 11
	lastHostByte  = 254
)

//go:embed scripts
var scripts embed.FS

// subnets has which are taken.
var subnets struct {
	sync.Mutex
	taken [16]bool
}

// A Network is a private bridge and the hosts on it. The test and the programs that it starts can
// reach them. All of it ends with the test.
type Network struct {
	tb     testing.TB
	number int
	folder string
	// authorizedKey is the public half of the key in Home.
	authorizedKey string

	mu    sync.Mutex
	hosts int
}

// NewNetwork returns a network without hosts, or skips the test if there can be none.
func NewNetwork(tb testing.TB) *Network {
	tb.Helper()
	require(tb, "test hosts", errUnavailable)
	n := &Network{tb: tb, folder: tb.TempDir()}
	n.takeSubnet()
	// Without an address of its own, a bridge changes it as hosts come and go.
	n.must(ip(fmt.Sprintf("link add %s address %s type bridge", n.bridge(), n.hardwareAddress(gatewayByte))))
	tb.Cleanup(func() { n.must(ip("link delete " + n.bridge())) })
	n.must(ip(fmt.Sprintf("address add %s/16 dev %s", n.address(gatewayByte), n.bridge()), "link set "+n.bridge()+" up"))
	// As on the hosts, ARP gives up after one second.
	n.must(ip("ntable change name arp_cache dev " + n.bridge() + " retrans 300"))

	entries, err := scripts.ReadDir("scripts")
	n.must(err)
	for _, entry := range entries {
		text, err := scripts.ReadFile("scripts/" + entry.Name())
		n.must(err)
		n.write(n.shared(entry.Name()), string(text), 0o755)
	}
	n.makeHome()
	return n
}

func (n *Network) takeSubnet() {
	subnets.Lock()
	defer subnets.Unlock()
	n.number = slices.Index(subnets.taken[:], false)
	if n.number < 0 {
		n.tb.Fatalf("there can be only %d networks at once", len(subnets.taken))
	}
	subnets.taken[n.number] = true
	n.tb.Cleanup(func() {
		subnets.Lock()
		defer subnets.Unlock()
		subnets.taken[n.number] = false
	})
}

// VirtualIP is an address on the hosts' subnet that none of them is given.
func (n *Network) VirtualIP() string { return n.address(virtualIPByte) }

// SetBerth has the pods of Berth's controller run the test binary, under the given name. Until then they stay pending.
func (n *Network) SetBerth(name string) {
	n.tb.Helper()
	n.write(n.shared("berth.part"), fmt.Sprintf("#!/bin/bash\nexec -a %s %s \"$@\"\n", quote(name), standin.Program), 0o755)
	n.must(os.Rename(n.shared("berth.part"), n.shared("berth")))
}

func (n *Network) bridge() string { return fmt.Sprint("bridge", n.number) }

func (n *Network) address(last int) string { return fmt.Sprintf("172.%d.0.%d", 16+n.number, last) }

func (n *Network) podRange(last int) string { return fmt.Sprintf("172.%d.%d.0/24", 16+n.number, last) }

func (n *Network) hardwareAddress(last int) string {
	return fmt.Sprintf("02:00:00:00:%02x:%02x", n.number, last)
}

// shared returns a path in the folder that every host can read as /testhost/shared.
func (n *Network) shared(name string) string { return filepath.Join(n.folder, "shared", name) }

func (n *Network) must(err error) {
	n.tb.Helper()
	if err != nil {
		n.tb.Fatal(err)
	}
}

func (n *Network) write(path, text string, mode os.FileMode) {
	n.tb.Helper()
	n.must(os.MkdirAll(filepath.Dir(path), 0o755))
	n.must(os.WriteFile(path, []byte(text), mode))
}
