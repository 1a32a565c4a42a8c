package poolfile

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/remote"
)

// A Starter is what a first pool file is made from.
type Starter struct {
	// Hosts are each [user@]host[:port], or that as an ssh:// URI. The first three are masters, or the first one if there are fewer.
	Hosts []string
	// At most one of these is set.
	VirtualIP, LoadBalancer string
}

// NeedsAddress reports whether the file will have a virtual IP for the user to fill in.
func (s Starter) NeedsAddress() bool {
	return s.masters() > 1 && s.VirtualIP == "" && s.LoadBalancer == ""
}

func (s Starter) masters() int {
	if len(s.Hosts) < 3 {
		return 1
	}
	return 3
}

// Marshal returns a pool file that is valid, but for the address that may be needed.
func (s Starter) Marshal() ([]byte, error) {
	spec, err := s.spec()
	if err != nil {
		return nil, err
	}
	data, err := Marshal(&berth.Pool{Spec: spec})
	if err != nil {
		return nil, err
	}
	if err := s.check(data); err != nil {
		return nil, err
	}
	return bytes.Replace(data, []byte(`address: ""`), []byte(`address: "" # Fill in a free address in the control-plane nodes' subnet.`), 1), nil
}

func (s Starter) spec() (berth.PoolSpec, error) {
	spec := berth.PoolSpec{LoadBalancer: s.LoadBalancer}
	if s.VirtualIP != "" || s.NeedsAddress() {
		spec.VirtualIP = &berth.VirtualIP{Address: s.VirtualIP}
	}
	var errs []error
	for i, text := range s.Hosts {
		user, host, port, err := remote.ParseAddress(text)
		if remote.HasPassword(text) {
			err = fmt.Errorf("host %d: a password is not supported in an address; write [user@]host[:port], "+
				"and put the password in a Secret that spec.ssh.credentialSecret names", i+1)
		}
		m := berth.Machine{Host: host, Roles: []berth.Role{berth.RoleNode}, Login: berth.Login{User: user, Port: int32(port)}}
		if i < s.masters() {
			m.Roles = roles
		}
		spec.Machines, errs = append(spec.Machines, m), append(errs, err)
	}
	spec.SSH.User = Hoist(spec.Machines, func(m *berth.Machine) *string { return &m.User })
	spec.SSH.Port = Hoist(spec.Machines, func(m *berth.Machine) *int32 { return &m.Port })
	spec.Network = freeNetworks(&spec)
	return spec, errors.Join(errs...)
}

// Hoist takes a value out of the machines and returns it, if they all have the same.
func Hoist[T comparable](machines []berth.Machine, field func(*berth.Machine) *T) (shared T) {
	if len(machines) == 0 || slices.ContainsFunc(machines, func(m berth.Machine) bool { return *field(&m) != *field(&machines[0]) }) {
		return shared
	}
	var zero T
	for i := range machines {
		shared, *field(&machines[i]) = *field(&machines[i]), zero
	}
	return shared
}

// freeNetworks returns nothing if the default networks suit the addresses at hand, and else two that do.
func freeNetworks(spec *berth.PoolSpec) berth.Network {
	var used []netip.Addr
	add := func(text string) (isIPv6 bool) {
		address, err := netip.ParseAddr(respellAddress(text))
		used = append(used, address)
		return err == nil && address.Is6() && address.IsGlobalUnicast()
	}
	ipv6 := true
	for _, m := range spec.Machines {
		ipv6 = add(m.Host) && ipv6
	}
	if vip := spec.VirtualIP; vip != nil && vip.Address != "" {
		ipv6 = add(vip.Address)
	}
	balancer, _, _ := splitEndpoint(spec.LoadBalancer)
	add(balancer)
	isFree := func(n berth.Network) bool {
		return !slices.ContainsFunc(used, netip.MustParsePrefix(n.Pods).Contains) && !slices.ContainsFunc(used, netip.MustParsePrefix(n.Services).Contains)
	}
	switch {
	case ipv6:
		return defaultIPv6
	case isFree(defaultIPv4):
		return berth.Network{}
	default:
		return berth.Network{Pods: "172.28.0.0/16", Services: "172.29.0.0/16"}
	}
}

// check words the file's problems in terms of the command line, since the file has not been written.
func (s Starter) check(data []byte) error {
	_, err := Parse(DefaultPath, data)
	problems, _ := errors.AsType[Problems](err)
	words := []string{vipField, "--virtual-ip", balancerField, "--load-balancer", "spec.ssh.user", "the user"}
	for i := range s.Hosts {
		host := fmt.Sprintf("host %d", i+1)
		words = append(words, item(machinesField, i)+".host", host, item(machinesField, i)+".", host+"'s ", item(machinesField, i), host)
	}
	replacer := strings.NewReplacer(words...)
	var errs []error
	for _, p := range problems {
		if p.Field != vipField || !s.NeedsAddress() {
			errs = append(errs, errors.New(replacer.Replace(p.describe())))
		}
	}
	return errors.Join(errs...)
}
