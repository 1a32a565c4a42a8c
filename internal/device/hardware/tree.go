//go:build linux

package hardware

import (
	"cmp"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// A tree is sysfs. A place is a folder in it, with no link in its path, such as devices/virtual/misc/kvm.
// What cannot be read is empty, since any device can vanish between two reads.
type tree struct{ fs.ReadLinkFS }

func newTree(root string) tree { return tree{os.DirFS(filepath.Join(root, "sys")).(fs.ReadLinkFS)} }

func (t tree) text(place, name string) string {
	if place == "" {
		return ""
	}
	data, _ := fs.ReadFile(t, path.Join(place, name))
	return strings.TrimSpace(string(data))
}

func (t tree) number(place, name string) int64 {
	n, _ := strconv.ParseInt(t.text(place, name), 10, 64)
	return n
}

// variable returns one of those that the kernel tells udev.
func (t tree) variable(place, name string) string {
	for line := range strings.Lines(t.text(place, "uevent")) {
		if value, found := strings.CutPrefix(line, name+"="); found {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// follow returns the place to which a link leads. All of sysfs's links are relative.
func (t tree) follow(place, link string) string {
	target, err := t.ReadLink(path.Join(place, link))
	if err != nil {
		return ""
	}
	return path.Join(place, target)
}

// called returns the last part of a link's target, which names a subsystem, a driver or a group.
func (t tree) called(place, link string) string {
	if target := t.follow(place, link); target != "" {
		return path.Base(target)
	}
	return ""
}

func (t tree) entries(folder string) (names []string) {
	entries, _ := fs.ReadDir(t, folder)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// links yields the names of a folder's links, and where they lead.
func (t tree) links(folder string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for _, name := range t.entries(folder) {
			if place := t.follow(folder, name); place != "" && !yield(name, place) {
				return
			}
		}
	}
}

// upward yields a place and then each one that it is in.
func upward(place string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for strings.Contains(place, "/") && yield(place) {
			place = path.Dir(place)
		}
	}
}

func within(place, outer string) bool {
	rest, found := strings.CutPrefix(place, outer)
	return found && outer != "" && (rest == "" || rest[0] == '/')
}

// A lineage is the hardware through which a place is reached. What it lacks is empty.
type lineage struct {
	// usb and pci are the nearest USB device and PCI function.
	usb, pci string
	// usbFunction is the USB device's interface, and driver the nearest that is bound.
	usbFunction, driver string
}

// hardware is what somebody would call the device: the one on the nearest bus.
func (l lineage) hardware() string {
	if l.usb != "" {
		return l.usb
	}
	return l.pci
}

// lineageOf remembers its answers, since devices share most of the way.
func (s *scan) lineageOf(place string) lineage {
	l, known := s.lineages[place]
	if known || !strings.Contains(place, "/") {
		return l
	}
	subsystem, parent := s.called(place, "subsystem"), path.Dir(place)
	if controllers := s.controllers(place); len(controllers) > 0 {
		parent = controllers[0]
	}
	switch l = s.lineageOf(parent); {
	case subsystem == "pci":
		l = lineage{pci: place}
	case subsystem == "usb" && strings.Contains(path.Base(place), ":"):
		l.usbFunction = place
	case subsystem == "usb":
		l = lineage{pci: l.pci, usb: place}
	}
	// The drivers of serial-base are only the kernel's own scaffolding.
	if subsystem != "" && subsystem != "serial-base" {
		l.driver = cmp.Or(s.called(place, "driver"), l.driver)
	}
	s.lineages[place] = l
	return l
}

// controllers returns those of an NVMe namespace with multipath, which sysfs does not put below them.
func (t tree) controllers(place string) (controllers []string) {
	for at := range upward(place) {
		if path.Dir(at) != "devices/virtual/nvme-subsystem" {
			continue
		}
		for name, controller := range t.links(at) {
			if strings.HasPrefix(name, "nvme") {
				controllers = append(controllers, controller)
			}
		}
	}
	return controllers
}
