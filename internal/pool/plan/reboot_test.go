package plan_test

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/plan"
	"github.com/berth-dev/berth/internal/pool/render"
)

// rebootEffects has those of a reboot's steps, and of the hand-over before any restart. A host's boot ID gets one
// more letter with each boot, so a host that is rebooted twice ends in another state.
func (r *run) rebootEffects(step plan.Step, n *render.Node, h *host) []effect {
	whole := func(do func()) []effect { return []effect{{"done", do}} }
	switch step.Action {
	case plan.HandOver:
		return whole(func() { r.handOver(h) })
	case plan.MarkReboot:
		return whole(func() { h.Reboot = &facts.Reboot{BootID: h.BootID, Named: r.asked.named} })
	case plan.RebootHost:
		return []effect{
			{"booted", func() {
				r.checkMayGoDown(n, h)
				h.BootID += "b"
				r.startKubelet(n, h)
			}},
			{"done", func() {}},
		}
	case plan.AwaitBoot:
		return whole(func() { need(r.ready(h) && (!n.Master() || r.runsEtcd(h)), "it has not come back") })
	case plan.Uncordon:
		return whole(func() { r.changeNode(n.Name, func(node *facts.Node) { node.Drained = false }) })
	default:
		return whole(func() { h.Reboot = nil })
	}
}

// checkMayGoDown holds a reboot to its promises.
func (r *run) checkMayGoDown(n *render.Node, h *host) {
	c := r.api()
	warned := slices.ContainsFunc(r.plan.Warnings, func(w plan.Remark) bool { return w.Machine == n.Name && strings.Contains(w.Text, "not drained") })
	need(c.Nodes[n.Name].Drained || slices.Contains(c.Cordoned, n.Name) || warned, n.Name+" goes down while it takes pods")
	need(h.Reboot != nil, n.Name+" goes down without a mark")
	need(!h.Holds(virtualIP.Prefix.Addr()) || len(c.Members) == 1, n.Name+" goes down with the virtual IP")
	workers, drained := 0, 0
	for name, other := range r.plan.Nodes {
		if other.Master() {
			need(!n.Master() || name == n.Name || r.runsEtcd(r.host(other.Host)), n.Name+" goes down while "+name+" is down")
		} else if workers++; c.Nodes[name].Drained {
			drained++
		}
	}
	batch, _ := intstr.GetScaledValueFromIntOrPercent(&r.asked.rollout.Batch, workers, false)
	need(n.Master() || drained <= max(1, batch), fmt.Sprint(drained, " workers are out of use"))
}

// virtualIP is that of the scenarios' default spec. No host has it unless a scenario says so.
var virtualIP = facts.Address{Interface: "eth0", Prefix: netip.MustParsePrefix("10.0.0.100/32")}

func (h *host) dropVirtualIP() {
	h.Addresses = slices.DeleteFunc(h.Addresses, func(a facts.Address) bool { return a == virtualIP })
}

// handOver gives the virtual IP to the first other master that runs.
func (w *world) handOver(from *host) {
	for _, name := range slices.Sorted(maps.Keys(w.Hosts)) {
		if to := w.Hosts[name]; from.Holds(virtualIP.Prefix.Addr()) && to != from && w.runsEtcd(to) {
			from.dropVirtualIP()
			to.Addresses = append(to.Addresses, virtualIP)
		}
	}
}

// placeVirtualIP gives it to a host or, without a name, returns its holders.
func (w *world) placeVirtualIP(holder string) (holders []string) {
	for _, name := range slices.Sorted(maps.Keys(w.Hosts)) {
		if h := w.Hosts[name]; holder != "" {
			h.dropVirtualIP()
		} else if h.Holds(virtualIP.Prefix.Addr()) {
			holders = append(holders, name)
		}
	}
	if holder != "" {
		w.host(holder).Addresses = append(w.host(holder).Addresses, virtualIP)
	}
	return holders
}

func (w *world) boots() []string {
	var counts []string
	for _, name := range slices.Sorted(maps.Keys(w.Hosts)) {
		counts = append(counts, fmt.Sprint(name, ": ", len(w.Hosts[name].BootID)))
	}
	return []string{strings.Join(counts, ", ")}
}
