//go:build linux

package agent_test

import (
	"errors"
	"net"

	nri "github.com/containerd/nri/pkg/api"
	"github.com/vishvananda/netlink"

	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	mac     = "02:00:00:00:00:01"
	atHome  = mac + ", mtu 1500, up"
	inPod   = mac + ", mtu 9000, up, 192.0.2.7/24, 198.51.100.0/24 via 192.0.2.1"
	spare   = "net-enp5s0f1"
	told    = spare + " True Attached: interface enp5s0f1 is in pod "
	network = " {storage [192.0.2.7/24] " + mac + "}"
)

// interfaces follows the card of the example, which is one end of a veth.
func interfaces(n *node) {
	n.showInterfaces()
	address, err := netlink.ParseAddr("203.0.113.5/24")
	n.Must(errors.Join(err, netlink.AddrAdd(n.plugIn("enp5s0f0", "02:00:00:00:00:aa"), address), netlink.LinkSetUp(n.plugIn("enp5s0f1", mac))))
	n.Must(netlink.LinkAddAltName(veth("enp5s0f1", ""), "ens1f1"))
	n.run("kubectl", "apply", "-f", examples+"agent/interface.yaml")
	n.ruleSays("spare-cards", "the container runtime has no NRI")
	c := n.startContainerd()
	n.publishes("spare-cards", spare)
	n.ruleSays("spare-cards", "enp5s0f0 has the host's address 203.0.113.5")

	claim := n.scheduled("copy")
	n.Must(verify.Prints("CDI names", n.prepare(claim), "[]"))
	n.claimSays(claim, "False NotAttached")
	_, err = c.tryRunIn("copy", &nri.LinuxNamespace{Type: "ipc"})
	n.Must(errors.Join(verify.Contains(err, "pod copy is on the host's network"), verify.Prints("the host", hostHas("enp5s0f1"), atHome)))
	pod := c.run("copy")
	n.Must(errors.Join(verify.Prints("the pod", c.podHas(pod, "storage"), inPod), verify.Prints("the host", hostHas("enp5s0f1"), "none")))
	n.claimSays(claim, told+"copy"+network)
	n.Must(verify.Contains(n.run("berth", "devices", "--class=spare-cards"), "storage "+mac+" 192.0.2.7/24"))

	// A pod without a claim gets nothing, and one that shares the claim must wait its turn.
	n.Must(n.Client.Create(n.Context(), sandbox.NewPod(team, "bystander", nil)))
	n.Must(verify.Prints("a bystander", c.podHas(c.run("bystander"), "storage"), "none"))
	n.podOf("sharer", claim.Name)
	n.scheduled("sharer")
	_, err = c.tryRun("sharer")
	n.Must(verify.Contains(err, "interface enp5s0f1 is in pod copy"))

	// It stays published and in the pod through the agent's restart, and comes back as it was whatever the pod did.
	n.without(func() {})
	c.inside(pod, func(h *netlink.Handle) {
		link, err := h.LinkByName("storage")
		n.Must(err)
		own, err := netlink.ParseAddr("192.0.2.8/24")
		n.Must(errors.Join(err, h.LinkSetDown(link), h.LinkSetName(link, "mine"), h.LinkSetHardwareAddr(link, net.HardwareAddr{2, 0, 0, 0, 0, 9}), h.AddrAdd(link, own),
			h.LinkAddAltName(link, "enp5s0f0"), h.LinkAddAltName(link, "planted")))
	})
	n.claimSays(claim, told+"copy {mine [192.0.2.7/24 192.0.2.8/24] 02:00:00:00:00:09}")
	n.publishes("spare-cards", spare)
	c.stop(pod)
	n.Must(errors.Join(verify.Prints("the host", hostHas("enp5s0f1"), atHome), verify.Prints("its other name", hostHas("ens1f1"), atHome), verify.Prints("the pod's name for it", hostHas("planted"), "none")))
	n.deletePod("copy")

	// The kubelet does not prepare the claim again for the next pod.
	pod = c.run("sharer")
	n.claimSays(claim, told+"sharer"+network)

	// Unplugged and plugged in again, it goes back into the running pod.
	n.Must(netlink.LinkDel(veth("to-enp5s0f1", "")))
	n.claimSays(claim, "False Vanished: device "+spare+" (enp5s0f1) has vanished from node simulated-2]")
	n.publishes("spare-cards")
	n.plugIn("enp5s0f1", mac)
	n.claimSays(claim, told+"sharer"+network)

	// The agent catches up with a sandbox that ended, and one that began, while it was away.
	old := pod
	n.without(func() {
		c.forget(old)
		pod = c.run("sharer")
	})
	n.Eventually(func() error { return verify.Prints("the new sandbox", c.podHas(pod, "storage"), inPod) })
	c.dropNamespace(old)

	// After its own restart, containerd ends a pod without a word. A veth would end with the namespace.
	n.claimSays(claim, told+"sharer"+network)
	c.dropNamespace(pod)
	c.forget(pod)
	n.Eventually(func() error { return verify.Prints("the host", hostHas("enp5s0f1"), atHome) })
	pod = c.run("sharer")
	n.unprepare(claim)
	n.Must(verify.Prints("the host", hostHas("enp5s0f1"), atHome))
	c.stop(pod)
	n.deletePod("sharer")

	severalInterfaces(c)
}

func severalInterfaces(c *containerd) {
	n := c.node
	n.plugIn("enp5s0f2", "02:00:00:00:00:02")
	const two = `requests: [{name: a, exactly: {deviceClassName: spare-cards}}, {name: b, exactly: {deviceClassName: spare-cards}}], `
	end := func(name string) {
		n.unprepare(n.getClaim(name))
		n.deletePod(name)
		n.Must(errors.Join(verify.Prints("the host", hostHas("enp5s0f1"), atHome), verify.Contains(hostHas("enp5s0f2"), "mtu 1500, down")))
	}

	// When the second fails, the first goes back too.
	n.podWith("clash", two+`config: [{requests: [b], opaque: {driver: berth.dev, parameters: {interface: {name: eth0}}}}]`)
	claim := n.scheduled("clash")
	n.prepare(claim)
	_, err := c.tryRun("clash")
	n.Must(errors.Join(verify.Contains(err, "the pod has an interface named eth0 already"), verify.Contains(hostHas("enp5s0f1"), "mtu 1500"), verify.Contains(hostHas("enp5s0f2"), "mtu 1500")))
	n.claimSays(claim, "False NotAttached: interface enp5s0f2: the pod has an interface named eth0 already")
	end("clash")

	n.podWith("plain", two+`config: [{requests: [a], opaque: {driver: berth.dev, parameters: {env: {CARD: net1}}}}]`)
	n.Must(verify.Prints("the container", n.container(n.prepare(n.scheduled("plain"))), "CARD=net1"))
	pod := c.run("plain")
	n.Must(errors.Join(verify.Prints("net1", c.podHas(pod, "net1"), atHome), verify.Prints("net2", c.podHas(pod, "net2"), "02:00:00:00:00:02, mtu 1500, up")))
	c.stop(pod)

	// The host has taken one into use since the claim was prepared.
	address, err := netlink.ParseAddr("203.0.113.6/24")
	n.Must(errors.Join(err, netlink.AddrAdd(veth("enp5s0f2", ""), address)))
	_, err = c.tryRun("plain")
	n.Must(verify.Contains(err, "enp5s0f2 has the host's address 203.0.113.6"))
	end("plain")
}
