//go:build linux

package hardware

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"syscall"
)

// A Number is the major and minor of a device file, with the device that had them. A container's access goes by the
// numbers alone, and the kernel hands those of an unplugged device to the next.
type Number struct {
	Block bool   `json:"block,omitempty"`
	Major uint32 `json:"major"`
	Minor uint32 `json:"minor"`
	// Instance tells the device from a later one with these numbers, until the machine restarts.
	Instance string `json:"instance"`
}

// Number returns the file's, as it was when the file was found.
func (f File) Number() Number { return Number{f.Block, f.Major, f.Minor, f.instance} }

// Matches reports whether two have the same numbers, whichever devices had them.
func (n Number) Matches(other Number) bool { return n.key() == other.key() }

func (n Number) key() string { return File{Block: n.Block, Major: n.Major, Minor: n.Minor}.key() }

// Stale returns the numbers that now lead to another device, or to none.
func (m *Machine) Stale(numbers []Number) []Number {
	t := newTree(m.root)
	return slices.DeleteFunc(slices.Clone(numbers), func(n Number) bool { return t.instanceOf(t.placeOf(n.key())) == n.Instance })
}

// placeOf returns the place that has some numbers, or their own key if sysfs has none.
func (t tree) placeOf(key string) string { return cmp.Or(t.follow(path.Split(key)), key) }

// instanceOf goes by the inode, which sysfs numbers anew for each device that it adds, and by diskseq, which
// counts a drive's media and a loop device's files.
func (t tree) instanceOf(place string) string {
	info, err := t.Lstat(place)
	if err != nil {
		return ""
	}
	disk := place
	if t.text(place, "partition") != "" {
		disk = path.Dir(place)
	}
	return fmt.Sprintf("%s inode=%d diskseq=%d", place, info.Sys().(*syscall.Stat_t).Ino, t.number(disk, "diskseq"))
}

// A reuse is a later device that has taken a number of a held one.
type reuse struct {
	holder, place string
	extent        []string
}

// reuses returns what now has the stale numbers of each held device.
func (s *scan) reuses(held map[string]Hold) (reuses []reuse) {
	for _, name := range slices.Sorted(maps.Keys(held)) {
		for _, n := range s.Stale(held[name].Numbers) {
			place := s.placeOf(n.key())
			reuses = append(reuses, reuse{name, place, s.extentOf(s.reach(File{place: place}))})
		}
	}
	return reuses
}

// reused says why a device is not offered if the pod of another could have opened it, or any part of it.
func reused(wanted map[string]stake, reuses []reuse) string {
	for _, r := range reuses {
		for place, stake := range wanted {
			overlaps := func(other string) bool { return within(place, other) || within(other, place) }
			if stake.device != r.holder && !stake.common && slices.ContainsFunc(r.extent, overlaps) {
				return fmt.Sprintf("a claim for %s still has the device numbers of %s; delete that claim's pod", r.holder, path.Base(r.place))
			}
		}
	}
	return ""
}
