//go:build linux

package hardwaretest

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

const (
	// DriveSize is that of every Drive, in bytes.
	DriveSize = 16 << 20
	// firstLoop is far above the loop devices that the machine, or another test, would be given as free.
	firstLoop = 5000
)

// A Drive is a real block device: a loop device that the test has added, over a file of its own.
type Drive struct {
	tree *Tree
	// name is the kernel's, and file a device file for it outside the tree.
	name, file string
}

// NewDrive returns an empty one, which goes when the test ends.
func (t *Tree) NewDrive() *Drive {
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		t.Skip("this needs loop devices: ", err)
	}
	number := firstLoop
	for err = unix.IoctlSetInt(int(control.Fd()), unix.LOOP_CTL_ADD, number); errors.Is(err, unix.EEXIST); {
		number++
		err = unix.IoctlSetInt(int(control.Fd()), unix.LOOP_CTL_ADD, number)
	}
	t.must(err)
	d := t.drive(fmt.Sprint("loop", number))
	backing, err := os.Create(d.file + ".img")
	t.must(err)
	defer backing.Close()
	t.must(backing.Truncate(DriveSize))
	loop := d.open()
	t.Cleanup(func() {
		defer control.Close()
		loop.Close()
		// It is busy until the last reading has ended.
		verify.Eventually(t, func() error { return unix.IoctlSetInt(int(control.Fd()), unix.LOOP_CTL_REMOVE, number) })
	})
	t.must(unix.IoctlLoopConfigure(int(loop.Fd()), &unix.LoopConfig{Fd: uint32(backing.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR | unix.LO_FLAGS_PARTSCAN}}))
	return d
}

func (t *Tree) drive(name string) *Drive {
	d := &Drive{t, name, filepath.Join(t.TempDir(), name)}
	t.mknod(d.file, "block", d.numbers())
	return d
}

func (d *Drive) sysfs(attribute string) string {
	return path.Join("/sys/class/block", d.name, attribute)
}

func (d *Drive) numbers() string {
	numbers, err := os.ReadFile(d.sysfs("dev"))
	d.tree.must(err)
	return strings.TrimSpace(string(numbers))
}

func (d *Drive) open() *os.File {
	f, err := os.OpenFile(d.file, os.O_RDWR|os.O_SYNC, 0)
	d.tree.must(err)
	return f
}

// Partition has the kernel add one, and writes no table.
func (d *Drive) Partition(number int, start, size int64) *Drive {
	f := d.open()
	defer f.Close()
	partition := &unix.BlkpgPartition{Pno: int32(number), Start: start, Length: size}
	request := &unix.BlkpgIoctlArg{Op: unix.BLKPG_ADD_PARTITION, Datalen: int32(unsafe.Sizeof(*partition)), Data: (*byte)(unsafe.Pointer(partition))}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, f.Fd(), unix.BLKPG, uintptr(unsafe.Pointer(request))); errno != 0 {
		d.tree.must(errno)
	}
	runtime.KeepAlive(partition)
	return d.tree.drive(fmt.Sprint(d.name, "p", number))
}

// Plug shows it in the tree at a place, such as PARENT/block/sda or DISK/sda1, with the kernel's numbers and counters.
func (d *Drive) Plug(place string, attributes ...string) string {
	d.tree.Add(place, "block", attributes...)
	for _, attribute := range []string{"diskseq", "partition", "size", "start", "stat"} {
		if _, err := os.Stat(d.sysfs(attribute)); err == nil {
			d.tree.Symlink(path.Join("sys", place, attribute), d.sysfs(attribute))
		}
	}
	// An agent that outlives the test must not open the next loop device with these numbers.
	d.tree.Cleanup(func() { d.tree.Unplug(place) })
	return d.tree.numbered(place, "block", path.Base(place), d.numbers())
}

// Write puts text at an offset.
func (d *Drive) Write(offset int64, text string) {
	f := d.open()
	defer f.Close()
	_, err := f.WriteAt([]byte(text), offset)
	d.tree.must(err)
}

// Read returns the text at an offset.
func (d *Drive) Read(offset int64, length int) string {
	f := d.open()
	defer f.Close()
	text := make([]byte, length)
	_, err := f.ReadAt(text, offset)
	d.tree.must(err)
	return string(text)
}

// Wipe fills a whole drive with zeros.
func (d *Drive) Wipe() { d.Write(0, string(make([]byte, DriveSize))) }
