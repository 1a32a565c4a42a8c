//go:build linux

package hardware

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// readMounts returns how the host uses block devices for files and swap, by their places.
func (s *scan) readMounts() (map[string]string, error) {
	// The first process has the host's own mounts, which those of a container need not show.
	table, err := os.Open(filepath.Join(s.root, "proc/1/mountinfo"))
	if err != nil {
		return nil, err
	}
	defer table.Close()
	mounts, err := mountinfo.GetMountsFromReader(table, nil)
	if err != nil {
		return nil, err
	}
	uses := map[string]string{}
	for _, mount := range mounts {
		var f File
		switch {
		case mount.FSType == "devtmpfs" && mount.Root != "/": // as the kubelet gives a pod a raw block volume
			f, _ = s.file("/dev" + mount.Root)
		case mount.Major != 0:
			f.place = s.follow("dev/block", fmt.Sprintf("%d:%d", mount.Major, mount.Minor))
		case strings.HasPrefix(mount.Source, "/dev/"): // as with btrfs
			f, _ = s.file(mount.Source)
		}
		uses[f.place] = cmp.Or(uses[f.place], "is mounted at "+mount.Mountpoint)
	}
	swaps, _ := os.ReadFile(filepath.Join(s.root, "proc/swaps")) // a kernel without swap has none
	for line := range strings.Lines(string(swaps)) {
		if source, _, _ := strings.Cut(line, " "); strings.HasPrefix(source, "/dev/") {
			f, _ := s.file(source)
			uses[f.place] = "is swap"
		}
	}
	return uses, nil
}

// diskInUse looks at the disks and partitions under a place, and at the disk of a partition. Of one that a
// claim holds it asks only whether the host has mounted it, since any other use may be the pod's.
func (s *scan) diskInUse(outer string, held bool) string {
	var places []string
	for _, e := range s.files() {
		if e.block && (e.under(outer) || within(outer, e.place)) {
			places = append(places, e.place)
		}
	}
	if len(places) == 0 {
		return ""
	}
	uses, err := s.mounts()
	if err != nil {
		return "the host's mounts cannot be read: " + err.Error()
	}
	for _, place := range places {
		if use := uses[place]; use != "" {
			return path.Base(place) + " " + use
		}
		if s.aliasesDisk(place) {
			return path.Base(place) + " is a loop over another disk"
		}
		if holders := s.entries(path.Join(place, "holders")); len(holders) > 0 && !held {
			return path.Base(place) + " is part of " + holders[0]
		}
	}
	for _, place := range places {
		// A disk is busy if any of its partitions is, which says nothing of the others.
		if ofPartition := place != outer && within(outer, place); held || ofPartition {
			continue
		}
		if use := s.remembered(place, func() string { return s.probe(place) }); use != "" {
			return path.Base(place) + " " + use
		}
	}
	return ""
}

// aliasesDisk is true of the loop device by which the kubelet keeps a raw block volume open.
func (s *scan) aliasesDisk(place string) bool {
	backing := s.text(place, "loop/backing_file")
	if backing == "" {
		return false
	}
	info, err := os.Stat(filepath.Join(s.root, backing))
	return err == nil && info.Mode()&os.ModeDevice != 0
}

// readPaths returns all the places of each disk or partition, of which one with two ports has
// several. Only a name that is unique in the world counts: cheap drives share the others.
func (s *scan) readPaths() map[string][]string {
	byID, paths := map[string][]string{}, map[string][]string{}
	for _, e := range s.files() {
		disk, partition := s.diskOf(File{Block: e.block, place: e.place})
		if id := s.wwid(disk); id != "" && !strings.HasPrefix(id, "t10.") {
			byID[id+partition] = append(byID[id+partition], e.place)
		}
	}
	for _, places := range byID {
		for _, place := range places {
			paths[place] = places
		}
	}
	return paths
}

func (t tree) wwid(disk string) string {
	return cmp.Or(t.text(disk, "wwid"), t.text(disk, "device/wwid"))
}

// probe finds what no table shows: ZFS, Ceph, further disks of a btrfs, and mounts in other namespaces.
func (s *scan) probe(place string) string {
	f, found := s.fileAt(place)
	if !found {
		return ""
	}
	switch fd, err := unix.Open(filepath.Join(s.root, f.HostPath), unix.O_RDONLY|unix.O_EXCL|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); {
	case err == nil:
		_ = unix.Close(fd) // nothing was written
	case errors.Is(err, unix.EBUSY):
		return "is in use: something has it open exclusively"
	case errors.Is(err, os.ErrPermission):
		return onlyRoot
	}
	return ""
}
