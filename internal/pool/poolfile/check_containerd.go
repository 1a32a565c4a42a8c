package poolfile

import (
	"errors"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

const maxContainerdBytes = 64 << 10

// containerdSettings has the parts of containerd's configuration that are checked.
type containerdSettings struct {
	Version any                       `toml:"version"`
	Plugins map[string]map[string]any `toml:"plugins"`
}

func (s *source) checkContainerd(field, text string) {
	if len(text) > maxContainerdBytes {
		s.report(field, "may have at most %d KiB", maxContainerdBytes>>10)
		return
	}
	// Decoding into a struct passes over the mistakes in what the struct lacks.
	var settings containerdSettings
	err := toml.Unmarshal([]byte(text), &map[string]any{})
	if mistake, placed := errors.AsType[*toml.DecodeError](err); placed {
		line, _ := mistake.Position()
		s.report(field, "is not valid TOML on its line %d: %s", line, strings.TrimPrefix(err.Error(), "toml: "))
	} else if err != nil {
		s.report(field, "is not valid TOML: %s", strings.TrimPrefix(err.Error(), "toml: "))
	} else if toml.Unmarshal([]byte(text), &settings) != nil {
		s.report(field, `plugins must have a table for each plugin, as in [plugins."io.containerd.cri.v1.runtime"]`)
	}
	if settings.Version != nil {
		s.report(field, "may not set version, which Berth chooses: 3 for containerd 2, and 2 for containerd 1.7")
	}
	for name := range inOrder(settings.Plugins) {
		if !strings.Contains(name, ".") {
			s.report(field, `containerd has no plugin %q; write a plugin's whole name in quotes, as in [plugins."io.containerd.cri.v1.runtime"]`, name)
		}
	}
}

// containerd 2 has split 1.7's plugin for Kubernetes in three. What is left under the old name is for streaming.
const (
	oldCRIPlugin     = "io.containerd.grpc.v1.cri"
	criRuntimePlugin = "io.containerd.cri.v1.runtime"
	criImagesPlugin  = "io.containerd.cri.v1.images"
)

var streamingSettings = []string{
	"disable_tcp_service", "stream_server_address", "stream_server_port", "stream_idle_timeout", "enable_tls_streaming", "x509_key_pair_streaming",
}

// checkContainerdLayouts finds settings in the layout of the other major version, which containerd passes over.
// It expects containerd 2 if the pool names no version.
func (s *source) checkContainerdLayouts(spec *berth.PoolSpec) {
	s.checkContainerdLayout(spec, "spec.containerd", spec.Containerd)
	for i, group := range spec.MachineGroups {
		s.checkContainerdLayout(spec, item(groupsField, i)+".containerd", group.Containerd)
	}
}

func (s *source) checkContainerdLayout(spec *berth.PoolSpec, field, text string) {
	var settings containerdSettings
	if toml.Unmarshal([]byte(text), &settings) != nil {
		return
	}
	if strings.HasPrefix(spec.Versions.Containerd, "1.") {
		if settings.Plugins[criRuntimePlugin] != nil || settings.Plugins[criImagesPlugin] != nil {
			s.report(field, "containerd 1.7 ignores the plugins %q and %q; it has their settings under %q", criRuntimePlugin, criImagesPlugin, oldCRIPlugin)
		}
		return
	}
	for name := range inOrder(settings.Plugins[oldCRIPlugin]) {
		if !slices.Contains(streamingSettings, name) {
			s.report(field, "containerd 2 ignores %q under the plugin %q; it has those settings under %q and %q", name, oldCRIPlugin, criRuntimePlugin, criImagesPlugin)
			return
		}
	}
}
