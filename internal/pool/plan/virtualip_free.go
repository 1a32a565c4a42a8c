package plan

import (
	"encoding/binary"
	"math"
	"net/netip"
	"slices"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// VirtualIPCheck is the name of the check that nothing answers for the virtual IP. A router that
// answers ARP for every address makes it fail.
const VirtualIPCheck = "VirtualIPInUse"

// checkVirtualIP refuses an address that keepalived would take away from something else.
func (p *planner) checkVirtualIP() {
	virtual := poolfile.VirtualIP(p.Pool.Spec)
	if !virtual.IsValid() || p.seen.HasGivenOut(virtual.String()) {
		return
	}
	for _, m := range p.machines {
		if use := reservedUse(virtual, m.host); use != "" {
			p.refuse("", "the virtual IP %s is %s of %s; choose an address that nothing uses", virtual, use, m.Name)
			return
		}
	}
	// Where a cluster answers, the message about that says more.
	if owner := p.seen.VirtualIPOwner; owner != "" && !p.seen.EndpointAnswers {
		p.refuse("", "the virtual IP %s is in use by the device with the hardware address %s; choose an address that nothing uses (check %s)", virtual, owner, VirtualIPCheck)
	}
}

// reservedUse says what an address is to a host, if that rules it out for any machine.
func reservedUse(address netip.Addr, h *facts.Host) string {
	if slices.Contains(h.Gateways, address) {
		return "the gateway"
	}
	for _, own := range h.Addresses {
		switch subnet := own.Prefix.Masked(); {
		case subnet.Bits() >= address.BitLen()-1: // a link of one or two addresses has neither
		case address == subnet.Addr():
			return "the network address of the subnet " + subnet.String()
		case subnet.Addr().Is4() && address == broadcastAddress(subnet):
			return "the broadcast address of the subnet " + subnet.String()
		}
	}
	return ""
}

func broadcastAddress(subnet netip.Prefix) netip.Addr {
	bytes := subnet.Addr().As4()
	binary.BigEndian.PutUint32(bytes[:], binary.BigEndian.Uint32(bytes[:])|math.MaxUint32>>subnet.Bits())
	return netip.AddrFrom4(bytes)
}
