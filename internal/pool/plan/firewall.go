package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/facts"
)

// checkFirewall refuses a host whose firewall has no rule for the pods' network. Open ports are not
// enough: firewalld and ufw also reject what a host forwards between pods.
func (p *planner) checkFirewall(m *machine) {
	firewall, network := m.host.Firewall, p.Pool.Spec.Network
	if firewall == nil || p.Pool.Ignores("Firewall") || slices.Contains(strings.Fields(firewall.Rules), network.Pods) {
		return
	}
	// The ports between the hosts depend on the roles and on the network plugin, and trusting them covers all.
	trusted := []string{network.Pods, network.Services}
	for _, peer := range only(p.machines, func(peer *machine) bool { return peer.Address != "" }) {
		trusted = append(trusted, peer.Address)
	}
	commands := fmt.Sprintf("for net in %s; do ufw allow from $net; done; ufw route allow from %s; ufw route allow to %[2]s", strings.Join(trusted, " "), network.Pods)
	if firewall.Name == facts.Firewalld {
		commands = "firewall-cmd --permanent --zone=trusted --add-source=" + strings.Join(trusted, " --add-source=") + " && firewall-cmd --reload"
	}
	p.refuse(m.Name, "%s is active and has no rule for the pods' network, so pods would not reach other hosts. Let in the cluster's networks and the other hosts, for example with: %s (check Firewall)", firewall.Name, commands)
}
