package facts

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func said(pairs ...string) string { return strings.Join(pairs, "\x00") + "\x00" }

// The end-to-end test runs the script. These are the answers that its hosts do not give.
func TestParse(t *testing.T) {
	got, err := parse(said(
		"time", "1000090", "arch", "aarch64", "system", "AlmaLinux 9.4", "like", "almalinux rhel centos fedora",
		"addresses", `2: bond0    inet 10.0.0.11/24 brd 10.0.0.255 scope global bond0\       valid_lft forever preferred_lft forever
2: bond0    inet6 fd00::aa/64 scope global temporary dynamic \       valid_lft 86000sec preferred_lft 14000sec
5: tun0    inet 10.8.0.2 peer 10.8.0.1/32 scope global tun0\       valid_lft forever preferred_lft forever
`,
		"routes4", "default proto static\n\tnexthop via 10.0.0.1 dev bond0 weight 1\n", "routes6", "default via fe80::1 dev bond0 proto ra metric 1024\n",
		"active", "inactive\nactivating\nfailed\nactive\n", "memory", "1740800",
		"firewalld", "trusted (active)\n  sources: 10.244.0.0/16\n", "ufw", "Status: inactive\n",
		"file", "/etc/gone", "file", "/etc/motd 640 0a1b  -",
		"sockets", "   0: 00000000:192B 00000000:0000 0A 00000000:00000000\n   1: 0100007F:094B 0100007F:8000 01 0A 0\n",
	), time.Unix(1000000, 0))
	want := &Host{
		Skew: 90 * time.Second, Arch: "arm64", System: "AlmaLinux 9.4", Family: RHEL, MemoryMiB: 1700, Listening: []int{6443},
		Addresses: []Address{{"bond0", netip.MustParsePrefix("10.0.0.11/24")}, {"tun0", netip.MustParsePrefix("10.8.0.2/32")}},
		Routed4:   []string{"bond0"}, Routed6: []string{"bond0"}, Active: []string{Kubelet, Firewalld},
		Gateways: []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("fe80::1")},
		Firewall: &Firewall{"firewalld", "trusted (active)\n  sources: 10.244.0.0/16"},
		Files:    map[string]File{"/etc/gone": {}, "/etc/motd": {0o640, "0a1b"}},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Prefix{}, netip.Addr{})); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

// Hosts keep this text, so every later release must read it.
func TestMembershipFormat1(t *testing.T) {
	got, err := parseMembership(`{"format": 1, "state": "joined", "pool": "lab", "machine": "m1", "master": true, "address": "10.0.0.11",
		"endpoint": "10.0.0.100:6443", "apiPort": 6443, "virtualIP": "10.0.0.100", "settings": {"network.pods": "\"10.244.0.0/16\""}}`)
	want := &Membership{Format: 1, State: Joined, Pool: "lab", Machine: "m1", Master: true, Address: "10.0.0.11",
		Endpoint: "10.0.0.100:6443", APIPort: 6443, VirtualIP: "10.0.0.100", Settings: map[string]string{"network.pods": `"10.244.0.0/16"`}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

// A host whose membership cannot be read must not pass for a new one.
func TestABadMembershipIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "is damaged",
		`{"format": 1, "state": "resting"}`: `the state "resting"`,
		`{"format": 3, "state": "resting"}`: "from a later release",
	} {
		if _, err := parse(said("membership", text), time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
