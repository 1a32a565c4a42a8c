package plan

import (
	"cmp"
	"net"
	"net/netip"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// checkTheHost ends each message about a member of another cluster. The likely cause is a typo in an
// address, so no such message advises erasing the host.
const checkTheHost = "Berth leaves another cluster's host alone; check this machine's host in the file"

// checkPool reports whether a host with a membership has this pool's name.
func (p *planner) checkPool(m *machine) bool {
	has := m.host.Membership
	if has.Pool != p.Pool.Name {
		p.refuse(m.Name, "it is in the pool %q, at %s. "+checkTheHost, has.Pool, has.Endpoint)
	}
	return has.Pool == p.Pool.Name
}

// checkOwn reports whether a host with a membership is in the file's cluster. The pool's name does not
// show that, since most pools have the default one. checkOneCluster compares the hosts' CAs.
func (p *planner) checkOwn(m *machine, named bool) bool {
	switch has := m.host.Membership; {
	case !p.checkPool(m):
	case m.host.Entered() && !p.isAtEndpoint(has):
		p.refuse(m.Name, "it is in the cluster at %s, which is not the API's address in this file. "+checkTheHost+", and the API's address", has.Endpoint)
	// A single master is always at its own address, so there only its name can tell.
	case m.host.Entered() && has.Machine != m.Name && (named || SharedEndpoint(p.Pool.Spec) == ""):
		p.refuse(m.Name, "its host is in the cluster as %s; check this machine's host and name in the file", has.Machine)
	default:
		return true
	}
	return false
}

// isOfAnotherCluster is true of the hosts that preflight refuses as that.
func (p *planner) isOfAnotherCluster(m *machine) bool {
	return slices.ContainsFunc(p.Problems, func(r Remark) bool { return r.Machine == m.Name }) &&
		m.host.Entered() && (m.host.Membership.Pool != p.Pool.Name || !p.isAtEndpoint(m.host.Membership))
}

// checkOneCluster refuses a file whose hosts are in several clusters, which may all have one name.
func (p *planner) checkOneCluster() {
	for _, stranger := range p.strangers() {
		p.refuse(stranger.Machine, "%s. "+checkTheHost, stranger.Text)
	}
}

// Strangers returns the machines whose hosts are in another cluster than most of the file's.
func Strangers(pool *berth.Pool, seen *facts.Pool) []Remark {
	return newPlanner(pool, supply.Offer{}, seen).strangers()
}

func (p *planner) strangers() (strangers []Remark) {
	members := only(p.machines, func(m *machine) bool { return m.host.Entered() && m.host.CA != "" })
	if len(members) == 0 {
		return nil
	}
	// The file's cluster is the one at its address or, of several, the one that has most of its machines.
	support := func(m *machine) int {
		peers := len(only(members, func(other *machine) bool { return clusterDifference(m.host, other.host) == "" }))
		if p.isAtEndpoint(m.host.Membership) {
			return peers + len(members)
		}
		return peers
	}
	// One machine stands for all with the same CA and UID, which keeps the cost linear in a large pool.
	var candidates []*machine
	for _, m := range members {
		if !slices.ContainsFunc(candidates, func(c *machine) bool { return c.host.CA == m.host.CA && clusterUID(c.host) == clusterUID(m.host) }) {
			candidates = append(candidates, m)
		}
	}
	// A master that serves tells more clusters apart than a worker does.
	slices.SortStableFunc(candidates, func(a, b *machine) int { return len(clusterUID(b.host)) - len(clusterUID(a.host)) })
	own := slices.MaxFunc(candidates, func(a, b *machine) int { return cmp.Compare(support(a), support(b)) })
	for _, m := range members {
		if difference := clusterDifference(own.host, m.host); difference != "" {
			strangers = append(strangers, Remark{m.Name, "it is in another cluster than " + own.Name + ", " + difference})
		}
	}
	return strangers
}

// clusterUID is empty unless the host's API server has told it.
func clusterUID(h *facts.Host) string {
	if h.Serving == nil {
		return ""
	}
	return h.Serving.UID
}

// clusterDifference says what shows that two hosts are not in one cluster.
func clusterDifference(a, b *facts.Host) string {
	switch {
	case a.CA != b.CA:
		return "by its CA"
	// A master that has lost its data serves an empty cluster at the same address, and is still one of ours.
	case clusterUID(a) != "" && clusterUID(b) != "" && clusterUID(a) != clusterUID(b) && a.Membership.Endpoint != b.Membership.Endpoint:
		return "though with the same CA"
	}
	return ""
}

// isAtEndpoint reports whether a host's cluster has the API address that the file describes.
func (p *planner) isAtEndpoint(has *facts.Membership) bool {
	if shared := SharedEndpoint(p.Pool.Spec); shared != "" {
		return has.Endpoint == shared
	}
	name, _, _ := net.SplitHostPort(has.Endpoint)
	master := p.listedMasters()[0]
	if own := master.host.Membership; own != nil {
		return name == own.Address
	}
	address, _ := netip.ParseAddr(name)
	return master.host.Holds(address) || name == cmp.Or(master.Address, master.Host)
}
