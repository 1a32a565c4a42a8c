package facts

import (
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
)

// A Host is what one machine said of itself.
type Host struct {
	// Unreachable says why it said nothing. Silent says that this looks like its death, and not like a
	// key or a password that is wrong.
	Unreachable string
	Silent      bool
	// Identity is the same for two machines that are one host.
	Identity string

	// System is its own name for its distribution. Family is empty if it is none that Berth knows.
	System string
	Family Family
	// Arch is as Go names it, if Berth knows it.
	Arch              string
	Systemd, CgroupV2 bool
	// Skew is how far its clock is ahead of this program's.
	Skew time.Duration
	// Missing are the programs that were looked for and not found.
	Missing   []string
	Addresses []Address
	// Routed4 and Routed6 are the interfaces that have a default route.
	Routed4, Routed6 []string

	// These are learnt only from a host without a membership. Advertised are the interfaces on which
	// the kernel has a route from an advertisement, and takes such only while it does not forward.
	Advertised      []string
	CPUs, MemoryMiB int
	Listening       []int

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
