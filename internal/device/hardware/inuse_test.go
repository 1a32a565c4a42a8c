//go:build linux

package hardware_test

import (
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/berth-dev/berth/internal/device/hardware"
	"github.com/berth-dev/berth/internal/testsupport/verify"
)

func TestDisksInUseAreNeverOffered(t *testing.T) {
	m := newMachine(t)
	controller := m.PCI(root0, "0000:00:17.0", "8086:a352", "010601", "driver=ahci")
	disks := map[string]string{}
	for i, name := range []string{"sda", "sdb", "sdc", "sdd", "sde"} {
		drive := m.Add(fmt.Sprintf("%s/host%[2]d/%[2]d:0:0:0", controller, i), "scsi", "driver=sd", "wwid=naa.500"+name, "model=ST4000")
		disks[name] = m.File(drive, "block", name, "size=2097152")
		m.File(drive, "scsi_generic", fmt.Sprint("sg", i))
	}
	root := m.Partition(disks["sda"], 1)
	m.Partition(disks["sda"], 2)
	m.Partition(disks["sdb"], 1)
	m.Link(disks["sdb"]+"/holders/dm-0", m.File(virtual, "block", "dm-0", "dm/name=vg-data"))
	m.Write("proc/1/mountinfo", "30 1 "+m.Numbers(root)+" / / rw - ext4 /dev/root rw", "31 30 0:40 / /srv\\040data rw - btrfs /dev/sdc rw")
	m.Write("proc/swaps", "Filename Type Size Used Priority", "/dev/sdd     partition\t1024\t0\t-2")

	found := m.survey(`path: /dev/sd*, allowDataFor: vision`)
	finds(t, found,
		"a disk-naa-500sda: sda1 is mounted at /", "a disk-naa-500sdb: sdb is part of dm-0", "a disk-naa-500sdc: sdc is mounted at /srv data", "a disk-naa-500sdd: sdd is swap",
		"a disk-naa-500sde sde", "a disk-naa-500sda-part1: sda1 is mounted at /", "a disk-naa-500sda-part2 sda2", "a disk-naa-500sdb-part1: sdb is part of dm-0")
	describes(t, found[4], "class=010601, device=disk-naa-500sde, driver=sd, model=ST4000, path=/dev/sde, productID=a352, pciBusID=0000:00:17.0, pcieRoot=pci0000:00, "+
		"rule=a, subsystem=block, vendor=8086, vendorID=8086, wwid=naa.500sde, size:1Gi")
	finds(t, m.survey(`path: /dev/sg0`, `pci: {class: "01"}`, `path: /dev/sde, companions: [/dev/sda]`, `path: /dev/sde, allowDataFor: vision`, `path: /dev/sg4`),
		"a pci-0000-00-17-0-sg: sda1 is mounted at /", "b pci-0000-00-17-0: sdb is part of dm-0", "c disk-naa-500sde: sda1 is mounted at /",
		"d disk-naa-500sde sde", "e pci-0000-00-17-0-sg-5: it overlaps disk-naa-500sde of rule d")

	// The pod of a held disk may build on it, but the host may not mount it.
	m.hold(found[1])
	m.hold(found[2])
	finds(t, m.survey(`path: "/dev/sd[bc]"`), "a disk-naa-500sdb sdb", "a disk-naa-500sdc: sdc is mounted at /srv data")

	m.held[found[1].Name] = hardware.Hold{Place: found[1].Place, Lapsed: true}
	finds(t, m.survey(`path: /dev/sdb`), "a disk-naa-500sdb: sdb is part of dm-0")

	// This is how the kubelet gives a pod a raw block volume.
	m.Write("proc/1/mountinfo", "28 1 0:9 / /dev rw - devtmpfs udev rw", "32 1 0:9 /sde /var/lib/kubelet/volume rw - devtmpfs udev rw")
	m.File(virtual, "block", "loop0", "loop/backing_file=/dev/sde")
	finds(t, m.survey(`path: /dev/sde`, `path: /dev/loop0`), "a disk-naa-500sde: sde is mounted at /var/lib/kubelet/volume", "b loop0: loop0 is a loop over another disk")

	verify.Must(t, os.Remove(filepath.Join(m.Root, "proc/1/mountinfo")))
	if d := m.survey(`path: /dev/sde`)[0]; !strings.Contains(d.Skipped, "mounts cannot be read") {
		t.Errorf("without the host's mounts, a disk is skipped for %q", d.Skipped)
	}
}

func TestTwoPathsToADiskAreOneDevice(t *testing.T) {
	m := newMachine(t)
	var partition string
	for i, name := range []string{"sda", "sdb"} {
		partition = m.Partition(m.File(m.Add(fmt.Sprint(m.PCI(root0, fmt.Sprintf("0000:0%d:00.0", i+1), "1000:0097", "010700"), "/host0"), "scsi", "wwid=naa.1"), "block", name), 1)
	}
	finds(t, m.survey(`path: "/dev/sd?", allowDataFor: vision`, `path: /dev/sdb1`), "a disk-naa-1 sda", "a disk-naa-1: it is another way to disk-naa-1", "b disk-naa-1-part1: it overlaps disk-naa-1 of rule a")
	m.Write("proc/1/mountinfo", "30 1 "+m.Numbers(partition)+" / / rw - ext4 /dev/root rw")
	finds(t, m.survey(`path: /dev/sda*`), "a disk-naa-1: sdb1 is mounted at /", "a disk-naa-1-part1: sdb1 is mounted at /")
}

func TestAnNVMeDriveWithMultipathIsOneDevice(t *testing.T) {
	m := newMachine(t)
	controller := m.File(m.PCI(root0, "0000:03:00.0", "144d:a80a", "010802", "driver=nvme"), "nvme", "nvme0")
	const subsystem = virtual + "/nvme-subsystem/nvme-subsys0"
	m.Link(subsystem+"/nvme0", controller)
	disk := m.File(subsystem, "block", "nvme0n1", "wwid=eui.1")
	finds(t, m.survey(`pci: {class: "0108"}`, `path: /dev/nvme0n1`), "a pci-0000-03-00-0 nvme0 nvme0n1", "b disk-eui-1: it overlaps pci-0000-03-00-0 of rule a")
	finds(t, m.survey(`path: /dev/nvme0n1`, `path: /dev/nvme0`), "a disk-eui-1 nvme0n1", "b pci-0000-03-00-0-nvme: it overlaps disk-eui-1 of rule a")
	m.Write("proc/1/mountinfo", "30 1 "+m.Numbers(disk)+" / / rw - ext4 /dev/root rw")
	finds(t, m.survey(`pci: {class: "0108"}`, `path: /dev/nvme0`), "a pci-0000-03-00-0: nvme0n1 is mounted at /", "b pci-0000-03-00-0-nvme: nvme0n1 is mounted at /")
}

// ZFS and Ceph hold disks in this way.
func TestADiskThatIsOpenExclusivelyIsInUse(t *testing.T) {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		t.Skip("this needs a loop device: ", err)
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	verify.Must(t, err)
	name := fmt.Sprint("loop", number)
	finds(t, survey(t, "/", nil, "path: /dev/"+name), "a "+name+" "+name)
	user, err := os.OpenFile("/dev/"+name, os.O_EXCL, 0)
	verify.Must(t, err)
	defer user.Close()
	finds(t, survey(t, "/", nil, "path: /dev/"+name), fmt.Sprintf("a %s: %[1]s is in use: something has it open exclusively", name))
}

// The kernel's tables are real, in a namespace that ends with the test's thread.
func TestInterfacesInUseAreNeverOffered(t *testing.T) {
	m := newMachine(t)
	runtime.LockOSThread()
	pod, err := netns.New()
	verify.Must(t, err)
	defer pod.Close()
	verify.Must(t, unix.Unshare(unix.CLONE_NEWNET))
	add := func(parent, name string, attributes ...string) netlink.Link {
		link := &netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: name, TxQLen: -1}, PeerName: name + "peer", PeerTxQLen: -1}
		if name == "cali1" {
			link.PeerNamespace = netlink.NsFd(pod)
		}
		verify.Must(t, netlink.LinkAdd(link))
		verify.Must(t, netlink.LinkSetUp(link))
		m.Interface(parent, name, attributes...)
		return link
	}
	address := func(link netlink.Link, text string) {
		parsed, err := netlink.ParseAddr(text)
		verify.Must(t, err)
		verify.Must(t, netlink.AddrAdd(link, parsed))
	}
	card := func(function int, attributes ...string) string {
		return m.PCI(root1, fmt.Sprint("0000:41:00.", function), "8086:1572", "020000", append(attributes, "driver=i40e", "numa_node=1")...)
	}
	m.Interface(virtual, "lo")
	address(add(card(0), "eth0"), "192.0.2.5/24")
	address(add(card(1), "eth1", "address=02:00:00:00:00:0a", "speed=10000"), "fe80::5/64")
	address(add(card(2), "eth2"), "2001:db8::5/64")
	_, network, _ := net.ParseCIDR("198.51.100.0/24")
	verify.Must(t, netlink.RouteAdd(&netlink.Route{LinkIndex: add(card(3), "eth3").Attrs().Index, Dst: network, Table: 77, Scope: netlink.SCOPE_LINK}))
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "br0", TxQLen: -1}}
	verify.Must(t, netlink.LinkAdd(bridge))
	m.Interface(virtual, "br0", "uevent=DEVTYPE=bridge")
	verify.Must(t, netlink.LinkSetMaster(add(card(4), "eth4"), bridge))
	add(card(5), "eth5", "upper_eth5.7=")
	add(card(6, "sriov_numvfs=4"), "eth6")
	add(virtual, "cali1")
	m.Write("var/run/netns/being-made")
	m.Symlink("var/run/netns/pod", fmt.Sprint("/proc/self/fd/", int(pod)))
	verify.Must(t, netlink.LinkAdd(&netlink.Macvlan{LinkAttrs: netlink.LinkAttrs{Name: "net1", ParentIndex: add(card(7), "eth7").Attrs().Index, Namespace: netlink.NsFd(pod), TxQLen: -1}}))
	address(add(m.Function(m.USB(m.hub, "1-1", "0bda:8153"), 0, "r8152"), "usb0"), "203.0.113.5/24")
	m.Interface(virtual, "gone")

	found := m.survey(`interface: {name: "*"}`)
	finds(t, found,
		"a net-lo: lo is the host's loopback",
		"a net-br0: Linux does not move a bridge interface to another namespace",
		"a pci-0000-41-00-0-net: eth0 has the host's address 192.0.2.5",
		"a pci-0000-41-00-1-net",
		"a pci-0000-41-00-2-net: eth2 has the host's address 2001:db8::5",
		"a pci-0000-41-00-3-net: eth3 carries the host's route to 198.51.100.0/24",
		"a pci-0000-41-00-4-net: eth4 is a port of a bridge or a bond",
		"a pci-0000-41-00-5-net: eth5 carries eth5.7",
		"a pci-0000-41-00-6-net: eth6 carries virtual functions, which a rule can match instead",
		"a pci-0000-41-00-7-net: eth7 carries a macvlan interface in another network namespace",
		"a net-gone: gone may be in use: Link not found",
		"a usb-0bda-8153-port-1-1-net: usb0 has the host's address 203.0.113.5",
		"a net-cali1: cali1 leads into another network namespace, as that of a pod does")
	describes(t, found[3], "class=020000, device=pci-0000-41-00-1-net, driver=i40e, hardwareAddress=02:00:00:00:00:0a, interfaceName=eth1, linkSpeedMbps=10000, model=1572, productID=1572, "+
		"numaNode=1, pciBusID=0000:41:00.1, pcieRoot=pci0000:40, rule=a, subsystem=net, vendor=8086, vendorID=8086")
	finds(t, m.survey(`interface: {driver: i40e, hardwareAddress: 02-00-00-00-00-0A}`, `interface: {driver: iavf}`), "a pci-0000-41-00-1-net")
	// With its raw file, or that of its hub, a pod could take the adapter from the host.
	finds(t, m.survey(`usb: {id: "0bda:8153"}`, `path: /dev/bus/usb/001/001`),
		"a usb-0bda-8153-port-1-1: usb0 has the host's address 203.0.113.5", "b usb-1d6b-0002-port-usb1: usb0 has the host's address 203.0.113.5")
}

// Each expectation comes from the machine, by another way than the survey's.
func TestThisMachine(t *testing.T) {
	null := survey(t, "/", nil, `path: /dev/null`)
	finds(t, null, "a null null")
	if null[0].Files[0].Major != 1 || null[0].Files[0].Minor != 3 {
		t.Errorf("/dev/null is %+v", null[0].Files[0])
	}

	found := survey(t, "/", nil, `interface: {name: "*"}`)
	interfaces, err := net.Interfaces()
	verify.Must(t, err)
	for _, own := range interfaces {
		addresses, err := own.Addrs()
		verify.Must(t, err)
		used := slices.ContainsFunc(addresses, func(a net.Addr) bool { return !a.(*net.IPNet).IP.IsLinkLocalUnicast() })
		if i := slices.IndexFunc(found, func(d hardware.Device) bool { return d.Interface == own.Name }); i < 0 || used && found[i].Skipped == "" {
			t.Errorf("interface %s with addresses %v is number %d of %+v", own.Name, addresses, i, found)
		}
	}

	found = survey(t, "/", nil, `pci: {id: "*:*"}, allowDataFor: nobody`) // so that no disk is read
	functions, err := filepath.Glob("/sys/bus/pci/devices/*")
	verify.Must(t, err)
	for _, function := range functions {
		class, err := os.ReadFile(function + "/class")
		verify.Must(t, err)
		listed := slices.ContainsFunc(found, func(d hardware.Device) bool {
			return d.Source == "pci "+path.Base(function) && "0x"+*d.Attributes["class"].StringValue+"\n" == string(class)
		})
		if listed == strings.HasPrefix(string(class), "0x06") {
			t.Errorf("%s of class %s: listed is %t", function, class, listed)
		}
	}

	var stat unix.Stat_t
	verify.Must(t, unix.Stat("/", &stat))
	if place, err := os.Readlink(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev))); err == nil {
		for _, d := range survey(t, "/", nil, "path: /dev/"+path.Base(place)) {
			if !strings.Contains(d.Skipped, "is mounted at") {
				t.Errorf("the disk of / is skipped for %q", d.Skipped)
			}
		}
	}
}
