package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// A MachineGroup gives some machines settings and files on top of the pool's. It has the machines that
// meet all of machines, roles and nodeSelector, of which it needs at least one.
type MachineGroup struct {
	// The names of machines.
	// +optional
	Machines []string `json:"machines,omitempty"`
	// Roles that a machine must have.
	// +optional
	Roles []Role `json:"roles,omitempty"`
	// Labels that a machine must have in the pool file.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Fields of a KubeletConfiguration, which are merged over those of spec.kubelet.
	// +optional
	Kubelet *runtime.RawExtension `json:"kubelet,omitempty"`
	// Settings of containerd in TOML, which are merged over those of spec.containerd.
	// +optional
	Containerd string `json:"containerd,omitempty"`
	// More files. One replaces a file of spec.files that has its path.
	// +optional
	Files []HostFile `json:"files,omitempty"`
}

// Has reports whether a machine is in the group.
func (g *MachineGroup) Has(m *Machine) bool {
	lacks := func(role Role) bool { return !m.Has(role) }
	return (len(g.Machines) == 0 || slices.Contains(g.Machines, m.Name)) && !slices.ContainsFunc(g.Roles, lacks) &&
		labels.ValidatedSetSelector(g.NodeSelector).Matches(labels.Set(m.Labels))
}

// GroupsOf returns the groups that a machine is in, in the order of the file.
func (s *PoolSpec) GroupsOf(m *Machine) []MachineGroup {
	return slices.DeleteFunc(slices.Clone(s.MachineGroups), func(g MachineGroup) bool { return !g.Has(m) })
}

// A HostFile is a file that root owns on a host. It takes its content from one of content, source and secret.
type HostFile struct {
	// Where it goes on the host. Missing folders are made.
	Path string `json:"path"`
	// Its permissions in octal. The default is 0644, or 0600 for one from a Secret.
	// +optional
	Mode string `json:"mode,omitempty"`
	// Its text.
	// +optional
	Content string `json:"content,omitempty"`
	// A file on the machine that runs berth. A relative path starts at the pool file's folder.
	// +optional
	Source string `json:"source,omitempty"`
	// A key of a Secret of the pool file.
	// +optional
	Secret *SecretKeyRef `json:"secret,omitempty"`
}

// A SecretKeyRef names one value of a Secret.
type SecretKeyRef struct {
	// The Secret's name.
	Name string `json:"name"`
	// One of its keys.
	Key string `json:"key"`
}
