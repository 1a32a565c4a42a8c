// Package containerd knows the configuration of each supported version of containerd, and what in it that version
// would ignore or not start with. `berth pool check` and apply's preflight share these rules.
package containerd

import "k8s.io/apimachinery/pkg/util/version"

// containerd 1.7 has all the settings of CRI in CRIPlugin. containerd 2 has moved most to the next two.
const (
	CRIPlugin     = "io.containerd.grpc.v1.cri"
	ImagesPlugin  = "io.containerd.cri.v1.images"
	RuntimePlugin = "io.containerd.cri.v1.runtime"
	NRIPlugin     = "io.containerd.nri.v1.nri"
)

// DropIns matches the files that config.toml imports. It is spelt as NVIDIA's toolkit spells it, which would
// otherwise add it again.
const DropIns = "/etc/containerd/conf.d/*.toml"

// A Version is a release of containerd, such as 2.3.9. One that is not known counts as new.
type Version string

// AtLeast compares with a version such as 2.1.
func (v Version) AtLeast(minimum string) bool {
	has, err := version.ParseGeneric(string(v))
	return err != nil || has.AtLeast(version.MustParseGeneric(minimum))
}

// ConfigVersion is that of the format of containerd's configuration. containerd 2.3 has version 4, and
// NVIDIA's toolkit then writes its drop-in in that. Up to 2.3.4, containerd refuses a drop-in of a higher
// version than the main file's. Later ones get version 3, in which tables such as [metrics] still count.
func (v Version) ConfigVersion() int {
	switch {
	case !v.AtLeast("2.0"):
		return 2
	case v.AtLeast("2.3") && !v.AtLeast("2.3.5"):
		return 4
	default:
		return 3
	}
}

// PullingPlugin is the plugin that has the settings of registries.
func (v Version) PullingPlugin() string {
	if v.AtLeast("2.0") {
		return ImagesPlugin
	}
	return CRIPlugin
}
