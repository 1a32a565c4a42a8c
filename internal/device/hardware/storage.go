//go:build linux

package hardware

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const (
	pciStorageClass = "01"
	usbStorageClass = "08"
)

// A Disk is a whole disk or a partition to which a device gives access.
type Disk struct {
	// Name is that of the whole disk. It is the best guess at the same disk after a reboot.
	Name string `json:"name"`
	// ID is never that of another disk. Of one that has no such ID of its own, it lasts only while it stays plugged in.
	ID string `json:"id"`
	// Start and End are a partition's sectors. Both are 0 for a whole disk.
	Start int64 `json:"start,omitempty"`
	End   int64 `json:"end,omitempty"`
	// Hidden is set if this stands for all the disks of a controller, since the host has no files for them.
	Hidden bool `json:"hidden,omitempty"`
}

// SharesSectors reports whether two are surely one disk, or overlapping parts of one.
func (d Disk) SharesSectors(other Disk) bool { return d.ID == other.ID && d.overlaps(other) }

// is reports whether two are surely the same disk or partition. A partition may have been resized.
func (d Disk) is(other Disk) bool {
	return d.ID == other.ID && d.Start == other.Start && (d.End == 0) == (other.End == 0)
}

// overlaps and covers go by the name, so that the history also applies after a reboot to a disk without an ID of its own.
func (d Disk) overlaps(other Disk) bool {
	return d.Name == other.Name && (d.End == 0 || other.End == 0 || d.Start < other.End && other.Start < d.End)
}

func (d Disk) covers(other Disk) bool {
	return d.Name == other.Name && (d.End == 0 || other.End != 0 && d.Start <= other.Start && other.End <= d.End)
}

// A foundDisk is one in this scan.
type foundDisk struct {
	Disk
	place string
	// lasting is set if its ID is its own.
	lasting bool
}

// disksOf returns what can hold data in some places, with no partition of a disk that is itself among them.
func (s *scan) disksOf(wanted map[string]stake) (disks []foundDisk) {
	places := slices.Sorted(maps.Keys(wanted))
	for _, e := range s.files() {
		if !e.block || !slices.ContainsFunc(places, e.under) || s.number(e.place, "size") == 0 {
			continue
		}
		// A disk comes before its partitions.
		d := s.diskAt(e.place)
		if !slices.ContainsFunc(disks, func(other foundDisk) bool { return other.ID == d.ID && other.covers(d.Disk) }) {
			disks = append(disks, d)
		}
	}
	for _, place := range places {
		for _, controller := range s.storageControllers(place) {
			if !slices.ContainsFunc(s.files(), func(e entry) bool { return e.block && e.under(controller) }) {
				name := slug(s.hardwareIdentity(s.lineageOf(controller)))
				disks = append(disks, foundDisk{Disk: Disk{Name: name, ID: s.boot + " " + s.instanceOf(controller), Hidden: true}, place: controller})
			}
		}
	}
	return disks
}

func (s *scan) diskAt(place string) foundDisk {
	whole, partition := s.diskOf(File{Block: true, place: place})
	file := File{Block: true, HostPath: "/dev/" + path.Base(whole), place: whole}
	d := foundDisk{place: place}
	d.Name = slug(s.identity(&match{Device: Device{Place: whole, Files: []File{file}}, lineage: s.lineageOf(whole)}))
	if partition != "" {
		d.Start = s.number(place, "start")
		d.End = d.Start + s.number(place, "size")
	}
	// Cheap drives share their t10 names, and a card reader's ID is not that of the card.
	d.ID = cmp.Or(s.wwid(whole), s.text(whole, "serial"), s.text(whole, "dm/uuid"), s.text(whole, "md/uuid"))
	if d.lasting = d.ID != "" && !strings.HasPrefix(d.ID, "t10.") && s.text(whole, "removable") != "1"; !d.lasting {
		d.ID = s.boot + " " + s.instanceOf(whole)
	}
	return d
}

// storageControllers returns those that a pod can drive itself through a place: by a USB device's raw file, or by VFIO.
func (s *scan) storageControllers(place string) (controllers []string) {
	switch s.called(place, "subsystem") {
	case "usb":
		for _, name := range s.entries(place) {
			if function := path.Join(place, name); s.text(function, "bInterfaceClass") == usbStorageClass {
				controllers = append(controllers, function)
			}
		}
	case "vfio":
		for _, function := range s.links(path.Join("kernel/iommu_groups", path.Base(place), "devices")) {
			if strings.HasPrefix(s.hex(function, "class"), pciStorageClass) {
				controllers = append(controllers, function)
			}
		}
	}
	return controllers
}

// checkData sets a device's Disks, and says why their data keeps it from being offered, if it does.
func (s *scan) checkData(m *match, wanted map[string]stake, hold Hold) (why string) {
	allowed := m.Rule.Spec.AllowDataFor
	if allowed != berth.EveryNamespace && hold.Namespace != "" && hold.Namespace != allowed {
		allowed = "" // the rule has changed since a claim got the device
	}
	m.Disks = []Disk{}
	for _, d := range s.disksOf(wanted) {
		m.Disks = append(m.Disks, d.Disk)
		name, foreign := path.Base(d.place), s.History.WrittenByOtherThan(allowed, d.Disk)
		switch {
		case hold.has(m, d), allowed != "" && !foreign:
		case d.Hidden:
			why = cmp.Or(why, name+" is storage whose disks the host cannot read, so it may hold data; to offer it anyway, set the rule's allowDataFor")
		case allowed != "":
			why = cmp.Or(why, s.notEmpty(d, "holds data that another namespace may have written; wipe it with zeros"))
		default:
			why = cmp.Or(why, s.notEmpty(d, "holds data; wipe it with zeros, or set the rule's allowDataFor"))
		}
	}
	return why
}

// has reports whether a disk is the very one that a claim was given, so that its data is the claim's own.
func (h Hold) has(m *match, d foundDisk) bool {
	if h.Disks == nil && h.Namespace != "" {
		// An earlier release prepared the claim. The disk is its own if it never left, or if the device is named for its ID.
		return h.Place == m.Place && !h.Lapsed || d.lasting && strings.HasPrefix(m.Name, d.Name)
	}
	return slices.ContainsFunc(h.Disks, d.is)
}
