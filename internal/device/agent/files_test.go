//go:build linux

package agent_test

import (
	"errors"
	"fmt"
	"os"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/hardware/hardwaretest"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/sandbox"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	bootID = "proc/sys/kernel/random/boot_id"
	portA  = "usb-0403-6001-a-ttyusb"
	portB  = "usb-0403-6001-b-ttyusb"
)

// files follows the serial ports of the example through quota, unplugging, a restart and a change of rules.
func files(n *node) {
	tree := n.tree
	hub := tree.USB(tree.PCI("devices/pci0000:00", "0000:00:14.0", "8086:a36d", "0c0330", "numa_node=0"), "usb1", "1d6b:0002", "bDeviceClass=09")
	adapter := tree.SerialAdapter(hub, "1-1", "A", "ttyUSB0")
	n.Must(verify.Contains(n.run("berth", "devices", "--local", "--host-root", tree.Root, "-f", examples+"agent/serial.yaml"), "serial   "+portA+"   /dev/ttyUSB0"))
	n.run("kubectl", "apply", "-f", examples+"agent/serial.yaml")
	n.publishes("serial", portA)
	n.ruleSays("serial", "True Offering: Devices are offered on 1 of the 3 nodes that have an agent. 1+0 [{simulated-1 {[{"+portA+" /dev/ttyUSB0 }] []}}]")

	first := n.scheduled("dial")
	names := n.prepare(first)
	modem := func(file string) string { return "MODEM=/dev/modem, /dev/modem c " + n.numbers(file) + " rw" }
	n.Must(verify.Prints("the container", n.container(names), modem("dev/ttyUSB0")))
	n.Must(verify.Prints("the same again", n.prepare(first), fmt.Sprint(names)))
	n.claimSays(first, "["+portA+" True Prepared: it is /dev/ttyUSB0 on node simulated-1]")
	n.Must(errors.Join(verify.Prints("health", n.healthOf(portA), "HEALTHY"), verify.Contains(n.run("berth", "devices", "--class=serial"), "Ready=True (Prepared)")))

	// With another port free, only the quota holds the second pod.
	other := tree.SerialAdapter(hub, "1-2", "B", "ttyUSB1")
	n.publishes("serial", portA, portB)
	n.Must(n.Client.Create(n.Context(), sandbox.WithTemplate(sandbox.NewPod(team, "second", nil), "modem")))
	n.Eventually(func() error {
		return verify.Contains(n.run("berth", "why", "-n", team, "second"), "asks 1 serial.devices.berth.dev/count, 0 of 1 free")
	})
	tree.Unplug(other)
	n.publishes("serial", portA)
	n.Must(verify.Prints("gated", charge.HasGate(n.getPod("second").Spec.SchedulingGates), "true"))
	n.unprepare(first)
	n.unprepare(first)
	n.deletePod("dial")
	second := n.scheduled("second")
	names = n.prepare(second)
	n.Must(verify.Prints("the second container", n.container(names), modem("dev/ttyUSB0")))

	// Another device in its place must not reach a container that starts again.
	tree.Unplug(adapter)
	other = tree.SerialAdapter(hub, "1-1", "B", "ttyUSB0")
	n.claimSays(second, "False Vanished: device "+portA+" (/dev/ttyUSB0) has vanished from node simulated-1; "+
		"delete its pod, which could open a later device with the same numbers: the node does not use cgroup v2")
	n.Must(errors.Join(verify.Contains(n.container(names), "no container"), verify.Prints("health", n.healthOf(portA), "UNHEALTHY")))
	n.refuses(second, "has vanished")
	n.publishes("serial")
	listed := n.run("berth", "devices", "--class=serial", "--node="+n.name)
	n.Must(errors.Join(verify.Contains(listed, "(pod second)   no longer published"), verify.Contains(listed, "Ready=False (Vanished)")))
	adapter = tree.SerialAdapter(hub, "1-3", "A", "ttyUSB1")
	n.claimSays(second, "True Prepared: it is /dev/ttyUSB1")
	n.Must(verify.Prints("the container after plugging in", n.container(names), modem("dev/ttyUSB1")))
	n.publishes("serial", portA, portB)

	// A restart empties /var/run, and may number the ports anew. A claim that went meanwhile is forgotten.
	n.run("kubectl", "-n", team, "delete", "arq", "serial")
	n.pod("forgotten", "serial", 1)
	forgotten := n.scheduled("forgotten")
	n.prepare(forgotten)
	n.without(func() {
		n.deletePod("forgotten")
		n.Must(errors.Join(os.RemoveAll(n.path("var/run")), n.Client.Delete(n.Context(), forgotten)))
		n.Eventually(func() error { return verify.Contains(n.Client.Delete(n.Context(), forgotten), "not found") })
		tree.Write(bootID, "another")
		tree.Unplug(adapter)
		tree.Unplug(other)
		tree.SerialAdapter(hub, "1-1", "B", "ttyUSB1")
		tree.SerialAdapter(hub, "1-3", "A", "ttyUSB0")
	})
	n.Must(verify.Prints("the container before the kubelet asks", n.container(names), modem("dev/ttyUSB0")))
	n.Must(verify.Prints("the names after the restart", n.prepare(second), fmt.Sprint(names)))
	n.Eventually(func() error { return verify.Prints("what is left of the claim that went", n.filesOf(forgotten), "[]") })

	// A younger rule gets the port only when the older has gone and its claim has let go.
	n.Must(n.tryRule("adapters", `usb: {id: "0403:6001", serial: A}`))
	n.ruleSays("adapters", "False NoDevices: On simulated-1, usb 1-3 is skipped: it overlaps "+portA)
	n.Must(n.Client.Delete(n.Context(), &berth.DeviceRule{ObjectMeta: named("serial")}))
	n.claimSays(second, "False Withdrawn: no rule offers device "+portA)
	n.Must(verify.Contains(n.container(names), "no container"))
	n.publishes("serial")
	n.publishes("adapters")
	n.unprepare(second)
	n.claimSays(second, "status[]")
	n.publishes("adapters", "usb-0403-6001-a")

	many(n)
}

func many(n *node) {
	var files, names []string
	for i := range 300 {
		files, names = append(files, n.tree.File(hardwaretest.Virtual, "misc", fmt.Sprint("many", i))), append(names, fmt.Sprint("many", i))
	}
	n.Must(n.tryRule("many", `path: /dev/many*, nodeSelector: {matchLabels: {rack: a}}`))
	n.ruleSays("many", "NoDevices")
	n.label("rack", "a")
	n.publishes("many", names...)
	status := n.ruleSays("many", " 300+0 ")
	n.Must(verify.Prints("the devices listed in the status", len(status.Nodes[0].Offered), "16"))
	n.podWith("last", `requests: [{name: r, exactly: {deviceClassName: many, selectors: [{cel: {expression: 'device.attributes["berth.dev"].path == "/dev/many299"'}}]}}]`)
	last := n.scheduled("last")
	n.Must(verify.Prints("the container", n.container(n.prepare(last)), "/dev/many299 c "+n.numbers("dev/many299")+" rw"))
	for _, file := range files[:200] {
		n.tree.Unplug(file)
	}
	n.publishes("many", names[200:]...)
}
