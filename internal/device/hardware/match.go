//go:build linux

package hardware

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Hubs and bridges are never devices: in sysfs they hold all that is plugged into them.
const (
	usbHubClass    = "09"
	pciBridgeClass = "06"
)

// A match is a device that may yet be skipped.
type match struct {
	Device
	lineage
	// lent has the companions, which it does not have to itself.
	lent []File
}

func (s *scan) matches(rule *berth.DeviceRule) (matches []*match) {
	switch spec := rule.Spec; {
	case spec.Path != "":
		matches = s.matchPath(spec.Path)
	case spec.USB != nil:
		matches = s.matchUSB(*spec.USB)
	case spec.PCI != nil:
		matches = s.matchPCI(*spec.PCI)
	case spec.Interface != nil:
		matches = s.matchInterface(*spec.Interface)
	}
	for _, m := range matches {
		m.Rule, m.lineage = rule, s.lineageOf(m.Place)
	}
	for _, pattern := range rule.Spec.Companions {
		s.accompany(matches, pattern)
	}
	return matches
}

func (s *scan) matchPath(pattern string) (matches []*match) {
	seen := map[string]bool{}
	for _, f := range s.glob(pattern) {
		if !seen[f.place] {
			seen[f.place] = true
			matches = append(matches, &match{Device: Device{Source: f.Path, Place: f.place, Extent: s.extentOf(s.reach(f)), Files: []File{f}}})
		}
	}
	return matches
}

func hasID(wanted, vendor, product string) bool {
	matches, _ := path.Match(strings.ToLower(wanted), vendor+":"+product) // the rule has been checked
	return matches || wanted == ""
}

func (s *scan) matchUSB(selector berth.USBSelector) (matches []*match) {
	for port, place := range s.links("bus/usb/devices") {
		vendor := s.text(place, "idVendor")
		if vendor != "" && hasID(selector.ID, vendor, s.text(place, "idProduct")) && s.text(place, "bDeviceClass") != usbHubClass &&
			(selector.Serial == "" || selector.Serial == s.text(place, "serial")) {
			matches = append(matches, s.whole("usb "+port, place))
		}
	}
	return matches
}

func (t tree) hex(place, name string) string { return strings.TrimPrefix(t.text(place, name), "0x") }

func (s *scan) matchPCI(selector berth.PCISelector) (matches []*match) {
	for address, place := range s.links("bus/pci/devices") {
		class := s.hex(place, "class")
		if class == "" || strings.HasPrefix(class, pciBridgeClass) || !strings.HasPrefix(class, strings.ToLower(selector.Class)) ||
			!hasID(selector.ID, s.hex(place, "vendor"), s.hex(place, "device")) {
			continue
		}
		matches = append(matches, s.whole("pci "+address, place))
	}
	return matches
}

// whole is a USB device or a PCI function, with all its files.
func (s *scan) whole(source, place string) *match {
	m := &match{Device: Device{Source: source, Place: place, Extent: s.extentOf(place), Files: s.filesUnder(place)}}
	// VFIO's files are not below the function. That of the group opens every function in it.
	if driver := s.called(place, "driver"); strings.Contains(strings.ReplaceAll(driver, "_", "-"), "vfio-pci") {
		if group, found := s.file("/dev/vfio/" + s.called(place, "iommu_group")); found {
			m.Files, m.Extent = slices.Insert(m.Files, 0, group), append(m.Extent, group.place)
		}
		s.accompany([]*match{m}, "/dev/vfio/vfio")
	}
	if len(m.Files) > 0 {
		return m
	}
	switch interfaces, driver := s.interfacesUnder(place), s.called(place, "driver"); {
	case len(interfaces) > 0:
		m.Skipped = fmt.Sprintf("it has no device file, but a rule for interfaces can match its %s", interfaces[0].name)
	case driver == "":
		m.Skipped = "it has no device file, since no driver is bound to it"
	default:
		m.Skipped = fmt.Sprintf("its driver %s makes no device file for it", driver)
	}
	return m
}

func (s *scan) matchInterface(selector berth.InterfaceSelector) (matches []*match) {
	address, _ := net.ParseMAC(selector.HardwareAddress) // the rule has been checked
	for _, i := range s.interfaces() {
		if named, _ := path.Match(selector.Name, i.name); (named || selector.Name == "") &&
			(selector.Driver == "" || selector.Driver == s.lineageOf(i.place).driver) &&
			(address == nil || address.String() == s.text(i.place, "address")) {
			matches = append(matches, &match{Device: Device{Source: i.name, Place: i.place, Extent: []string{i.place}, Interface: i.name, Skipped: s.immovable(i.place)}})
		}
	}
	return matches
}

func (s *scan) immovable(place string) string {
	if kind := s.variable(place, "DEVTYPE"); slices.Contains([]string{"bond", "bridge", "wlan"}, kind) {
		return "Linux does not move a " + kind + " interface to another namespace"
	}
	return ""
}

func (s *scan) accompany(matches []*match, pattern string) {
	files, plain := s.glob(pattern), !strings.ContainsAny(pattern, `*?[`)
	for _, m := range matches {
		if plain && len(files) == 0 && m.Skipped == "" {
			m.Skipped = "its companion " + pattern + " is missing"
		}
	}
	for _, f := range files {
		hardware := s.lineageOf(f.place).hardware()
		for _, m := range matches {
			if (plain || hardware == m.hardware()) && !slices.ContainsFunc(m.Files, func(own File) bool { return own.place == f.place }) {
				m.Files, m.lent = append(m.Files, f), append(m.lent, f)
			}
		}
	}
}
