package poolfile

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const (
	vipField      = "spec.virtualIP.address"
	balancerField = "spec.loadBalancer"
	podsField     = "spec.network.pods"
	servicesField = "spec.network.services"
)

// checkEndpoint checks the form of the masters' shared address.
func (s *source) checkEndpoint(spec *berth.PoolSpec) {
	vip := spec.VirtualIP
	if _, _, ok := splitEndpoint(spec.LoadBalancer); spec.LoadBalancer != "" && !ok {
		s.report(balancerField, "must be host or host:port, with no scheme or path")
	}
	if vip == nil {
		if masters := countMasters(spec.Machines); masters > 1 && spec.LoadBalancer == "" && !s.isLost("spec.virtualIP") && !s.isLost(balancerField) {
			s.report(machinesField, "%d control-plane nodes need a shared address; set spec.virtualIP.address or spec.loadBalancer", masters)
		}
		return
	}
	if spec.LoadBalancer != "" {
		s.report(balancerField, "stands in for spec.virtualIP; keep only one of them")
	} else if vip.Address == "" {
		s.report(vipField, "is empty; fill in a free address in the control-plane nodes' subnet")
	}
	if vip.RouterID < 0 || vip.RouterID > 255 {
		s.report("spec.virtualIP.routerID", "must be from 1 to 255")
	}
}

// A network is the pods' or the services'. Its prefix is not valid if it has been reported.
type network struct {
	field string
	netip.Prefix
}

var backendKeyPattern = regexp.MustCompile(`^[A-Za-z]\w*$`)

func (s *source) checkNetwork(spec *berth.PoolSpec) {
	pods, services := s.parseNetwork(podsField, spec.Network.Pods), s.parseNetwork(servicesField, spec.Network.Services)
	if pods.IsValid() && services.IsValid() {
		field := servicesField
		if !s.has(field) {
			field = podsField
		}
		if pods.Addr().Is4() != services.Addr().Is4() {
			s.report(field, "the pods' network %s and the services' %s must both be IPv4 or both IPv6", pods.Prefix, services.Prefix)
		} else if pods.Overlaps(services.Prefix) {
			s.report(field, "the pods' network %s and the services' %s overlap", pods.Prefix, services.Prefix)
		}
	}
	if pods.IsValid() && spec.KubeControllerManager["allocate-node-cidrs"] != "false" {
		s.checkPodsSize(spec, pods.Prefix)
	}
	// These are kubeadm's bounds.
	if size := services.Addr().BitLen(); services.IsValid() && (size-services.Bits() < 4 || size-services.Bits() > 20) {
		s.report(servicesField, "must be from /%d to /%d", size-20, size-4)
	}
	s.checkAddresses(spec, pods, services)

	if len(validation.IsDNS1123Subdomain(spec.Network.Domain)) > 0 {
		s.report("spec.network.domain", "must be a DNS name, such as cluster.local")
	}
	if !slices.Contains(plugins, spec.Network.Plugin) {
		s.report("spec.network.plugin", "must be flannel, or none to install another yourself")
	}
	for key, value := range inOrder(spec.Network.Backend) {
		if field := entry("spec.network.backend", key); !backendKeyPattern.MatchString(key) {
			s.report(field, "the key must be a field of flannel's Backend, such as Type")
		} else {
			s.checkOneLine(field, value)
		}
	}
}

func (s *source) parseNetwork(field, text string) network {
	prefix, err := netip.ParsePrefix(text)
	switch {
	case err != nil || prefix.Addr().Is4In6() || s.isLost(field):
		s.report(field, "must be one network, such as 10.32.0.0/16")
	case prefix != prefix.Masked():
		s.report(field, "%s is an address inside a network; did you mean %s?", prefix, prefix.Masked())
	default:
		return network{field, prefix}
	}
	return network{}
}

// checkPodsSize follows the controller manager, which cuts the network into one piece for each node.
func (s *source) checkPodsSize(spec *berth.PoolSpec, pods netip.Prefix) {
	piece, family := 24, "-ipv4"
	if pods.Addr().Is6() {
		piece, family = 64, "-ipv6"
	}
	for _, flag := range []string{"node-cidr-mask-size", "node-cidr-mask-size" + family} {
		if text, given := spec.KubeControllerManager[flag]; given {
			var err error
			if piece, err = strconv.Atoi(text); err != nil || piece < 1 || piece > pods.Addr().BitLen()-2 {
				s.report(entry("spec.kubeControllerManager", flag), "must be a prefix length from 1 to %d", pods.Addr().BitLen()-2)
				return
			}
		}
	}
	const remedy = "or set node-cidr-mask-size in spec.kubeControllerManager"
	switch spare := piece - pods.Bits(); {
	case spare > 16:
		s.report(podsField, "%s is too large to cut into a /%d for each machine; use at most a /%d, %s", pods, piece, piece-16, remedy)
	case spare < 0 || len(spec.Machines) > 1<<spare:
		s.report(podsField, "%s is too small to give a /%d to each of the pool's machines; use a larger network, %s", pods, piece, remedy)
	}
}

// checkAddresses checks the addresses of the hosts' own network against each other and the cluster's networks.
func (s *source) checkAddresses(spec *berth.PoolSpec, pods, services network) {
	outside := func(field string, address netip.Addr) {
		for _, n := range []network{pods, services} {
			if n.Contains(address) {
				s.report(field, "%s is inside %s, which is %s; set that to a network that is not in use", address, n.field, n.Prefix)
			}
		}
	}
	// owners has the field that each address stands in.
	owners := map[netip.Addr]string{}
	claim := func(field, text string) {
		address, err := netip.ParseAddr(text)
		if err != nil || address.Zone() != "" || !address.IsGlobalUnicast() {
			s.report(field, "must be an IP address that other machines can reach, with no prefix length or port")
			return
		}
		if pods.IsValid() && pods.Addr().Is4() != address.Is4() {
			s.report(field, "%s and the pods' network %s must both be IPv4 or both IPv6", address, pods.Prefix)
		}
		if owner, taken := owners[address]; taken {
			s.report(field, "%s is already %s", address, owner)
		}
		owners[address] = field
		outside(field, address)
	}
	for i, m := range spec.Machines {
		if m.Address != "" {
			claim(item(machinesField, i)+".address", m.Address)
		}
	}
	// Hosts come second and claim nothing from machines: through other ports, one can lead to several.
	for i, m := range spec.Machines {
		if address, err := netip.ParseAddr(respellAddress(m.Host)); err == nil {
			field := item(machinesField, i)
			owners[address] = field + ".host"
			if m.Address == "" && !s.isLost(field+".address") {
				outside(field+".host", address)
			}
		}
	}
	if spec.VirtualIP != nil && spec.VirtualIP.Address != "" {
		claim(vipField, spec.VirtualIP.Address)
	}
	if balancer, err := netip.ParseAddrPort(spec.LoadBalancer); err == nil {
		outside(balancerField, balancer.Addr())
	}
}
