package testhost

import (
	"os"

	"github.com/berth-dev/berth/internal/pool/testhost/standin"
)

// BreakDNS has the stand-in for DNS give the host's pods no answer, until mend is called.
func (h *Host) BreakDNS() (mend func()) {
	armed := h.state("faults", standin.DNSFault)
	h.network.write(armed, "", 0o644)
	return func() { h.network.must(os.Remove(armed)) }
}

// BlockPodsOf keeps the host and its pods from reaching the pods of another, until mend is called.
func (h *Host) BlockPodsOf(other *Host) (mend func()) {
	route := "unreachable " + h.network.podRange(other.number)
	h.Run("ip route add " + route)
	return func() { h.Run("ip route delete " + route) }
}
