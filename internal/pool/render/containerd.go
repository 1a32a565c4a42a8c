package render

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-dev/berth/internal/pool/supply"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	containerdUnit   = "/etc/systemd/system/containerd.service"
	containerdProxy  = "/etc/berth/proxy.env"
	registriesFolder = "/etc/berth/registries"
)

// The configurations of containerd 2 and 1.7 take the pause image, the folder of registries and that of CNI plugins.
// Left at 2 seconds for NRI, it drops an agent that is moving a network card on a busy host, and starts pods without theirs.
const (
	containerd2 = `version = 3

[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = %q

[plugins."io.containerd.cri.v1.images".registry]
config_path = %q

[plugins."io.containerd.cri.v1.runtime"]
enable_cdi = true
cdi_spec_dirs = ["/etc/cdi", "/var/run/cdi"]

[plugins."io.containerd.cri.v1.runtime".cni]
%s

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc.options]
SystemdCgroup = true

[plugins."io.containerd.nri.v1.nri"]
disable = false
plugin_request_timeout = "20s"
`
	containerd1 = `version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = %q
enable_cdi = true
cdi_spec_dirs = ["/etc/cdi", "/var/run/cdi"]

[plugins."io.containerd.grpc.v1.cri".registry]
config_path = %q

[plugins."io.containerd.grpc.v1.cri".cni]
%s

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = true

[plugins."io.containerd.nri.v1.nri"]
disable = false
plugin_request_timeout = "20s"
`
	// KillMode lets containers live through a restart.
	containerdService = `[Unit]
Description=containerd container runtime
After=network.target local-fs.target

[Service]
Type=notify
EnvironmentFile=-` + containerdProxy + `
ExecStart=/usr/local/bin/containerd
KillMode=process
Delegate=yes
Restart=always
RestartSec=5
OOMScoreAdjust=-999
LimitNPROC=infinity
LimitCORE=infinity
LimitNOFILE=1048576
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`
)

func (p *Pool) containerd(n *Node) []File {
	layout := containerd2
	if strings.HasPrefix(n.Versions.Containerd, "1.") {
		layout = containerd1
	}
	// A distribution's build may look elsewhere, as Debian's does.
	plugins := `bin_dirs = ["/opt/cni/bin"]`
	if layout == containerd1 || strings.HasPrefix(n.Versions.Containerd, "2.0.") {
		plugins = `bin_dir = "/opt/cni/bin"`
	}
	pause := supply.ImageRepository(p.Spec) + "/pause:" + n.PauseTag
	files := []File{{containerdConfig, 0o644, Header + fmt.Sprintf(layout, pause, registriesFolder, plugins)}, {containerdUnit, 0o644, Header + containerdService}}

	if proxy := p.ProxyVariables(); len(proxy) > 0 {
		text := Header
		for _, name := range slices.Sorted(maps.Keys(proxy)) {
			text += fmt.Sprintf("%s=%q\n", strings.ToUpper(name), proxy[name])
		}
		files = append(files, File{containerdProxy, 0o600, text}) // the URL may have a password, and anyone can read a unit
	}
	for _, registry := range slices.Sorted(maps.Keys(p.Spec.RegistryMirrors)) {
		text := Header
		for _, mirror := range p.Spec.RegistryMirrors[registry] {
			text += fmt.Sprintf("\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", mirror)
			// containerd puts /v2 after a path, which is wrong for one that has it further up, as Harbor's do.
			if parsed, err := url.Parse(mirror); err == nil && strings.HasPrefix(parsed.Path, "/v2/") {
				text += "override_path = true\n"
			}
		}
		files = append(files, File{registriesFolder + "/" + registry + "/hosts.toml", 0o644, text})
	}
	return files
}

// ProxyVariables are named in lower case. They leave out the hosts' addresses, so that a new host does
// not restart containerd on all others.
func (p *Pool) ProxyVariables() map[string]string {
	proxy, variables := p.Spec.Proxy, map[string]string{}
	if proxy.HTTP != "" {
		variables["http_proxy"] = proxy.HTTP
	}
	if proxy.HTTPS != "" {
		variables["https_proxy"] = proxy.HTTPS
	}
	if len(variables) > 0 {
		endpoint, _, _ := net.SplitHostPort(p.Endpoint)
		own := []string{"localhost", "127.0.0.1", "::1", endpoint, p.Spec.Network.Pods, p.Spec.Network.Services, ".svc", "." + p.Spec.Network.Domain}
		variables["no_proxy"] = strings.Join(append(own, proxy.NoProxy...), ",")
	}
	return variables
}
