// Package testhost makes Linux hosts out of namespaces, for the pool's tests.
package testhost

import (
	"os"
	"testing"
	"time"
)

// Main runs a package's tests inside namespaces of their own.
func Main(m *testing.M) { os.Exit(m.Run()) }

// A Network is a private bridge and the hosts on it.
type Network struct{}

// NewNetwork returns one without hosts.
func NewNetwork(tb testing.TB) *Network { tb.Skip("not written yet"); return nil }

func (*Network) VirtualIP() string                 { return "" }
func (*Network) Home() string                      { return "" }
func (*Network) AddHost(string, ...Option) *Host   { return nil }
func (*Network) BundleFolder(...string) string     { return "" }
func (*Network) KubernetesVersion() string         { return "" }
func (*Network) APIServerFlags() map[string]string { return nil }
func (*Network) SetBerth(string)                   {}

// An Option changes a host.
type Option func(*Host)

func SudoUser(name, password string) Option { return nil }
func Strict() Option                        { return nil }
func RHEL() Option                          { return nil }
func WithKeepalived() Option                { return nil }

// A Host is a machine that has only SSH.
type Host struct{ Name, Address string }

func (*Host) Run(string) string    { return "" }
func (*Host) Calls() []string      { return nil }
func (*Host) HostKey() string      { return "" }
func (*Host) Cut()                 {}
func (*Host) Mend()                {}
func (*Host) Stop()                {}
func (*Host) Wipe()                {}
func (*Host) HoldsVirtualIP() bool { return false }
func (*Host) Fault(string, func()) {}

// Delay returns the address of a proxy.
func Delay(testing.TB, string, time.Duration) string { return "" }
