//go:build linux

package hardwaretest

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	// Major is that of every device file but a Drive's. No driver has it, so opening one reaches nothing.
	Major = 4000
	// Virtual is the parent of what belongs to no hardware.
	Virtual = "devices/virtual"
)

// A Tree is one machine. Its methods take and return places in sysfs, and attributes as name=value.
type Tree struct {
	testing.TB
	Root  string
	minor uint32
	// outside has the links and device files that go with each place.
	outside map[string][]string
}

// New skips the test unless it may make device files.
func New(t testing.TB, root string) *Tree {
	if os.Geteuid() != 0 {
		t.Skip("only root can make device files")
	}
	tree := &Tree{TB: t, Root: root, outside: map[string][]string{}}
	tree.Write("proc/1/mountinfo", "26 1 0:24 / /proc rw - proc proc rw")
	return tree
}

func (t *Tree) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *Tree) prepare(name string) string {
	file := filepath.Join(t.Root, name)
	t.must(os.MkdirAll(filepath.Dir(file), 0o755))
	return file
}

// Write makes a file of lines, by its path from the root.
func (t *Tree) Write(name string, lines ...string) {
	t.must(os.WriteFile(t.prepare(name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}

// Symlink makes one with the given target, by its path from the root.
func (t *Tree) Symlink(name, target string) { t.must(os.Symlink(target, t.prepare(name))) }

// Link makes one of sysfs, which is relative and goes when its place does.
func (t *Tree) Link(name, place string) {
	target, err := filepath.Rel(path.Dir(name), place)
	t.must(err)
	t.Symlink(path.Join("sys", name), target)
	t.outside[place] = append(t.outside[place], path.Join("sys", name))
}

// Add makes a place. The attribute driver becomes a link.
func (t *Tree) Add(place, subsystem string, attributes ...string) string {
	t.Link(path.Join(place, "subsystem"), path.Join("class", subsystem))
	for _, attribute := range attributes {
		if name, value, _ := strings.Cut(attribute, "="); name == "driver" {
			t.Link(path.Join(place, name), path.Join("bus", subsystem, "drivers", value))
		} else {
			t.Write(path.Join("sys", place, name), value)
		}
	}
	return place
}

// PCI adds a function under a root complex, such as devices/pci0000:00, or under a bridge.
func (t *Tree) PCI(parent, address, id, class string, attributes ...string) string {
	vendor, product, _ := strings.Cut(id, ":")
	place := t.Add(path.Join(parent, address), "pci", append(attributes, "vendor=0x"+vendor, "device=0x"+product, "class=0x"+class)...)
	t.Link("bus/pci/devices/"+address, place)
	return place
}

// USB adds a device, with its raw file.
func (t *Tree) USB(parent, port, id string, attributes ...string) string {
	vendor, product, _ := strings.Cut(id, ":")
	place := t.Add(path.Join(parent, port), "usb", append(attributes, "driver=usb", "idVendor="+vendor, "idProduct="+product)...)
	t.node(place, "char", fmt.Sprintf("bus/usb/001/%03d", t.minor+1))
	t.Link("bus/usb/devices/"+port, place)
	return place
}

// Function adds an interface of a USB device.
func (t *Tree) Function(device string, number int, driver string) string {
	name := fmt.Sprint(path.Base(device), ":1.", number)
	place := t.Add(path.Join(device, name), "usb", "driver="+driver, fmt.Sprintf("bInterfaceNumber=%02x", number))
	t.Link("bus/usb/devices/"+name, place)
	return place
}

// SerialAdapter adds one of FTDI's with a port for each name.
func (t *Tree) SerialAdapter(parent, port, serial string, names ...string) string {
	device := t.USB(parent, port, "0403:6001", "serial="+serial, "manufacturer=FTDI", "product=FT232R USB UART", "speed=12")
	for i, name := range names {
		t.File(t.Add(path.Join(t.Function(device, i, "ftdi_sio"), name), "usb-serial", "driver=ftdi_sio"), "tty", name)
	}
	return device
}

// File adds a device file, by its name under /dev.
func (t *Tree) File(parent, subsystem, name string, attributes ...string) string {
	place := t.Add(path.Join(parent, subsystem, path.Base(name)), subsystem, attributes...)
	if parent != Virtual {
		t.Link(path.Join(place, "device"), parent)
	}
	if subsystem == "block" {
		return t.node(place, "block", name)
	}
	return t.node(place, "char", name)
}

// Partition adds one to a disk.
func (t *Tree) Partition(disk string, number int) string {
	name := fmt.Sprint(path.Base(disk), number)
	return t.node(t.Add(path.Join(disk, name), "block", fmt.Sprint("partition=", number), "size=2048"), "block", name)
}

func (t *Tree) node(place, kind, name string) string {
	t.minor++
	return t.numbered(place, kind, name, fmt.Sprint(Major, ":", t.minor))
}

func (t *Tree) numbered(place, kind, name, numbers string) string {
	t.Write(path.Join("sys", place, "uevent"), "DEVNAME="+name)
	t.Write(path.Join("sys", place, "dev"), numbers)
	t.mknod(t.prepare("dev/"+name), kind, numbers)
	t.outside[place] = append(t.outside[place], "dev/"+name)
	t.Link(path.Join("dev", kind, numbers), place)
	return place
}

func (t *Tree) mknod(file, kind, numbers string) {
	var major, minor uint32
	_, err := fmt.Sscanf(numbers, "%d:%d", &major, &minor)
	t.must(err)
	t.must(unix.Mknod(file, map[string]uint32{"char": unix.S_IFCHR, "block": unix.S_IFBLK}[kind]|0o660, int(unix.Mkdev(major, minor))))
}

// CharFile adds a character device with given numbers, such as those of one that was unplugged.
func (t *Tree) CharFile(parent, subsystem, name, numbers string) string {
	place := t.Add(path.Join(parent, subsystem, name), subsystem)
	t.Link(path.Join(place, "device"), parent)
	return t.numbered(place, "char", name, numbers)
}

// Numbers returns those of a place's device file, as major:minor.
func (t *Tree) Numbers(place string) string {
	data, err := os.ReadFile(filepath.Join(t.Root, "sys", place, "dev"))
	t.must(err)
	return strings.TrimSpace(string(data))
}

// Interface adds the folder of a network interface, and not the interface itself.
func (t *Tree) Interface(parent, name string, attributes ...string) string {
	place := t.Add(path.Join(parent, "net", name), "net", attributes...)
	if parent != Virtual {
		t.Link(path.Join(place, "device"), parent)
	}
	t.Link("class/net/"+name, place)
	return place
}

// Unplug removes a place and all that is under it.
func (t *Tree) Unplug(place string) {
	for under, names := range t.outside {
		if under == place || strings.HasPrefix(under, place+"/") {
			for _, name := range names {
				t.must(os.RemoveAll(filepath.Join(t.Root, name)))
			}
			delete(t.outside, under)
		}
	}
	t.must(os.RemoveAll(filepath.Join(t.Root, "sys", place)))
}
