//go:build linux

package agent_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/berth-dev/berth/internal/testsupport/verify"
)

// newCgroupRoot gives the node a real cgroup of the test's own as its /sys/fs/cgroup.
func (n *node) newCgroupRoot() string {
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	n.Must(err)
	if len(mounts) == 0 {
		n.Skip("this needs cgroup v2")
	}
	root, err := os.MkdirTemp(mounts[0].Mountpoint, "berth-test-")
	if err != nil {
		n.Skip("this needs a cgroup of its own: ", err)
	}
	n.Cleanup(func() { n.Must(errors.Join(os.Remove(n.path("sys/fs/cgroup")), os.Remove(root))) })
	n.tree.Symlink("sys/fs/cgroup", root)
	return root
}

// newCgroup makes each level of a path in turn.
func (n *node) newCgroup(parent string, levels ...string) string {
	for _, level := range levels {
		cgroup := filepath.Join(parent, level)
		n.Must(os.Mkdir(cgroup, 0o755))
		n.Cleanup(func() { n.Must(os.Remove(cgroup)) })
		parent = cgroup
	}
	return parent
}

// readIn reads the first bytes of a device file from a process in a cgroup.
func (n *node) readIn(cgroup, file string) string {
	folder, err := os.Open(cgroup)
	n.Must(err)
	defer folder.Close()
	cmd := exec.CommandContext(n.Context(), "head", "-c", "5", n.path(file))
	cmd.Env, cmd.SysProcAttr = []string{"LC_ALL=C"}, &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(folder.Fd())}
	output, err := cmd.CombinedOutput()
	return fmt.Sprint(string(output), " ", err)
}

// numbers unplugs a disk from a pod, and plugs in another that gets its major and minor.
func numbers(n *node) {
	const denied = "Operation not permitted"
	root := n.newCgroupRoot()
	drive := n.tree.NewDrive()
	place := drive.Plug("devices/platform/bay1/block/xvda", "wwid=naa.old")
	n.rule("hotplug", `path: "/dev/xvd?"`)
	claim := n.claimOf("holder", "hotplug")
	n.prepare(claim)
	// The kubelet does not tell the agent of a pod that joins a prepared claim.
	n.podOf("second-holder", "holder")
	n.scheduled("second-holder")
	// The kubelet names a pod's cgroup in one way for each of its two cgroup drivers.
	containers := []string{
		n.newCgroup(root, "kubepods.slice", "kubepods-besteffort.slice", "kubepods-besteffort-pod"+strings.ReplaceAll(string(n.getPod("holder").UID), "-", "_")+".slice", "container.scope"),
		n.newCgroup(root, "kubepods", "pod"+string(n.getPod("second-holder").UID), "container"),
	}
	neighbour := n.newCgroup(filepath.Join(root, "kubepods"), "pod0e5d1c52-7a0e-4b63-9d0c-3f6f1c1e8a11")
	containersRead := func(file, words string) error {
		return errors.Join(verify.Contains(n.readIn(containers[0], file), words), verify.Contains(n.readIn(containers[1], file), words))
	}
	n.Must(containersRead("dev/xvda", "<nil>"))

	// No agent sees the one go and the other come.
	n.without(func() {
		n.tree.Unplug(place)
		place = drive.Plug("devices/platform/bay2/block/xvdb", "wwid=naa.new")
	})
	n.Must(verify.Contains(n.readIn(containers[0], "dev/xvdb"), denied))
	n.Eventually(func() error { return containersRead("dev/xvdb", denied) })
	n.Must(verify.Contains(n.readIn(neighbour, "dev/xvdb"), "<nil>"))
	n.ruleSays("hotplug", "/dev/xvdb is skipped: a claim for disk-naa-old still has the device numbers of xvdb")
	n.publishes("hotplug")
	n.without(func() { n.Must(containersRead("dev/xvdb", denied)) })

	// The pods get their own disk again.
	n.tree.Unplug(place)
	place = drive.Plug("devices/platform/bay1/block/xvda", "wwid=naa.old")
	n.Eventually(func() error { return containersRead("dev/xvda", "<nil>") })
	n.claimSays(claim, "True Prepared")

	// The numbers are closed before another device has them, and are free once the claim is.
	n.tree.Unplug(place)
	n.claimSays(claim, "False Vanished")
	place = drive.Plug("devices/platform/bay2/block/xvdb", "wwid=naa.new")
	n.Must(containersRead("dev/xvdb", denied))
	n.unprepare(claim)
	n.publishes("hotplug", "disk-naa-new")

	// If a pod cannot be given a filter, its claim says so.
	claim = n.claimOf("without-cgroup", "hotplug")
	n.prepare(claim)
	n.tree.Unplug(place)
	n.claimSays(claim, "delete its pod, which could open a later device with the same numbers: the agent cannot find the pod's cgroup")
}
