package render

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/berth-dev/berth/internal/pool/supply"
)

// containerd 1.7 has all the settings of CRI in criPlugin. containerd 2 has moved most to the next two.
const (
	criPlugin     = "io.containerd.grpc.v1.cri"
	imagesPlugin  = "io.containerd.cri.v1.images"
	runtimePlugin = "io.containerd.cri.v1.runtime"
	nriPlugin     = "io.containerd.nri.v1.nri"
)

// containerdAtLeast compares the node's containerd with a version such as 2.1. One that is not known counts as new.
func (n *Node) containerdAtLeast(minimum string) bool {
	has, err := version.ParseGeneric(n.Versions.Containerd)
	return err != nil || has.AtLeast(version.MustParseGeneric(minimum))
}

// configVersion is that of the format of containerd's configuration. containerd 2.3 has version 4, and
// NVIDIA's toolkit then writes its drop-in in that. Up to 2.3.4, containerd refuses a drop-in of a higher
// version than the main file's. Later ones get version 3, in which tables such as [metrics] still count.
func (n *Node) configVersion() int {
	switch {
	case !n.containerdAtLeast("2.0"):
		return 2
	case n.containerdAtLeast("2.3") && !n.containerdAtLeast("2.3.5"):
		return 4
	default:
		return 3
	}
}

// pullingPlugin is the plugin that has the settings of registries.
func (n *Node) pullingPlugin() string {
	if n.containerdAtLeast("2.0") {
		return imagesPlugin
	}
	return criPlugin
}

// ownContainerdSettings are Berth's, without the credentials.
func (p *Pool) ownContainerdSettings(n *Node) table {
	// A distribution's build may look elsewhere, as Debian's does.
	cni := table{"bin_dir": "/opt/cni/bin"}
	if n.containerdAtLeast("2.1") {
		cni = table{"bin_dirs": []string{"/opt/cni/bin"}}
	}
	// Without BinaryName, a runc in /usr/local/sbin would come first in systemd's PATH.
	runc := table{"runtime_type": "io.containerd.runc.v2", "options": table{"SystemdCgroup": true, "BinaryName": "/usr/local/bin/runc"}}
	running := table{"enable_cdi": true, "cdi_spec_dirs": []string{"/etc/cdi", "/var/run/cdi"}, "cni": cni, "containerd": table{"runtimes": table{"runc": runc}}}
	pause, registry := supply.ImageRepository(p.Spec)+"/pause:"+n.PauseTag, table{"config_path": registriesFolder}

	// Left at 2 seconds, NRI drops an agent that is moving a network card on a busy host, and starts pods without theirs.
	plugins := table{nriPlugin: table{"disable": false, "plugin_request_timeout": "20s"}}
	if n.containerdAtLeast("2.0") {
		plugins[runtimePlugin], plugins[imagesPlugin] = running, table{"pinned_images": table{"sandbox": pause}, "registry": registry}
	} else {
		plugins[criPlugin] = mergeTables(running, table{"sandbox_image": pause, "registry": registry})
	}
	return table{"plugins": plugins}
}

// A settingsText is TOML for containerd, with the field of the pool file that has it.
type settingsText struct{ field, text string }

// givenContainerdSettings are the pool's and then those of the node's groups.
func (p *Pool) givenContainerdSettings(n *Node) []settingsText {
	given := []settingsText{{"spec.containerd", p.Spec.Containerd}}
	for i, group := range p.Spec.MachineGroups {
		if group.Has(&n.Machine) {
			given = append(given, settingsText{fmt.Sprintf("spec.machineGroups[%d].containerd", i), group.Containerd})
		}
	}
	return given
}

// containerdConfigs returns config.toml, and the file of credentials if the node has one.
//
// containerd 2 merges what it imports key by key, so the credentials stay out of config.toml, which other
// tools copy and rewrite. containerd 1.7 replaces a plugin's whole table, so there they must be in it.
func (p *Pool) containerdConfigs(n *Node) []File {
	config, logins := p.ownContainerdSettings(n), p.registryLogins(n)
	var (
		imports  []any
		imported []File
	)
	switch {
	case logins == nil:
	case n.containerdAtLeast("2.0"):
		// With a pattern, containerd still starts once a reset has deleted the file.
		imports = append(imports, path.Dir(containerdLogins)+"/*.toml")
		imported = append(imported, File{containerdLogins, 0o600, formatTOML(mergeTables(logins, table{"version": n.configVersion()}))})
	default:
		config = mergeTables(config, logins)
	}
	imports = append(imports, containerdDropIns)

	for _, given := range p.givenContainerdSettings(n) {
		settings, err := parseTOML(given.text)
		if err != nil {
			continue // ContainerdProblems reports it
		}
		config = mergeTables(config, settings)
		more, _ := settings["imports"].([]any)
		imports = append(imports, slices.DeleteFunc(more, func(pattern any) bool { return pattern == containerdDropIns })...)
	}
	config["version"], config["imports"] = n.configVersion(), imports

	mode, registry := fs.FileMode(0o644), tableAt(config, "plugins", n.pullingPlugin(), "registry")
	if registry["configs"] != nil || registry["auths"] != nil || registry["headers"] != nil {
		mode = 0o600
	}
	return append([]File{{containerdConfig, mode, formatTOML(config)}}, imported...)
}

// registryLogins returns spec.registryCredentials as settings of containerd, or nil if there are none.
//
// Only registry.configs serves every pull. The kubelet's credentials miss kubeadm's pulls and the pause
// image, and a header in hosts.toml cannot answer a registry that wants a token.
func (p *Pool) registryLogins(n *Node) table {
	if len(p.Spec.RegistryCredentials) == 0 {
		return nil
	}
	configs := table{}
	for _, login := range p.File.RegistryLogins() {
		for _, host := range p.hostsOfRegistry(login.Registry) {
			configs[host] = table{"auth": table{"username": login.Username, "password": login.Password}}
		}
	}
	return table{"plugins": table{n.pullingPlugin(): table{"registry": table{"configs": configs}}}}
}

// hostsOfRegistry returns the names under which containerd may look for a registry's credentials. It takes
// the host of the URL that it calls, letter for letter.
func (p *Pool) hostsOfRegistry(registry string) []string {
	if registry == "docker.io" || registry == "index.docker.io" {
		return []string{"registry-1.docker.io"}
	}
	hosts := []string{registry}
	for _, mirrors := range p.Spec.RegistryMirrors {
		for _, mirror := range mirrors {
			parsed, err := url.Parse(mirror)
			if err == nil && parsed.Scheme == "https" && strings.EqualFold(strings.TrimSuffix(parsed.Host, ":443"), strings.TrimSuffix(registry, ":443")) {
				hosts = append(hosts, parsed.Host)
			}
		}
	}
	return hosts
}
