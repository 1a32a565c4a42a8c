// Package agent is the DRA driver for a machine's own devices. It publishes what the DeviceRules match,
// prepares claims for the kubelet through CDI, and moves network interfaces into pods through NRI.
//
// It remembers the history of the machine's disks, and one checkpoint for each prepared claim, written before
// the claim gets anything and removed after it has given all back. Every scan works out the rest again from
// those, the rules and the machine: slices, CDI specs, the pods' device filters, where each interface belongs,
// and the claims' status. So the agent can be killed at any point, and writes only what differs.
package agent
