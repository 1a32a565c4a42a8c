//go:build linux

package hardware

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/berth-dev/berth/internal/device/devicerule"
)

// A File is a device file.
type File struct {
	// Path is the name by which the rule found it, and HostPath the file to which that leads.
	Path, HostPath string
	Block          bool
	Major, Minor   uint32

	// place is made up from the numbers if the driver has none in sysfs.
	place    string
	instance string
}

func (f File) key() string {
	if f.Block {
		return fmt.Sprintf("dev/block/%d:%d", f.Major, f.Minor)
	}
	return fmt.Sprintf("dev/char/%d:%d", f.Major, f.Minor)
}

// An entry is what sysfs knows of a device file.
type entry struct {
	place string
	block bool
	// controllers has more places through which it is reached.
	controllers []string
}

func (e entry) under(outer string) bool {
	return within(e.place, outer) || slices.ContainsFunc(e.controllers, func(controller string) bool { return within(controller, outer) })
}

// allEntries returns them in the order of their places, with tty9 before tty10.
func (t tree) allEntries() (entries []entry) {
	for _, folder := range []string{"dev/char", "dev/block"} {
		for _, place := range t.links(folder) {
			entries = append(entries, entry{place, folder == "dev/block", t.controllers(place)})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return byNumber(a.place, b.place) })
	return entries
}

func byNumber(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// file follows links as the host would, and finds nothing but a device file under /dev.
func (s *scan) file(name string) (File, bool) {
	resolved, err := securejoin.SecureJoin(s.root, name)
	var stat unix.Stat_t
	if err != nil || unix.Stat(resolved, &stat) != nil {
		return File{}, false
	}
	kind, number := stat.Mode&unix.S_IFMT, uint64(stat.Rdev) //nolint:unconvert // it has 32 bits on some machines
	f := File{Path: name, HostPath: path.Join("/", strings.TrimPrefix(resolved, s.root)), Block: kind == unix.S_IFBLK, Major: unix.Major(number), Minor: unix.Minor(number)}
	f.place = s.placeOf(f.key())
	f.instance = s.instanceOf(f.place)
	return f, (f.Block || kind == unix.S_IFCHR) && devicerule.InDev(f.Path) && devicerule.InDev(f.HostPath)
}

func (s *scan) glob(pattern string) (files []File) {
	names, _ := fs.Glob(os.DirFS(s.root), pattern[1:]) // the rule's patterns have been checked
	slices.SortFunc(names, byNumber)
	for _, name := range names {
		if f, found := s.file("/" + name); found {
			files = append(files, f)
		}
	}
	return files
}

// fileAt returns the one that the kernel made for a place.
func (s *scan) fileAt(place string) (File, bool) {
	f, found := s.file("/dev/" + s.variable(place, "DEVNAME"))
	return f, found && f.place == place
}

var (
	// secondary has the subsystems of files that come with a device, and are seldom what a program opens.
	secondary = []string{"bsg", "gpio", "i2c-dev", "media", "nvme-generic", "ptp", "scsi_generic"}
	// display has those of a GPU's files that are the host's console, and its monitors' buses.
	display = []string{"drm_dp_aux_dev", "graphics", "i2c-dev"}
)

// filesUnder has first the file that most programs want, and a USB device's raw one last.
func (s *scan) filesUnder(place string) []File {
	var main, others, raw []File
	subsystems := map[File]string{}
	for _, e := range s.files() {
		if !e.under(place) {
			continue
		}
		f, found := s.fileAt(e.place)
		switch subsystems[f] = s.called(e.place, "subsystem"); {
		case !found:
		case e.place == place:
			raw = append(raw, f)
		case slices.Contains(secondary, subsystems[f]):
			others = append(others, f)
		default:
			main = append(main, f)
		}
	}
	isGPU := slices.ContainsFunc(main, func(f File) bool { return subsystems[f] == "drm" })
	return slices.DeleteFunc(slices.Concat(main, others, raw), func(f File) bool { return isGPU && slices.Contains(display, subsystems[f]) })
}

// doors has the subsystems whose files are only other ways into their parent: a GPU, a disk or a drive.
var doors = []string{"bsg", "drm", "nvme-generic", "scsi_generic"}

// reach returns the place that a file gives power over.
func (s *scan) reach(f File) string {
	if slices.Contains(doors, s.called(f.place, "subsystem")) {
		return cmp.Or(s.follow(f.place, "device"), f.place)
	}
	return f.place
}

// extentOf adds to a place what is reached through it and that sysfs keeps elsewhere: NVMe namespaces with
// multipath, and the other paths to its disks.
func (s *scan) extentOf(place string) []string {
	extent := []string{place}
	for _, e := range s.files() {
		if (e.block || len(e.controllers) > 0) && e.under(place) {
			for _, other := range append([]string{e.place}, s.paths()[e.place]...) {
				if !within(other, place) && !slices.Contains(extent, other) {
					extent = append(extent, other)
				}
			}
		}
	}
	return extent
}

// HasOtherThanDevice reports whether the host has something at a path that is no device file.
func (m *Machine) HasOtherThanDevice(name string) bool {
	resolved, err := securejoin.SecureJoin(m.root, name)
	if err != nil {
		return true
	}
	info, err := os.Stat(resolved)
	return err == nil && info.Mode()&fs.ModeDevice == 0
}
