//go:build linux

package hardware

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A disk is empty if all its bytes are zero. Nothing less will do: a database on a raw disk, an encrypted volume
// and a filesystem after wipefs have no signature.

// chunk is how much is read at once. At a disk's two ends, that much covers the usual signatures.
const chunk = 256 << 10

var errData = errors.New("data")

// A reading goes through one disk in the background, since that can take hours.
type reading struct {
	disk  Disk
	stamp string
	stop  context.CancelFunc
	done  chan struct{}
	// Once it is done, err is nil for an empty disk. Otherwise it is what was met at the offset.
	offset int64
	err    error
}

func startReading(d Disk, stamp, file string, size int64) *reading {
	ctx, stop := context.WithCancel(context.Background())
	r := &reading{disk: d, stamp: stamp, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(r.done)
		r.offset, r.err = findData(ctx, file, size, func(yield func(int64) bool) {
			for offset := int64(0); offset < size && yield(offset); {
				offset += chunk
			}
		})
	}()
	return r
}

func (r *reading) finished() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func (m *Machine) stopReadings(unwanted func(*reading) bool) {
	maps.DeleteFunc(m.readings, func(_ string, r *reading) bool {
		if !unwanted(r) {
			return false
		}
		r.stop()
		return true
	})
}

// findData reads a chunk at each offset until it meets data or an error. It goes past the page cache, which
// may be stale, and which a whole disk would flood.
func findData(ctx context.Context, file string, size int64, offsets iter.Seq[int64]) (int64, error) {
	disk, err := os.OpenFile(file, os.O_RDONLY|unix.O_DIRECT|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	defer disk.Close()
	aligned, err := unix.Mmap(-1, 0, chunk, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return 0, err
	}
	defer unix.Munmap(aligned) //nolint:errcheck // it fails only for what is not mapped
	for offset := range offsets {
		if err := ctx.Err(); err != nil {
			return offset, err
		}
		data := aligned[:min(chunk, size-offset)]
		if _, err := disk.ReadAt(data, offset); err != nil {
			return offset, err
		}
		if bytes.Count(data, []byte{0}) != len(data) {
			return offset, errData
		}
	}
	return 0, nil
}

// stampOf returns a text that changes when a disk is written, resized or plugged in again, and when the machine restarts.
func (s *scan) stampOf(place string) string {
	const sectorsWritten, sectorsDiscarded = 6, 13 // fields of stat
	stamp, paths := s.boot, s.paths()[place]
	if len(paths) == 0 {
		paths = []string{place}
	}
	for _, place := range paths {
		stamp += fmt.Sprintf(" %s size=%d", s.instanceOf(place), s.number(place, "size"))
		for i, count := range strings.Fields(s.text(place, "stat")) {
			if i == sectorsWritten || i == sectorsDiscarded {
				stamp += " " + count
			}
		}
	}
	return stamp
}

// notEmpty says why a disk is not known to be empty, in the given words if it holds data. It reads the likeliest
// offsets itself, and leaves the whole disk to a reading, whose result a later scan takes up.
func (s *scan) notEmpty(d foundDisk, holdsData string) string {
	name, size, stamp := path.Base(d.place), s.number(d.place, "size")*sectorSize, s.stampOf(d.place)
	f, found := s.fileAt(d.place)
	if !found {
		return name + " may hold data, and has no device file to read"
	}
	file, r := filepath.Join(s.root, f.HostPath), s.readings[d.place]
	finished := r != nil && r.finished()

	// Most data shows at once: at either end, or where it was last found.
	likely := []int64{0, max(0, size-chunk)}
	if finished && r.err != nil && r.offset < size {
		likely = append(likely, r.offset)
	}
	why := s.remembered(fmt.Sprint(stamp, likely, holdsData), func() string {
		_, err := findData(context.Background(), file, size, slices.Values(likely))
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		switch {
		case err == nil:
			return ""
		case errors.Is(err, errData):
			return holdsData
		}
		return "may hold data, and cannot be read: " + err.Error()
	})
	if why != "" {
		s.wantedReadings[r] = finished && r.err != nil // for its offset
		return name + " " + why
	}

	if _, known := s.History.Empty[stamp]; known || finished && r.err == nil && r.stamp == stamp {
		if !known {
			s.History.note(Use{Disk: d.Disk})
		}
		s.empty[stamp] = d.Disk
		return ""
	}
	if r == nil || finished || r.stamp != stamp {
		if r != nil {
			r.stop()
		}
		r = startReading(d.Disk, stamp, file, size)
		s.readings[d.place] = r
	}
	s.wantedReadings[r] = true
	return name + " is offered once it has been read to its end and found empty"
}
