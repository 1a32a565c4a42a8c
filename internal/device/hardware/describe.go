//go:build linux

package hardware

import (
	"cmp"
	"path"
	"strconv"
	"strings"

	"github.com/jaypipes/pcidb"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/deviceattribute"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/device/devicerule"
)

const sectorSize = 512

// describe leaves out the speed of a PCIe link, since reading that wakes a device that sleeps.
func (s *scan) describe(m *match) {
	d := &m.Device
	d.Attributes, d.Capacity = map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{}, map[resourceapi.QualifiedName]resource.Quantity{}
	d.set(berth.RuleAttribute, d.Rule.Name)
	d.set(devicerule.DeviceAttribute, d.Name)
	d.set("subsystem", s.called(d.Place, "subsystem"))
	d.set("driver", m.driver)
	if m.pci != "" {
		s.describePCI(d, m.pci, m.usb == "")
	}
	if m.usb != "" {
		s.describeUSB(d, m.usb)
	}
	if d.Interface != "" {
		d.set("interfaceName", d.Interface)
		d.set("hardwareAddress", s.text(d.Place, "address"))
		delete(d.Attributes, "linkSpeedMbps") // that of the USB bus
		d.setNumber("linkSpeedMbps", s.number(d.Place, "speed"))
	} else if len(d.Files) > 0 {
		d.set("path", d.Files[0].Path)
		s.describeDisk(d, d.Files[0])
	}
	for name, value := range d.Rule.Spec.Attributes {
		d.Attributes[resourceapi.QualifiedName(name)] = resourceapi.DeviceAttribute{StringValue: value.StringValue, IntValue: value.IntValue, BoolValue: value.BoolValue, VersionValue: value.VersionValue}
	}
	for name, amount := range d.Rule.Spec.Capacity {
		d.Capacity[resourceapi.QualifiedName(name)] = amount
	}
}

// describePCI has only the way to the function if the device is one on USB, behind it.
func (s *scan) describePCI(d *Device, function string, isDevice bool) {
	address, sysfs := path.Base(function), deviceattribute.WithFS(s.tree)
	add := func(attribute deviceattribute.DeviceAttribute, unknown error) {
		if unknown == nil {
			d.Attributes[attribute.Name] = attribute.Value
		}
	}
	add(deviceattribute.GetPCIeRootAttributeByPCIBusID(address, sysfs))
	add(deviceattribute.GetNUMANodeAttributeByPCIBusID(address, deviceattribute.ScalarAttribute, sysfs))
	if !isDevice {
		return
	}
	add(deviceattribute.GetPCIBusIDAttribute(address))
	vendorID, productID := s.hex(function, "vendor"), s.hex(function, "device")
	vendor, model := s.pciNames(vendorID, productID)
	d.identify(vendorID, productID, vendor, cmp.Or(s.text(function, "product_name"), model))
	d.set("class", s.hex(function, "class"))
	d.set("serial", s.text(function, "serial_number"))
	d.setBytes("memory", s.number(function, "mem_info_vram_total"))
}

func (s *scan) describeUSB(d *Device, place string) {
	d.identify(s.text(place, "idVendor"), s.text(place, "idProduct"), s.text(place, "manufacturer"), s.text(place, "product"))
	d.set("serial", s.text(place, "serial"))
	speed, _ := strconv.ParseFloat(s.text(place, "speed"), 64) // the slowest is 1.5
	d.setNumber("linkSpeedMbps", int64(speed))
	// Every USB device has the driver usb. What tells them apart is that of the first function.
	if d.Place == place {
		for _, name := range s.entries(place) {
			if driver := s.called(path.Join(place, name), "driver"); strings.Contains(name, ":") && driver != "" {
				d.set("driver", driver)
				break
			}
		}
	}
}

// describeDisk prefers what a disk says of itself to what its adapter does.
func (s *scan) describeDisk(d *Device, f File) {
	if disk, _ := s.diskOf(f); disk != "" {
		d.set("model", s.text(disk, "device/model"))
		d.set("serial", cmp.Or(s.text(disk, "serial"), s.text(disk, "device/serial")))
		d.set("wwid", s.wwid(disk))
		d.setBytes("size", s.number(f.place, "size")*sectorSize)
	}
}

func (d *Device) identify(vendorID, productID, vendor, model string) {
	d.set("vendorID", vendorID)
	d.set("productID", productID)
	d.set("vendor", cmp.Or(vendor, vendorID))
	d.set("model", cmp.Or(model, productID))
}

// set cuts text to what a ResourceSlice takes, since a device can say anything of itself.
func (d *Device) set(name resourceapi.QualifiedName, text string) {
	text = strings.ToValidUTF8(text[:min(len(text), resourceapi.DeviceAttributeMaxValueLength)], "")
	if text != "" {
		d.Attributes[name] = resourceapi.DeviceAttribute{StringValue: &text}
	}
}

func (d *Device) setNumber(name resourceapi.QualifiedName, n int64) {
	if n > 0 {
		d.Attributes[name] = resourceapi.DeviceAttribute{IntValue: &n}
	}
}

func (d *Device) setBytes(name resourceapi.QualifiedName, n int64) {
	if n > 0 {
		d.Capacity[name] = *resource.NewQuantity(n, resource.BinarySI)
	}
}

// pciNames looks in the host's pci.ids, if it has one. It keeps the answers and not the list, which is large.
func (m *Machine) pciNames(vendorID, productID string) (vendor, model string) {
	id := vendorID + ":" + productID
	if _, known := m.names[id]; !known {
		m.names[id] = [2]string{}
		if list, err := pcidb.New(pcidb.WithChroot(m.root), pcidb.WithCachePath(""), &pcidb.WithOption{EnableNetworkFetch: new(false)}); err == nil {
			if v := list.Vendors[vendorID]; v != nil {
				vendor = v.Name
			}
			if p := list.Products[vendorID+productID]; p != nil {
				model = p.Name
			}
			m.names[id] = [2]string{vendor, model}
		}
	}
	return m.names[id][0], m.names[id][1]
}
