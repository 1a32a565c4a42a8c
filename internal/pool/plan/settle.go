package plan

import (
	"cmp"
	"net"
	"net/netip"
	"slices"
	"strconv"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// settle fills in what the file leaves to the hosts: addresses, interfaces and versions.
func (p *planner) settle() {
	spec := p.Pool.Spec
	for _, m := range p.absent {
		m.Address = cmp.Or(p.cluster.Records[m.Name].Spec.Address, m.Address)
	}
	for _, m := range p.machines {
		p.settleAddress(m)
	}
	leaving := only(p.departed, func(m *machine) bool { return p.Restoring == "" && p.isAlive(m) })
	for _, m := range only(slices.Concat(p.machines, p.absent, leaving), (*machine).Master) {
		p.Pool.Masters = append(p.Pool.Masters, m.Address)
	}
	slices.Sort(p.Pool.Masters)
	p.Pool.Masters = slices.Compact(p.Pool.Masters)

	p.Pool.APIPort = poolfile.APIPort(spec)
	p.Pool.Endpoint = SharedEndpoint(spec)
	if p.Pool.Endpoint == "" {
		master := p.listedMasters()[0]
		p.Pool.Endpoint = net.JoinHostPort(master.Address, strconv.Itoa(p.Pool.APIPort))
	}
	p.settleVersions()
	p.settleSecurity()
	p.settleNetworkPolicy()
}

// SharedEndpoint is the masters' virtual IP or balancer with its port. A single master may have none.
func SharedEndpoint(spec *berth.PoolSpec) string {
	if spec.VirtualIP != nil {
		return net.JoinHostPort(spec.VirtualIP.Address, strconv.Itoa(poolfile.APIPort(spec)))
	}
	return spec.LoadBalancer
}

func (p *planner) settleAddress(m *machine) {
	virtual := poolfile.VirtualIP(p.Pool.Spec)
	own := slices.DeleteFunc(slices.Clone(m.host.Addresses), func(a facts.Address) bool {
		return a.Prefix.Addr() == virtual || a.Prefix.Addr().Is6() != p.Pool.IPv6()
	})
	is := func(text string) func(facts.Address) bool {
		address, _ := netip.ParseAddr(text)
		return func(a facts.Address) bool { return a.Prefix.Addr() == address }
	}
	beside := func(a facts.Address) bool { return a.Prefix.Contains(virtual) }
	choices := []func(facts.Address) bool{
		func(a facts.Address) bool { return beside(a) && is(m.Host)(a) }, beside, is(m.Host),
		func(a facts.Address) bool { return slices.Contains(m.host.Routed(p.Pool.IPv6()), a.Interface) },
		func(facts.Address) bool { return len(own) == 1 },
	}
	wanted := m.Address
	if wanted == "" && m.host.In(facts.Joined) {
		wanted = m.host.Membership.Address
	}
	if wanted != "" {
		choices = []func(facts.Address) bool{is(wanted)}
	}
	for _, choice := range choices {
		if i := slices.IndexFunc(own, choice); i >= 0 {
			m.Address = own[i].Prefix.Addr().String()
			p.settleInterface(m, own[i], virtual)
			return
		}
	}
	family := "IPv4"
	if p.Pool.IPv6() {
		family = "IPv6"
	}
	switch {
	case m.Address != "":
		p.refuse(m.Name, "its address is given as %s, which is no %s address of the host", wanted, family)
	case wanted != "":
		p.refuse(m.Name, "it joined with the address %s, and no longer has it; give it back, or remove the machine and add it again", wanted)
	case len(own) == 0:
		p.refuse(m.Name, "it has no %s address, which is the family of the pool's networks", family)
	default:
		p.refuse(m.Name, "it has several %s addresses and no default route; set its address", family)
	}
	m.Address = wanted
}

func (p *planner) settleInterface(m *machine, own facts.Address, virtual netip.Addr) {
	if !p.Pool.RunsKeepalived(m.Node) {
		return
	}
	if m.VIPNetworkInterface != "" {
		if !slices.ContainsFunc(m.host.Addresses, func(a facts.Address) bool { return a.Interface == m.VIPNetworkInterface }) {
			p.refuse(m.Name, "it has no interface %s with an address; its own address is on %s", m.VIPNetworkInterface, own.Interface)
		}
		return
	}
	m.VIPNetworkInterface = own.Interface
	if !slices.ContainsFunc(m.host.Addresses, func(a facts.Address) bool { return a.Interface == own.Interface && a.Prefix.Contains(virtual) }) {
		p.refuse(m.Name, "the virtual IP %s is outside its subnet %s; choose one inside it, or set vipNetworkInterface", virtual, own.Prefix.Masked())
	}
}

// settleVersions prefers the file's version, then the one that runs, then the one on offer. Kubernetes
// is the same on all hosts, and what runs of it is what the furthest master has.
func (p *planner) settleVersions() {
	given := p.Pool.Spec.Versions
	running := berth.Versions{Flannel: p.cluster.Flannel.Version}
	_, running.Kubernetes = span(p.joinedMasters(), controlPlaneOf)
	for _, m := range slices.Concat(only(p.machines, (*machine).Master), p.machines) {
		if m.host.In(facts.Joined) {
			running = firstOf(running, installed(m.host))
		}
	}
	p.Pool.Versions = firstOf(given, running, p.offer.Versions)
	p.Pool.FlannelPlugin = p.offer.FlannelPlugin
	for _, m := range p.machines {
		switch {
		case m.host.In(facts.Joined):
			m.Versions = firstOf(given, berth.Versions{Kubernetes: p.Pool.Versions.Kubernetes}, installed(m.host), p.Pool.Versions)
		case p.offer.Bundled:
			m.Versions = firstOf(given, berth.Versions{Kubernetes: p.Pool.Versions.Kubernetes}, p.offer.Versions)
		default:
			m.Versions = p.Pool.Versions
		}
		m.Versions.Flannel = ""
	}
}

func installed(h *facts.Host) berth.Versions {
	has := h.Installed
	return berth.Versions{Kubernetes: has[supply.Kubernetes], Containerd: has[supply.Containerd], Runc: has[supply.Runc], CNI: has[supply.CNI]}
}

func firstOf(choices ...berth.Versions) (v berth.Versions) {
	for _, c := range choices {
		v = berth.Versions{Kubernetes: cmp.Or(v.Kubernetes, c.Kubernetes), Containerd: cmp.Or(v.Containerd, c.Containerd),
			Runc: cmp.Or(v.Runc, c.Runc), CNI: cmp.Or(v.CNI, c.CNI), Flannel: cmp.Or(v.Flannel, c.Flannel)}
	}
	return v
}
