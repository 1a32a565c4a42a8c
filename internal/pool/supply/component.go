package supply

import (
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A Component is a set of programs that share a version. Its value is its field in spec.versions.
type Component string

// The components.
const (
	Containerd Component = "containerd"
	Runc       Component = "runc"
	CNI        Component = "cni"
	Kubernetes Component = "kubernetes"
)

// Components are in the order of installation.
var Components = []Component{Containerd, Runc, CNI, Kubernetes}

var defaults = berth.Versions{Kubernetes: "1.37.3", Containerd: "2.3.9", Runc: "1.6.1", CNI: "1.10.0", Flannel: "0.28.11"}

// Defaults returns the versions that this release installs where nothing else decides.
func Defaults() berth.Versions { return defaults }

// Versions go into URLs, and plugins' names into paths on hosts.
var (
	versionPattern = regexp.MustCompile(`^\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)
	pluginPattern  = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z._-]{0,99}$`)
)

// compareVersions orders by the three numbers. A text that has none comes first.
func compareVersions(a, b string) int {
	numbers := func(text string) []uint {
		if parsed, err := version.ParseGeneric(text); err == nil {
			return parsed.Components()
		}
		return nil
	}
	return slices.Compare(numbers(a), numbers(b))
}

// In returns the component's version.
func (c Component) In(v berth.Versions) string {
	if field := c.field(&v); field != nil {
		return *field
	}
	return ""
}

func (c Component) field(v *berth.Versions) *string {
	switch c {
	case Containerd:
		return &v.Containerd
	case Runc:
		return &v.Runc
	case CNI:
		return &v.CNI
	case Kubernetes:
		return &v.Kubernetes
	}
	return nil
}

// programs returns nothing for CNI, whose plugins are whatever a release has.
func (c Component) programs() []string {
	switch c {
	case Containerd:
		return []string{"containerd", "containerd-shim-runc-v2", "ctr"}
	case Runc:
		return []string{"runc"}
	case Kubernetes:
		return []string{"kubeadm", "kubectl", "kubelet"}
	}
	return nil
}

func (c Component) folder() string {
	if c == CNI {
		return "/opt/cni/bin"
	}
	return "/usr/local/bin"
}
