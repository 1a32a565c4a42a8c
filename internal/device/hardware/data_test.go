//go:build linux

package hardware_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/device/hardware"
	"github.com/berth-dev/berth/internal/device/hardware/hardwaretest"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	bay1, bay2 = "devices/platform/bay1/block/", "devices/platform/bay2/block/"
	bootID     = "proc/sys/kernel/random/boot_id"
	mebi       = 1 << 20

	beingRead   = " is offered once it has been read to its end and found empty"
	holdsData   = " holds data; wipe it with zeros, or set the rule's allowDataFor"
	foreignData = " holds data that another namespace may have written; wipe it with zeros"
)

// A watched machine is surveyed again and again, as by one agent.
type watched struct {
	*machine
	*hardware.Machine
}

// watch starts with the history that an earlier agent has left.
func (m *machine) watch(history hardware.History) watched {
	opened, err := hardware.Open(m.Root)
	verify.Must(m, err)
	opened.History = history
	return watched{m, opened}
}

// settled surveys until no disk is being read.
func (w watched) settled(specs ...string) (found []hardware.Device) {
	w.Helper()
	verify.Eventually(w, func() error {
		found = w.Survey(rulesOf(w, specs...), w.held)
		if slices.ContainsFunc(found, func(d hardware.Device) bool { return strings.HasSuffix(d.Skipped, beingRead) }) {
			return errors.New("a disk is still being read")
		}
		return nil
	})
	return found
}

func (w watched) claim(d hardware.Device, namespace string) {
	hold := hardware.Hold{Place: d.Place, Extent: d.Extent, Namespace: namespace, Disks: d.Disks}
	for _, f := range d.Files {
		hold.Numbers = append(hold.Numbers, f.Number())
	}
	w.held[d.Name] = hold
	w.RecordUse(d.Disks, namespace)
}

func TestOneByteAnywhereKeepsADiskBack(t *testing.T) {
	m := newMachine(t).watch(hardware.History{})
	drive := m.NewDrive()
	drive.Plug(bay1+"sda", "wwid=naa.1")
	for _, offset := range []int64{0, 1080, 5*mebi - 1, 5 * mebi, hardwaretest.DriveSize - 1} {
		finds(t, m.settled(`path: /dev/sda`), "a disk-naa-1 sda")
		drive.Write(offset, "x")
		finds(t, m.settled(`path: /dev/sda`), "a disk-naa-1: sda"+holdsData)
		finds(t, m.settled(`path: /dev/sda, allowDataFor: vision`), "a disk-naa-1 sda")
		verify.Must(t, verify.Equal("the data", drive.Read(offset, 1), "x"))
		drive.Write(offset, "\x00")
	}
}

func TestADiskIsReadAgainAfterAClaimOrAReboot(t *testing.T) {
	m := newMachine(t).watch(hardware.History{})
	m.NewDrive().Plug(bay1+"sda", "wwid=naa.1")
	rules := rulesOf(t, `path: /dev/sda`)
	finds(t, m.Survey(rules, nil), "a disk-naa-1: sda"+beingRead)
	found := m.settled(`path: /dev/sda`)
	finds(t, m.watch(m.History).Survey(rules, nil), "a disk-naa-1 sda")

	m.RecordUse(found[0].Disks, "vision")
	finds(t, m.Survey(rules, nil), "a disk-naa-1: sda"+beingRead)
	finds(t, m.settled(`path: /dev/sda`), "a disk-naa-1 sda")

	m.Write(bootID, "another")
	m = m.watch(m.History)
	finds(t, m.Survey(rules, nil), "a disk-naa-1: sda"+beingRead)
	finds(t, m.settled(`path: /dev/sda`), "a disk-naa-1 sda")
}

func TestEveryWayToADiskIsKeptBack(t *testing.T) {
	m := newMachine(t).watch(hardware.History{})
	m.File(virtual, "misc", "other")
	scsi := m.Add(m.Function(m.USB(m.hub, "1-1", "0781:5581"), 0, "usb-storage")+"/host0", "scsi")
	m.File(scsi, "scsi_generic", "sg0")
	drive := m.NewDrive()
	drive.Write(5*mebi, "x")
	drive.Plug(scsi + "/block/sda")
	for _, spec := range []string{`path: /dev/sg0`, `usb: {id: "0781:*"}`, `path: /dev/bus/usb/001/001`, `pci: {class: "0c03"}`, `path: /dev/other, companions: [/dev/sda]`} {
		verify.Must(t, verify.Equal(spec, m.settled(spec)[0].Skipped, "sda"+holdsData))
	}
}

func TestWhatCannotBeReadIsKeptBack(t *testing.T) {
	m := newMachine(t)
	m.File(virtual, "block", "broken", "size=2048")
	m.Add(m.USB(m.hub, "1-1", "0781:5581")+"/1-1:1.0", "usb", "bInterfaceClass=08")
	m.File(virtual, "misc", "vfio/vfio")
	m.File(virtual, "vfio", "vfio/7")
	nvme := m.PCI(root0, "0000:03:00.0", "144d:a80a", "010802", "driver=vfio-pci")
	m.Link(nvme+"/iommu_group", "kernel/iommu_groups/7")
	m.Link("kernel/iommu_groups/7/devices/0000:03:00.0", nvme)
	for spec, words := range map[string]string{
		`path: /dev/broken`:   "broken may hold data, and cannot be read: no such device",
		`usb: {id: "0781:*"}`: "1-1:1.0 is storage whose disks the host cannot read",
		`pci: {class: "01"}`:  "0000:03:00.0 is storage whose disks the host cannot read",
		`path: /dev/vfio/7`:   "0000:03:00.0 is storage whose disks the host cannot read",
	} {
		verify.Must(t, errors.Join(verify.Contains(m.survey(spec)[0].Skipped, words), verify.Equal(spec, m.survey(spec + ", allowDataFor: vision")[0].Skipped, "")))
	}
}

func TestPartitionsAndTheirDiskShareTheirHistory(t *testing.T) {
	m := newMachine(t).watch(hardware.History{})
	drive := m.NewDrive()
	disk := drive.Plug(bay1+"sda", "wwid=naa.1")
	m.claim(m.settled(`path: /dev/sda`)[0], "vision")
	drive.Write(3*mebi, "vision's")
	drive.Partition(1, mebi, 4*mebi).Plug(disk + "/sda1")
	second := drive.Partition(2, 5*mebi, 4*mebi)
	second.Plug(disk + "/sda2")
	clear(m.held)

	const speech = `path: "/dev/sda?", allowDataFor: speech`
	found := m.settled(speech)
	finds(t, found, "a disk-naa-1-part1: sda1"+foreignData, "a disk-naa-1-part2 sda2")
	m.claim(found[1], "speech")
	second.Write(mebi, "speech's")
	clear(m.held)
	finds(t, m.settled(speech), "a disk-naa-1-part1: sda1"+foreignData, "a disk-naa-1-part2 sda2")
	finds(t, m.settled(`path: "/dev/sda*", allowDataFor: vision`), "a disk-naa-1: sda"+foreignData, "a disk-naa-1-part1 sda1", "a disk-naa-1-part2: sda2"+foreignData)
	finds(t, m.settled(`path: /dev/sda1, allowDataFor: "*", config: {readOnly: true}`), "a disk-naa-1-part1: sda1"+foreignData)

	// Once it has been found empty, what an administrator puts on it is nobody's.
	drive.Wipe()
	finds(t, m.settled(`path: /dev/sda`), "a disk-naa-1 sda")
	drive.Write(0, "a dataset")
	finds(t, m.settled(`path: /dev/sda, allowDataFor: audio`), "a disk-naa-1 sda")
}

func TestAClaimKeepsOnlyADiskThatIsSurelyItsOwn(t *testing.T) {
	for attributes, afterReboot := range map[string]string{
		"wwid=naa.1":             "",
		"serial=1":               "",
		"wwid=naa.1 removable=1": "sda" + holdsData,
		"wwid=t10.Generic":       "sda" + holdsData,
		"":                       "sda" + holdsData,
	} {
		m := newMachine(t).watch(hardware.History{})
		drive := m.NewDrive()
		drive.Plug(bay1+"sda", strings.Fields(attributes)...)
		m.claim(m.settled(`path: /dev/sda`)[0], "vision")
		drive.Write(0, "vision's")
		verify.Must(t, verify.Equal(attributes, m.watch(m.History).settled(`path: /dev/sda`)[0].Skipped, ""))
		m.Write(bootID, "another")
		m = m.watch(m.History)
		verify.Must(t, verify.Equal(attributes+" after a reboot", m.settled(`path: /dev/sda`)[0].Skipped, afterReboot))
		verify.Must(t, verify.Equal(attributes+" by its rule", m.settled(`path: /dev/sda, allowDataFor: vision`)[0].Skipped, ""))
	}
}

func TestAClaimOfAnEarlierReleaseKeepsItsDisk(t *testing.T) {
	m := newMachine(t)
	for place, attributes := range map[string][]string{bay1 + "sda": {"wwid=naa.1"}, bay2 + "sdb": nil} {
		drive := m.NewDrive()
		drive.Write(0, "vision's")
		drive.Plug(place, attributes...)
	}
	for _, d := range m.survey(`path: /dev/sd*`) {
		m.hold(d)
	}
	finds(t, m.survey(`path: /dev/sd*`), "a disk-naa-1 sda", "a sdb sdb")
	for name, hold := range m.held {
		hold.Lapsed = true
		m.held[name] = hold
	}
	finds(t, m.survey(`path: /dev/sd*`), "a disk-naa-1 sda", "a sdb: sdb"+holdsData)
}

func TestALaterDeviceWithAClaimsNumbersIsKeptBack(t *testing.T) {
	m := newMachine(t).watch(hardware.History{})
	adapter := m.SerialAdapter(m.hub, "1-1", "A", "ttyUSB0")
	port := m.settled(`path: /dev/ttyUSB*`)[0]
	m.claim(port, "vision")
	numbers := m.Numbers(port.Place)
	plug := func(serial string) string {
		adapter := m.USB(m.hub, "1-2", "0403:6001", "serial="+serial)
		m.CharFile(m.Function(adapter, 0, "ftdi_sio"), "tty", "ttyUSB0", numbers)
		return adapter
	}
	m.Unplug(adapter)
	adapter = plug("B")
	const reason = ": a claim for usb-0403-6001-a-ttyusb still has the device numbers of ttyUSB0; delete that claim's pod"
	finds(t, m.settled(`path: /dev/ttyUSB*`, `usb: {id: "0403:*"}`), "a usb-0403-6001-b-ttyusb"+reason, "b usb-0403-6001-b"+reason)
	m.Unplug(adapter)
	plug("A")
	finds(t, m.settled(`path: /dev/ttyUSB*`), "a usb-0403-6001-a-ttyusb ttyUSB0")
}

func TestAPartitionOfALaterDiskIsKeptBack(t *testing.T) {
	m := newMachine(t).watch(hardware.History{})
	drive := m.NewDrive()
	disk := drive.Plug(bay1+"sda", "wwid=naa.1")
	m.claim(m.settled(`path: /dev/sda`)[0], "vision")
	m.Unplug(disk)
	drive.Partition(1, mebi, mebi).Plug(drive.Plug(bay2+"sda", "wwid=naa.2") + "/sda1")
	finds(t, m.settled(`path: /dev/sda1`), "a disk-naa-2-part1: a claim for disk-naa-1 still has the device numbers of sda; delete that claim's pod")
}
