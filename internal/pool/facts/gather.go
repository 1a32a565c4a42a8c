package facts

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-dev/berth/internal/packaging/image"
	"github.com/berth-dev/berth/internal/pool/remote"
	"github.com/berth-dev/berth/internal/pool/supply"
)

// Berth's own places on a host.
const (
	StateFolder    = "/var/lib/berth"
	MembershipFile = StateFolder + "/membership.json"
	// AsideFolder has etcd data and keys that were replaced. They stay until the host is erased.
	AsideFolder = StateFolder + "/set-aside"
	// LockFile is held for a whole apply. StepLockFile is held by each step, which can outlive its apply.
	LockFile     = "/run/berth-pool.lock"
	StepLockFile = "/run/berth-step.lock"
)

// Tools are the programs that every host needs: Berth's own, and kubeadm's.
var Tools = []string{"cp", "flock", "grep", "ip", "losetup", "modprobe", "mount", "sha256sum", "sysctl", "timeout"}

var (
	//go:embed gather.sh
	script   string
	services = []string{Containerd, Kubelet, Keepalived, Firewalld, Docker}
	optional = []string{Keepalived, "update-ca-certificates", "update-ca-trust"}
	arches   = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}
	families = map[string]Family{"debian": Debian, "ubuntu": Debian, "rhel": RHEL, "fedora": RHEL, "centos": RHEL}
)

// Gather asks a host about itself in one command. The patterns name its configuration files, and the
// modules are those of the kernel that it may need.
func Gather(ctx context.Context, host *remote.Host, patterns, modules []string) *Host {
	output, err := host.Run(ctx, remote.Command{Script: script, Vars: map[string]string{
		"programs": strings.Join(slices.Concat(Tools, optional), " "), "services": strings.Join(services, " "),
		"patterns": strings.Join(patterns, " "), "modules": strings.Join(modules, " "),
		"state": StateFolder, "lock": LockFile, "step_lock": StepLockFile,
	}})
	if err != nil {
		return &Host{Unreachable: cmp.Or(context.Cause(ctx), err).Error(), Silent: ctx.Err() != nil || remote.IsSilence(err)}
	}
	h, err := parse(string(output), time.Now())
	if err != nil {
		return &Host{Unreachable: err.Error()}
	}
	return h
}

func parse(output string, now time.Time) (*Host, error) {
	h := &Host{Installed: map[supply.Component]string{}, Digests: map[string]string{}, Files: map[string]File{}}
	fields := strings.Split(output, "\x00")
	for i := 0; i+1 < len(fields); i += 2 {
		if err := h.learn(fields[i], fields[i+1], now); err != nil {
			return nil, fmt.Errorf("reading its %s: %w", fields[i], err)
		}
	}
	const ca = "/etc/kubernetes/pki/ca.crt"
	h.CA = h.Digests[ca]
	delete(h.Digests, ca)
	return h, nil
}

func (h *Host) learn(key, raw string, now time.Time) (err error) {
	value := strings.TrimSpace(raw)
	switch key {
	case "time":
		var seconds int64
		seconds, err = strconv.ParseInt(value, 10, 64)
		h.Skew = time.Unix(seconds, 0).Sub(now).Round(time.Second)
	case "identity":
		h.Identity += value + " "
	case "boot-id":
		h.BootID = value
	case "reboot":
		h.Reboot, err = parseReboot(value)
	case "arch":
		h.Arch = cmp.Or(arches[value], value)
	case "system":
		h.System = value
	case "like":
		for _, id := range strings.Fields(value) {
			h.Family = cmp.Or(h.Family, families[id])
		}
	case "systemd":
		h.Systemd = true
	case "cgroup2":
		h.CgroupV2 = true
	case "missing":
		h.Missing = append(h.Missing, value)
	case "active":
		for i, state := range strings.Fields(value) {
			// A kubelet that systemd keeps restarting is activating.
			if i < len(services) && slices.Contains([]string{"active", "activating", "reloading"}, state) {
				h.Active = append(h.Active, services[i])
			}
		}
	case "locked":
		h.LockedBy = cmp.Or(value, "someone")
	case "busy":
		h.Busy = true
	case "membership":
		h.Membership, err = parseMembership(value)
	case "cpus":
		h.CPUs, err = strconv.Atoi(value)
	case "memory":
		h.MemoryMiB, err = strconv.Atoi(value)
		h.MemoryMiB /= 1024
	case "installed":
		component, version, _ := strings.Cut(value, " ")
		h.Installed[supply.Component(component)] = version
	case "pause":
		h.PauseTag = value
	case "pending":
		h.Pending = append(h.Pending, value)
	case "advertised":
		h.Advertised = append(h.Advertised, value)
	case "missing-module":
		h.MissingModules = append(h.MissingModules, value)
	case "firewalld":
		h.Firewall = &Firewall{Name: key, Rules: value}
	case "ufw":
		if strings.HasPrefix(value, "Status: active") {
			h.Firewall = &Firewall{Name: key, Rules: value}
		}
	case "other-software":
		h.OtherSoftware = append(h.OtherSoftware, value)
	case "cni-file":
		h.CNIFiles = append(h.CNIFiles, value)
	case "private":
		h.PrivateFiles = append(h.PrivateFiles, value)
	case "prepared":
		h.Prepared = true
	case "taken-over":
		h.TakenOver = true
	case "originals":
		h.HasOriginals = true
	case "set-aside":
		h.SetAside = true
	case "kubeadm-copies":
		h.KubeadmCopies = true
	case "images":
		h.Images = strings.Fields(value)
	case "kubelet-conf":
		h.KubeletConf = true
	case "manifests":
		h.Manifests = true
	case "etcd-data":
		h.EtcdData = true
	case "restoring":
		h.Restoring = value
	case "recovering":
		h.Recovering = true
	case "api-image":
		h.ControlPlane = Version(value)
	case "etcd-image":
		_, h.Etcd = image.BaseAndTag(value)
	case "forced":
		h.Forced = true
	case "certificate":
		h.learnCertificate(value)
	case "admin-conf":
		h.Credentials.AdminConf = []byte(raw)
	case "etcd-ca":
		h.Credentials.EtcdCA = []byte(raw)
	case "etcd-cert":
		h.Credentials.EtcdCert = []byte(raw)
	case "etcd-key":
		h.Credentials.EtcdKey = []byte(raw)
	default:
		for line := range strings.Lines(value) {
			h.learnRow(key, strings.Fields(line))
		}
	}
	return err
}

// Version returns that of an image of Kubernetes, whose tag has _ for +.
func Version(name string) string {
	_, tag := image.BaseAndTag(name)
	return strings.ReplaceAll(strings.TrimPrefix(tag, "v"), "_", "+")
}

// learnRow reads one row of a table, and passes over headings and rows of another shape.
func (h *Host) learnRow(table string, row []string) {
	device := wordAfter("dev", row)
	if gateway, err := netip.ParseAddr(wordAfter("via", row)); err == nil {
		h.Gateways = append(h.Gateways, gateway)
	}
	switch {
	case table == "file" && len(row) == 1:
		h.Files[row[0]] = File{}
	case table == "file" && len(row) > 2:
		mode, _ := strconv.ParseUint(row[1], 8, 32) // a mode that is wrong has the file written again
		h.Files[row[0]] = File{Mode: fs.FileMode(mode), Digest: row[2]}
	case table == "digests" && len(row) == 2:
		h.Digests[strings.TrimPrefix(row[1], "*")] = row[0]
	case table == "addresses" && len(row) > 3 && !slices.Contains(row, "temporary"):
		if prefix, err := netip.ParsePrefix(row[3]); err == nil {
			h.Addresses = append(h.Addresses, Address{row[1], prefix})
		} else if address, err := netip.ParseAddr(row[3]); err == nil { // one with a peer
			h.Addresses = append(h.Addresses, Address{row[1], netip.PrefixFrom(address, address.BitLen())})
		}
	case table == "routes4" && device != "":
		h.Routed4 = append(h.Routed4, device)
	case table == "routes6" && device != "":
		h.Routed6 = append(h.Routed6, device)
	case table == "sockets" && len(row) > 3 && row[3] == "0A":
		_, hex, _ := strings.Cut(row[1], ":")
		if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
			h.Listening = append(h.Listening, int(port))
		}
	}
}

func wordAfter(word string, row []string) string {
	if i := slices.Index(row, word); i >= 0 && i+1 < len(row) {
		return row[i+1]
	}
	return ""
}
