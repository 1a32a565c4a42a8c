package render

import (
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/containerd"
	"github.com/berth-dev/berth/internal/pool/supply"
)

func (n *Node) containerdVersion() containerd.Version {
	return containerd.Version(n.Versions.Containerd)
}

// ContainerdProblems says what the pool file asks of a node's containerd that its version would ignore or
// not start with. Each message names its field. The node's versions must be settled.
func (p *Pool) ContainerdProblems(n *Node) []string {
	return p.File.ContainerdProblems(&n.Machine, n.containerdVersion())
}

// ownContainerdSettings are Berth's, without the credentials.
func (p *Pool) ownContainerdSettings(n *Node) table {
	// A distribution's build may look elsewhere, as Debian's does.
	cni := table{"bin_dir": "/opt/cni/bin"}
	if n.containerdVersion().AtLeast("2.1") {
		cni = table{"bin_dirs": []string{"/opt/cni/bin"}}
	}
	// Without BinaryName, a runc in /usr/local/sbin would come first in systemd's PATH.
	runc := table{"runtime_type": "io.containerd.runc.v2", "options": table{"SystemdCgroup": true, "BinaryName": "/usr/local/bin/runc"}}
	running := table{"enable_cdi": true, "cdi_spec_dirs": []string{"/etc/cdi", "/var/run/cdi"}, "cni": cni, "containerd": table{"runtimes": table{"runc": runc}}}
	pause, registry := supply.ImageRepository(p.Spec)+"/pause:"+n.PauseTag, table{"config_path": registriesFolder}

	// Left at 2 seconds, NRI drops an agent that is moving a network card on a busy host, and starts pods without theirs.
	plugins := table{containerd.NRIPlugin: table{"disable": false, "plugin_request_timeout": "20s"}}
	if n.containerdVersion().AtLeast("2.0") {
		plugins[containerd.RuntimePlugin], plugins[containerd.ImagesPlugin] = running, table{"pinned_images": table{"sandbox": pause}, "registry": registry}
	} else {
		plugins[containerd.CRIPlugin] = containerd.Merge(running, table{"sandbox_image": pause, "registry": registry})
	}
	return table{"plugins": plugins}
}

// givenContainerdSettings are the pool's and then those of the node's groups.
func (p *Pool) givenContainerdSettings(n *Node) []string {
	given := []string{p.Spec.Containerd}
	for _, group := range p.Spec.GroupsOf(&n.Machine) {
		given = append(given, group.Containerd)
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
	case n.containerdVersion().AtLeast("2.0"):
		// With a pattern, containerd still starts once a reset has deleted the file.
		imports = append(imports, path.Dir(containerdLogins)+"/*.toml")
		imported = append(imported, File{containerdLogins, 0o600, formatTOML(containerd.Merge(logins, table{"version": n.containerdVersion().ConfigVersion()}))})
	default:
		config = containerd.Merge(config, logins)
	}
	imports = append(imports, containerd.DropIns)

	for _, given := range p.givenContainerdSettings(n) {
		settings, err := containerd.Parse(given)
		if err != nil {
			continue // checked when the pool file was read
		}
		config = containerd.Merge(config, settings)
		more, _ := settings["imports"].([]any)
		imports = append(imports, slices.DeleteFunc(more, func(pattern any) bool { return pattern == containerd.DropIns })...)
	}
	config["version"], config["imports"] = n.containerdVersion().ConfigVersion(), imports

	mode, registry := fs.FileMode(0o644), containerd.TableAt(config, "plugins", n.containerdVersion().PullingPlugin(), "registry")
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
	return table{"plugins": table{n.containerdVersion().PullingPlugin(): table{"registry": table{"configs": configs}}}}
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
