// Package facts has what is known of a pool's hosts and of its cluster, as plain values, and the
// script that learns it from a host. Learning changes nothing.
package facts

import (
	"maps"
	"slices"
	"time"
)

// Pool is all that a plan is made from, besides the pool file.
type Pool struct {
	// Hosts has, by name, each machine of the file and each that the cluster has a record of.
	Hosts map[string]*Host
	// Cluster is nil if no master serves.
	Cluster *Cluster
	// EndpointAnswers is looked into only while no host has a membership.
	EndpointAnswers bool
	// VirtualIPOwner is the hardware address that answers for the virtual IP. It is looked into only
	// while no host has been given that address.
	VirtualIPOwner string
	// Now is when they were gathered.
	Now time.Time
}

// Restoring reports whether a restore has begun on any host, and not ended.
func (p *Pool) Restoring() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Hosts)), func(h *Host) bool { return h.Restoring != "" })
}

// HasGivenOut reports whether any host has been set up to hold a virtual IP.
func (p *Pool) HasGivenOut(virtualIP string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.Hosts)), func(h *Host) bool {
		return h.Membership != nil && h.Membership.VirtualIP == virtualIP
	})
}
