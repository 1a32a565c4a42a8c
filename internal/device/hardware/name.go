//go:build linux

package hardware

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// maxName leaves room for a twin's mark and a share's number, within a DNS label.
const maxName = 48

var (
	notInNames = regexp.MustCompile(`[^a-z0-9]+`)
	twinMark   = regexp.MustCompile(`^[0-9a-f]{6}$`)
	digits     = regexp.MustCompile(`[0-9]+`)
)

func digest(text string) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(text))) }

// slug never has two dashes in a row, which the names of shares rely on. Claims hold devices by these
// names, so they must come out the same in every release.
func slug(identity string) string {
	name := strings.Trim(notInNames.ReplaceAllString(strings.ToLower(identity), "-"), "-")
	if len(name) > maxName || name == "" {
		name = strings.TrimPrefix(strings.TrimSuffix(name[:min(len(name), maxName-7)], "-")+"-"+digest(identity), "-")
	}
	return name
}

// name gives each match its name. Twins, such as two adapters with one serial number, are told apart by
// where they are plugged in. A held device keeps its name when its twin comes or goes.
func (s *scan) name(matches []*match, held map[string]Hold) {
	named := map[string][]*match{}
	for _, m := range matches {
		name := slug(s.identity(m))
		named[name] = append(named[name], m)
	}
	for name, namesakes := range named {
		// A twin may be in a pod, or unplugged for now.
		heldTwin := held[name].Away
		for other := range held {
			mark, found := strings.CutPrefix(other, name+"-")
			heldTwin = heldTwin || found && twinMark.MatchString(mark)
		}
		for _, m := range namesakes {
			twin := heldTwin || slices.ContainsFunc(namesakes, func(other *match) bool { return !slices.Contains(m.Extent, other.Place) && other.Place != m.Place })
			m.Name = name
			if twin && (held[name].Place != m.Place || held[name].Away) {
				m.Name += "-" + digest(m.socket())
			}
		}
	}
}

// socket is as much of a place as tells it from its twins', without the kernel's numbers where that can be.
func (m *match) socket() string {
	if m.hardware() == "" || m.Interface != "" {
		return m.Place
	}
	if drive, _, isDisk := strings.Cut(m.Place, "/block/"); isDisk {
		return drive
	}
	return m.hardware()
}

// identity leaves out the numbers that the kernel hands out in the order in which it meets devices.
func (s *scan) identity(m *match) string {
	hardware := m.hardware()
	switch {
	case m.Interface != "" && hardware == "":
		return "net " + m.Interface
	case m.Interface != "":
		return s.hardwareIdentity(m.lineage) + " net " + s.portOf(m.Place)
	case m.Place == hardware:
		return s.hardwareIdentity(m.lineage)
	}
	f := m.Files[0]
	if disk, partition := s.diskOf(f); s.diskID(disk) != "" {
		return "disk " + s.diskID(disk) + partition
	}
	if hardware == "" || s.variable(f.place, "DEVNAME") == "" {
		return strings.TrimPrefix(f.HostPath, "/dev/")
	}
	return s.hardwareIdentity(m.lineage) + " " + s.roleOf(f, cmp.Or(m.usbFunction, hardware))
}

func (s *scan) hardwareIdentity(l lineage) string {
	if l.usb == "" {
		return "pci " + path.Base(l.pci)
	}
	identity := fmt.Sprint("usb ", s.text(l.usb, "idVendor"), " ", s.text(l.usb, "idProduct"), " ", cmp.Or(s.text(l.usb, "serial"), "port "+path.Base(l.usb)))
	if function := strings.TrimLeft(s.text(l.usbFunction, "bInterfaceNumber"), "0"); function != "" {
		identity += " if" + function
	}
	return identity
}

// portOf tells apart the interfaces of one function.
func (s *scan) portOf(place string) string {
	return cmp.Or(s.text(place, "phys_port_name"), strings.TrimLeft(s.text(place, "dev_port"), "0"))
}

// roleOf is the sort of a file, such as ttyUSB, and its rank among the function's files of that sort.
func (s *scan) roleOf(f File, function string) string {
	sort := func(place string) string {
		name := path.Base(place)
		if f.Block && (strings.HasPrefix(name, "sd") || strings.HasPrefix(name, "vd")) {
			return "disk" // these count in letters
		}
		return digits.ReplaceAllString(name, "")
	}
	own, partition := s.diskOf(f)
	own = cmp.Or(own, f.place)
	role, rank := sort(own), 1
	for _, e := range s.files() {
		if e.place == own {
			break
		}
		if e.block == f.Block && e.under(function) && sort(e.place) == role && s.text(e.place, "partition") == "" {
			rank++
		}
	}
	if rank > 1 {
		role += fmt.Sprint(" ", rank)
	}
	return role + partition
}

// diskOf returns the whole disk of a block device, and words for the partition if it is one.
func (s *scan) diskOf(f File) (disk, partition string) {
	if !f.Block {
		return "", ""
	}
	if number := s.text(f.place, "partition"); number != "" {
		return path.Dir(f.place), " part" + number
	}
	return f.place, ""
}

func (s *scan) diskID(disk string) string {
	return cmp.Or(s.wwid(disk), s.text(disk, "serial"), s.text(disk, "dm/name"))
}
