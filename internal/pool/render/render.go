// Package render turns a pool's settings into the files of its hosts and the objects of its network.
// It is pure. Text from the pool file goes through an encoder, or was checked when the file was read.
package render

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"path"
	"slices"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// Header marks a file as Berth's. A file in its place without it is set aside before it is replaced.
const Header = "# Written by berth pool apply, which undoes changes.\n"

// A Pool is a pool file with what has been settled from its hosts.
type Pool struct {
	Name string
	Spec *berth.PoolSpec
	// File has what the spec only names, such as Secrets. Only an apply and a restore set it.
	File *poolfile.File
	// Security has been settled for an apply and a restore.
	Security Security
	// Endpoint is the host and port that the cluster is known by. APIPort is the masters' own.
	Endpoint string
	APIPort  int
	// Versions are those of the cluster, and of each host that joins.
	Versions berth.Versions
	// FlannelPlugin, if set, is the image to use in the place of the one of flannel's version.
	FlannelPlugin string
	// Masters are the addresses of all that may hold the virtual IP, in order.
	Masters []string
	// EnforcesNetworkPolicy says that the cluster is to run kube-network-policies.
	EnforcesNetworkPolicy bool
}

// A Node is a machine whose address is settled, and, if it may hold the virtual IP, its interface.
type Node struct {
	berth.Machine
	Family   facts.Family
	Arch     string
	Versions berth.Versions
	PauseTag string
}

// Master reports whether the node runs the control plane.
func (n *Node) Master() bool { return n.Has(berth.RoleMaster) }

// A File is one to put on a host.
type File struct {
	Path string
	Mode fs.FileMode
	Text string
}

// A Part is a set of files that take effect together.
type Part string

// The parts.
const (
	Kernel     Part = "kernel"
	Trust      Part = "trust"
	Containerd Part = "containerd"
	Kubelet    Part = "kubelet"
	Keepalived Part = "keepalived"
)

// Patterns match every file that the part can have, whatever the settings.
func (part Part) Patterns() []string {
	switch part {
	case Kernel:
		return []string{modulesFile, sysctlFile}
	case Trust:
		return []string{trustFolders[facts.Debian] + "/berth-*.crt", trustFolders[facts.RHEL] + "/berth-*.crt"}
	case Containerd:
		return []string{containerdConfig, containerdLogins, containerdUnit, containerdProxy, registriesFolder + "/*/hosts.toml"}
	case Kubelet:
		return []string{kubeletUnit, kubeletDropIn}
	default:
		return []string{KeepalivedConfig, keepalivedCheck, KeepalivedStepAside, keepalivedPod}
	}
}

// Patterns match the files of all parts.
func Patterns() []string {
	return slices.Concat(Kernel.Patterns(), Trust.Patterns(), Containerd.Patterns(), Kubelet.Patterns(), Keepalived.Patterns())
}

// Files returns those of a part.
func (p *Pool) Files(part Part, n *Node) []File {
	switch part {
	case Kernel:
		return p.kernel()
	case Trust:
		return p.trust(n)
	case Containerd:
		return p.containerd(n)
	case Kubelet:
		return p.kubelet(n)
	default:
		return p.keepalived(n)
	}
}

// InForce reports whether a host has the part's files, no others, and has put them into effect.
func (p *Pool) InForce(part Part, n *Node, h *facts.Host) bool {
	files, found := p.Files(part, n), 0
	for name := range h.Digests {
		if part.Owns(name) {
			found++
		}
	}
	return found == len(files) && !slices.Contains(h.Pending, string(part)) &&
		!slices.ContainsFunc(files, func(f File) bool { return h.Digests[f.Path] != Digest(f.Text) })
}

// Owns reports whether a path is one of the part's.
func (part Part) Owns(name string) bool {
	return slices.ContainsFunc(part.Patterns(), func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}

// Digest is as sha256sum prints it.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
