//go:build linux

package agent_test

import (
	"fmt"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/berth-dev/berth/internal/device/hardware/hardwaretest"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// middle is an offset at which no signature is.
const middle = hardwaretest.DriveSize / 2

// claimOf makes a pod with a claim for one device, and waits until that is allocated.
func (w *world) claimOf(name, class string) *resourceapi.ResourceClaim {
	w.Helper()
	w.pod(name, class, 1)
	return w.scheduled(name)
}

func (w *world) patchRule(name, spec string) {
	w.Helper()
	w.run("kubectl", "patch", "devicerule", name, "--type=merge", "-p", `{"spec":{`+spec+`}}`)
}

// disks follows one disk from namespace to namespace.
func disks(n *node) {
	const name = "disk-naa-1"
	speech := n.inNewNamespace("speech")
	drive := n.tree.NewDrive()
	place := drive.Plug("devices/platform/bay1/block/sda", "wwid=naa.1")
	n.rule("scratch", `path: "/dev/sd?"`)
	first := n.claimOf("writer", "scratch")
	names := n.prepare(first)
	drive.Write(middle, "vision's")

	// Its claim keeps it through a reboot that renames it.
	n.without(func() {
		n.tree.Write(bootID, "with disks")
		n.tree.Unplug(place)
		drive.Plug("devices/platform/bay2/block/sdb", "wwid=naa.1")
	})
	n.prepare(first)
	n.Must(verify.Prints("the container", n.container(names), "/dev/sdb b "+n.numbers("dev/sdb")+" rw"))

	// The scheduler gives it to the next pod before the agent knows that it is free.
	speech.pod("next", "scratch", 1)
	n.deletePod("writer")
	next := speech.scheduled("next")
	n.unprepare(first)
	n.refuses(next, "device "+name+" is no longer offered: sdb ")
	n.ruleSays("scratch", "/dev/sdb is skipped: sdb holds data; wipe it")
	n.publishes("scratch")

	// A rule gives a namespace its own data back, but not another's.
	n.patchRule("scratch", `"allowDataFor":"speech"`)
	n.ruleSays("scratch", "sdb holds data that another namespace")
	n.without(func() { n.tree.Write(bootID, "with disks, again") })
	n.Eventually(func() error {
		_, err := n.tryPrepare(next)
		if err == nil {
			n.Fatal("after a reboot, speech gets vision's data")
		}
		return verify.Contains(err, "sdb holds data that another namespace")
	})
	n.patchRule("scratch", `"allowDataFor":"vision"`)
	n.publishes("scratch", name)
	n.refuses(next, "rule scratch keeps its disks for another namespace")
	n.Must(verify.Prints("the data", drive.Read(middle, 8), "vision's"))

	drive.Wipe()
	n.patchRule("scratch", `"allowDataFor":null`)
	n.Eventually(func() error {
		_, err := n.tryPrepare(next)
		return err
	})
}

// sharedDisk has claims of two namespaces ask for one disk at once.
func sharedDisk(n *node) {
	audio := n.inNewNamespace("audio")
	work := n.tree.NewDrive()
	work.Plug("devices/platform/bay1/block/vda", "serial=work")
	n.rule("work", `path: /dev/vda, shares: 4`)
	writer := n.claimOf("work-1", "work")
	n.prepare(writer)
	n.refuses(audio.claimOf("work", "work"), "a claim of another namespace has the disk of device disk-work")
	n.pod("work-2", "work", 1, "readOnly: true")
	n.prepare(n.scheduled("work-2"))

	// What a namespace wrote stays its own when the rule is opened to all, while it still reads the disk.
	work.Write(middle, "vision's")
	n.unprepare(writer)
	n.patchRule("work", `"allowDataFor":"*","config":{"readOnly":true},"attributes":{"open":{"bool":true}}`)
	audio.podWith("opened", `requests: [{name: r, exactly: {deviceClassName: work, selectors: [{cel: {expression: '"open" in device.attributes["berth.dev"]'}}]}}]`)
	n.refuses(audio.scheduled("opened"), "a claim of another namespace has the disk of device disk-work")

	// Two devices that come with one disk.
	n.tree.NewDrive().Plug("devices/platform/bay3/block/vdc", "serial=companion")
	// An earlier story has used the node's first minors.
	n.tree.CharFile("devices/platform/pair1", "misc", "pair1", fmt.Sprint(hardwaretest.Major, ":1001"))
	n.tree.CharFile("devices/platform/pair2", "misc", "pair2", fmt.Sprint(hardwaretest.Major, ":1002"))
	n.rule("pair", `path: "/dev/pair?", companions: [/dev/vdc]`)
	n.pod("pair", "pair", 1, "readOnly: true")
	n.prepare(n.scheduled("pair"))
	n.refuses(audio.claimOf("pair", "pair"), "a claim of another namespace has the disk of device pair")

	dataset := n.tree.NewDrive()
	dataset.Write(0, "for everyone")
	dataset.Plug("devices/platform/bay2/block/vdb", "serial=dataset")
	n.Must(verify.Contains(n.tryRule("dataset", `path: /dev/vdb, allowDataFor: "*"`), "needs config.readOnly"))
	n.rule("dataset", `path: /dev/vdb, shares: 2, allowDataFor: "*", config: {readOnly: true}`)
	for _, w := range []*world{n.world, audio} {
		n.Must(verify.Prints("the container", n.container(n.prepare(w.claimOf("dataset", "dataset"))), fmt.Sprint("/dev/vdb b ", n.numbers("dev/vdb"), " r")))
	}
}
