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

	"github.com/berth-dev/berth/internal/devicerule"
)

// A File is a device file.
type File struct {
	// Path is the name by which the rule found it, and HostPath the file to which that leads.
	Path, HostPath string
	Block          bool
	Major, Minor   uint32

	// place is made up from the numbers if the driver has none in sysfs.
	place string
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
	f.place = cmp.Or(s.follow(path.Split(f.key())), f.key())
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

// filesUnder has a USB device's raw file last, since the others are what most programs want.
func (s *scan) filesUnder(place string) (files []File) {
	var raw []File
	for _, e := range s.files() {
		if !e.under(place) {
			continue
		}
		if f, found := s.fileAt(e.place); found && e.place == place {
			raw = append(raw, f)
		} else if found {
			files = append(files, f)
		}
	}
	return append(files, raw...)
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

// extentOf adds to a place what is reached through it, and that sysfs keeps elsewhere.
func (s *scan) extentOf(place string) []string {
	extent := []string{place}
	for _, e := range s.files() {
		if len(e.controllers) > 0 && e.under(place) && !within(e.place, place) {
			extent = append(extent, e.place)
		}
	}
	return extent
}
