package facts

import (
	"io/fs"
	"net/netip"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/pool/supply"
)

// A Family is a group of distributions that share a package manager.
type Family string

// The families.
const (
	Debian Family = "debian"
	RHEL   Family = "rhel"
)

// The services that are asked about.
const (
	Containerd = "containerd"
	Kubelet    = "kubelet"
	Keepalived = "keepalived"
	Firewalld  = "firewalld"
	Docker     = "docker"
)

// A Host is what one machine said of itself.
type Host struct {
	// Unreachable says why it said nothing. Silent says that this looks like its death, and not like a
	// key or a password that is wrong.
	Unreachable string
	Silent      bool
	// Identity is the same for two machines that are one host.
	Identity string
	// BootID is new after each boot. Reboot is set while the host is part of a `berth pool reboot`.
	BootID string
	Reboot *Reboot

	// System is its own name for its distribution. Family is empty if it is none that Berth knows.
	System string
	Family Family
	// Arch is as Go names it, if Berth knows it.
	Arch              string
	Systemd, CgroupV2 bool
	// Skew is how far its clock is ahead of this program's.
	Skew time.Duration
	// Missing are the programs that were looked for and not found.
	Missing []string
	// MissingModules are the kernel modules that were asked about and cannot be loaded.
	MissingModules []string
	Addresses      []Address
	// Routed4 and Routed6 are the interfaces that have a default route.
	Routed4, Routed6 []string
	// Gateways are the routers of those routes.
	Gateways []netip.Addr

	// These are learnt only from a host without a membership. Advertised are the interfaces on which
	// the kernel has a route from an advertisement, and takes such only while it does not forward.
	Advertised      []string
	CPUs, MemoryMiB int
	Listening       []int
	// Firewall is nil unless firewalld or ufw is active.
	Firewall *Firewall
	// OtherSoftware names the container runtimes and Kubernetes distributions that Berth did not install.
	OtherSoftware []string
	// CNIFiles are the network configurations in /etc/cni/net.d.
	CNIFiles []string

	// Prepared says that Berth has begun to install its programs there.
	Prepared bool
	// TakenOver says that the user has consented to Berth's use of a host that was in use.
	TakenOver bool
	// HasOriginals says that Berth has replaced programs or their configuration, and kept copies to put back.
	HasOriginals bool
	// SetAside says that it has etcd data and keys in [AsideFolder], and KubeadmCopies that it has those
	// which kubeadm makes in an upgrade.
	SetAside, KubeadmCopies bool

	// LockedBy is who holds its lock. Busy says that a step still runs, whose apply may be gone.
	LockedBy string
	Busy     bool

	Membership *Membership
	// Restoring is the id of a backup, on a master whose restore has not ended. Recovering is set on the
	// survivor of a recovery that has not.
	Restoring  string
	Recovering bool
	// Installed has the version of each component whose programs are all there.
	Installed map[supply.Component]string
	// PauseTag is the tag of the pause image that its kubeadm wants.
	PauseTag string
	// Digests has the SHA-256 of each configuration file, by path.
	Digests map[string]string
	// PrivateFiles are those of them that Berth wrote for root alone, since they hold credentials.
	PrivateFiles []string
	// Files has the pool file's own files that Berth has put there, by path.
	Files map[string]File
	// Pending are the parts of the configuration that were being changed, and may not be in force.
	Pending []string
	Active  []string
	Images  []string

	// What kubeadm has left. CA is the digest of the cluster's certificate.
	CA                               string
	KubeletConf, Manifests, EtcdData bool
	// Certificates are in the order in which they expire.
	Certificates []Certificate

	// Only a master has these. ControlPlane is the version in its API server's manifest, and Etcd the tag
	// in etcd's. Forced says that the latter has --force-new-cluster. Serving is nil until it has been asked.
	ControlPlane, Etcd string
	Forced             bool
	Credentials        Credentials
	Serving            *Serving
}

// An Address is one of global scope.
type Address struct {
	Interface string
	Prefix    netip.Prefix
}

// A Firewall has its name, and its own listing of its rules.
type Firewall struct{ Name, Rules string }

// A File is zero if it has been deleted.
type File struct {
	Mode   fs.FileMode
	Digest string
}

// Credentials open a master's API server and etcd. They are never printed.
type Credentials struct {
	AdminConf, EtcdCA, EtcdCert, EtcdKey []byte `json:"-"`
}

// Serving is what a master's own etcd and API server answered.
type Serving struct {
	// Members is etcd's list, which it gives without a quorum too.
	Members []Member
	// Quorum says that its etcd is in touch with a majority.
	Quorum bool
	// Progress is how many entries of etcd's log it knows to be committed.
	Progress uint64
	// UID is that of the namespace kube-system, which tells apart clusters that share their CAs.
	UID string
	// Trouble is empty if there is a quorum and the API server is ready.
	Trouble string
}

// Runs reports whether a service is active.
func (h *Host) Runs(service string) bool { return slices.Contains(h.Active, service) }

// Stopped reports whether containerd or the kubelet does not run.
func (h *Host) Stopped() bool { return !h.Runs(Kubelet) || !h.Runs(Containerd) }

// Routed returns the interfaces that have a default route of a family.
func (h *Host) Routed(ipv6 bool) []string {
	if ipv6 {
		return h.Routed6
	}
	return h.Routed4
}

// Holds reports whether an address is on one of the host's interfaces.
func (h *Host) Holds(address netip.Addr) bool {
	return slices.ContainsFunc(h.Addresses, func(a Address) bool { return a.Prefix.Addr() == address })
}

// In reports whether the host has a membership in the given state.
func (h *Host) In(state State) bool { return h.Membership != nil && h.Membership.State == state }

// Entered reports whether a cluster may count on the host: it has joined one, or begun to.
func (h *Host) Entered() bool { return h.In(Joined) || h.In(Joining) }

// Changing reports whether an upgrade has touched the host, and not finished with it.
func (h *Host) Changing() bool { return h.Membership != nil && len(h.Membership.Changing) > 0 }

// HasKubernetes reports whether kubeadm has left anything on the host.
func (h *Host) HasKubernetes() bool { return h.CA != "" || h.KubeletConf || h.Manifests || h.EtcdData }

// Intact reports whether the host has the files that it needs to run as what it joined as.
func (h *Host) Intact() bool {
	return h.Membership != nil && h.KubeletConf && (!h.Membership.Master || h.Manifests && h.EtcdData)
}

// Serves reports whether the cluster can be managed through the host.
func (h *Host) Serves() bool { return h.In(Joined) && h.Serving != nil && h.Serving.Trouble == "" }
