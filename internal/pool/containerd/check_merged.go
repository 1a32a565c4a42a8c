package containerd

import (
	"slices"
	"strings"
)

// These rules are about a machine's layers together, since a later one may mend or complete an earlier one.

// criSetting returns a setting of CRI, under the plugin names of either major version, and the layer that has the
// last word on it. That is nil if Berth's own value or containerd's default stands.
func (c *checker) criSetting(keys ...string) (value any, from *Layer) {
	for _, layer := range slices.Backward(c.Layers) {
		for _, plugin := range []string{RuntimePlugin, ImagesPlugin, CRIPlugin} {
			if value := ValueAt(TableAt(layer.settings, "plugins", plugin), keys...); value != nil {
				return value, layer
			}
		}
	}
	return nil, nil
}

// unlessDropIn lowers the certainty for a drop-in, in which the plugin names that count depend on its own version.
func (l *Layer) unlessDropIn(certainty Certainty) Certainty {
	if l.Path != "" {
		return Perhaps
	}
	return certainty
}

// isReplaced reports whether a later layer of config.toml has the same keys. containerd reads each drop-in by itself.
func (c *checker) isReplaced(i int, keys ...string) bool {
	return slices.ContainsFunc(c.Layers[i+1:], func(later *Layer) bool { return later.Path == "" && ValueAt(later.settings, keys...) != nil })
}

func (c *checker) checkDisabledPlugins() {
	const key, needed = "disabled_plugins", "disabled_plugins has %q, without which the kubelet cannot use containerd"
	for i, layer := range c.Layers {
		names, _ := layer.settings[key].([]any)
		if len(names) == 0 || c.isReplaced(i, key) {
			continue
		}
		for _, value := range names {
			switch name, isText := value.(string); {
			case name == CRIPlugin || name == "cri":
				c.report(layer, Always, needed, name)
			case (name == RuntimePlugin || name == ImagesPlugin) && c.version.AtLeast("2.0"):
				c.report(layer, InThisVersion, needed, name)
			case isText && !strings.Contains(name, ".") && layer.Path == "":
				c.report(layer, Always, "disabled_plugins has %q; containerd takes only full names, such as io.containerd.snapshotter.v1.zfs", name)
			}
		}
	}
}

func (c *checker) checkRuntimes() {
	const ownRuntime = "runc"
	chosen, from := c.criSetting("containerd", "default_runtime_name")
	name, isText := chosen.(string)
	switch defined, _ := c.criSetting("containerd", "runtimes", name); {
	case !isText:
		name = ownRuntime
	case name == "":
		c.report(from, from.unlessDropIn(Always), "default_runtime_name may not be empty; leave it out for runc")
	case name != ownRuntime && defined == nil:
		c.report(from, Perhaps, "default_runtime_name is %q, which the pool file does not define under containerd.runtimes; "+
			"no pod starts unless a drop-in that is already on the host defines it, as that of NVIDIA's toolkit does for nvidia", name)
	}

	// containerd 2 tells the kubelet the driver of its default runtime. With 1.7, the kubelet keeps systemd.
	switch systemd, from := c.criSetting("containerd", "runtimes", ownRuntime, "options", "SystemdCgroup"); {
	case systemd != false:
	case name == ownRuntime && !c.version.AtLeast("2.0"):
		c.report(from, InThisVersion, "SystemdCgroup must be true for runc, since the kubelet uses the systemd driver with containerd %s", c.version)
	default:
		c.report(from, Perhaps, "with SystemdCgroup = false, runc manages cgroups beside systemd, which Kubernetes warns can make a node unstable; leave it out")
	}
}

func (c *checker) checkMirrors() {
	mirrors, from := c.criSetting("registry", "mirrors")
	folder, _ := c.criSetting("registry", "config_path")
	if registries, _ := mirrors.(Table); len(registries) > 0 && folder != "" {
		c.report(from, from.unlessDropIn(Always), "containerd does not take registry.mirrors beside Berth's registry.config_path; use spec.registryMirrors")
	}
}
