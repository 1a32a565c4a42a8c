package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	debianRelease = "trixie"
	systemFolder  = "debian-" + debianRelease
	login         = "ops"
)

// A guest has only what the manual asks of a host. The cloud kernel would lack USB.
var guestPackages = []string{"systemd-sysv", "udev", "dbus", "kmod", "procps", "iproute2", "openssh-server", "sudo", "keepalived", "linux-image-amd64"}

// These are for bundles, container images and this machine, and are not on a guest's disk.
var suppliedPackages = []string{"containerd", "runc", "iptables", "busybox-static", "qemu-system-x86"}

// Each guest makes its own machine ID and host key. Its name and address are on the kernel's command line.
// Its name server never answers, but CoreDNS does not start without one.
const configureScript = `useradd --create-home --shell /bin/bash "$1"
install -d -o "$1" -m 700 "/home/$1/.ssh"
echo "$2" >"/home/$1/.ssh/authorized_keys"
printf '%s\n' 'Defaults !fqdn' "$1 ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers.d/guest
rm /etc/ssh/ssh_host_* /etc/hostname /var/lib/dbus/machine-id
: >/etc/machine-id
mkdir -p /etc/systemd/system/ssh.service.d
printf '%s\n' '[Service]' ExecStartPre= 'ExecStartPre=-/usr/bin/ssh-keygen -q -t ed25519 -N "" -f /etc/ssh/ssh_host_ed25519_key' >/etc/systemd/system/ssh.service.d/key.conf
echo '/dev/vda / ext4 defaults 0 0' >/etc/fstab
echo 127.0.0.1 localhost >/etc/hosts
echo nameserver ` + gateway + ` >/etc/resolv.conf
systemctl enable systemd-networkd systemd-network-generator`

// QEMU forgets its lookups at each switch of processes, and a control plane makes thousands a second.
// Without longer turns and coarser timers, a guest does little else. And at their usual weight, the kubelet
// and containerd leave the API server so little of one CPU that it gives up on its start.
const calmScript = `mkdir -p /etc/systemd/system.conf.d /etc/systemd/system/system.slice.d
printf '%s\n' '[Slice]' CPUWeight=10 >/etc/systemd/system/system.slice.d/calm.conf
printf '%s\n' '[Manager]' TimerSlackNSec=5ms >/etc/systemd/system.conf.d/calm.conf
cat >/etc/systemd/system/calm.service <<END
[Unit]
After=sys-kernel-debug.mount
[Service]
Type=oneshot
WorkingDirectory=/sys/kernel/debug/sched
ExecStart=sh -ec 'echo NO_WAKEUP_PREEMPTION >features; echo 20000000 >base_slice_ns'
[Install]
WantedBy=multi-user.target
END
systemctl enable calm`

// policy-rc.d keeps a package from starting its service on this machine.
const supplyScript = `printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update -q
DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "$@"`

var systemRecipe = fmt.Sprintln(guestPackages, suppliedPackages, configureScript, calmScript, supplyScript)

// buildSystem makes disk, the key that logs in to it, and root: the disk's files with suppliedPackages.
func buildSystem(ctx context.Context, folder string) error {
	root, key := filepath.Join(folder, "root"), filepath.Join(folder, "key")
	if err := run(
		isolated(ctx, "debootstrap", "--variant=minbase", "--include="+strings.Join(guestPackages, ","), debianRelease, root),
		exec.CommandContext(ctx, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key),
	); err != nil {
		return err
	}
	public, err := os.ReadFile(key + ".pub")
	if err != nil {
		return err
	}
	return run(
		inRoot(ctx, root, configureScript, login, string(public)),
		inRoot(ctx, root, calmScript),
		exec.CommandContext(ctx, "mke2fs", "-q", "-t", "ext4", "-d", root, filepath.Join(folder, "disk"), "20G"),
		exec.CommandContext(ctx, "cp", "/etc/resolv.conf", "/etc/hosts", filepath.Join(root, "etc")),
		inRoot(ctx, root, supplyScript, suppliedPackages...),
	)
}

func inRoot(ctx context.Context, root, script string, arguments ...string) *exec.Cmd {
	return isolated(ctx, append([]string{"chroot", root, "/bin/sh", "-ec", script, "sh"}, arguments...)...)
}

func (w workFolder) root(names ...string) string {
	return w.path(append([]string{systemFolder, "root"}, names...)...)
}

// qemu is that of the guests' release, with that release's libraries. An older one is too slow for a control plane.
func (w workFolder) qemu(ctx context.Context, arguments ...string) *exec.Cmd {
	libraries := w.root("usr/lib/x86_64-linux-gnu")
	cmd := exec.CommandContext(ctx, filepath.Join(libraries, "ld-linux-x86-64.so.2"), append([]string{"--library-path", libraries,
		w.root("usr/bin/qemu-system-x86_64"), "-L", w.root("usr/share/qemu"), "-L", w.root("usr/share/seabios")}, arguments...)...)
	cmd.Env = []string{"QEMU_MODULE_DIR=" + filepath.Join(libraries, "qemu"), "TMPDIR=" + w.lab()}
	return cmd
}
