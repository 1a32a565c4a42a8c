package pool

import (
	"context"
	"fmt"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/render"
)

// ownerScript prints the hardware address of whatever has $address. A datagram to the discard port makes
// the kernel ask by ARP or neighbor discovery, which a device answers whatever its firewall drops. For an
// address outside the host's subnets, "use" makes it ask on the given interface. The kernel gives up after 3 seconds.
const ownerScript = `ip neighbor flush to "$address"
if [ -n "$interface" ]; then ip neighbor replace "$address" dev "$interface" use 2>/dev/null || true; fi
{ echo >"/dev/udp/$address/9"; } 2>/dev/null || true
for try in {1..20}; do
  entry=$(ip neighbor show to "$address")
  if [[ $entry =~ lladdr\ ([^ ]+) ]]; then echo "${BASH_REMATCH[1]}"; break; fi
  if [[ $entry = *FAILED* ]]; then break; fi
  sleep 0.2
done`

// virtualIPOwner returns the hardware address that answers a master for the virtual IP, or nothing.
func (p *Pool) virtualIPOwner(ctx context.Context, master *berth.Machine) (string, error) {
	if p.spec().VirtualIP == nil || (&render.Pool{Spec: p.spec()}).Ignores(plan.VirtualIPCheck) {
		return "", nil
	}
	output, err := p.link(master.Name).host.Run(ctx, remote.Command{Script: ownerScript,
		Vars: map[string]string{"address": p.spec().VirtualIP.Address, "interface": master.VIPNetworkInterface}})
	return strings.TrimSpace(string(output)), err
}

// lookAtEndpoint finds out whether the API's address is free, while no host of the file has it.
func (p *Pool) lookAtEndpoint(ctx context.Context, seen *facts.Pool) {
	seen.EndpointAnswers = p.endpointAnswers(ctx, seen)
	if virtual := p.spec().VirtualIP; virtual == nil || seen.HasGivenOut(virtual.Address) {
		return
	}
	for _, m := range p.masters() {
		if seen.Hosts[m.Name].Unreachable == "" {
			seen.VirtualIPOwner, _ = p.virtualIPOwner(ctx, &m) // checkVirtualIPIsFree asks again, and reports a failure
			return
		}
	}
}

// checkVirtualIPIsFree is the last thing before keepalived first starts.
func (r *runner) checkVirtualIPIsFree(ctx context.Context, n *render.Node) error {
	// A restore has erased the masters that had the address until now, and must not stop here.
	if virtual := r.spec().VirtualIP; virtual != nil && r.restored != nil && r.seen.HasGivenOut(virtual.Address) {
		return nil
	}
	owner, err := r.virtualIPOwner(ctx, &n.Machine)
	if owner != "" {
		return fmt.Errorf("the device with the hardware address %s uses it; choose another (check %s)", owner, plan.VirtualIPCheck)
	}
	return err
}
