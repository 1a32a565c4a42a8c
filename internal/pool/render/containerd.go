package render

import (
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
)

const (
	containerdConfig = "/etc/containerd/config.toml"
	containerdUnit   = "/etc/systemd/system/containerd.service"
	containerdProxy  = "/etc/berth/proxy.env"
	registriesFolder = "/etc/berth/registries"
	// containerdLogins has spec.registryCredentials for containerd 2.
	containerdLogins = "/etc/berth/containerd/registry-credentials.toml"
)

// KillMode lets containers live through a restart.
const containerdService = `[Unit]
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

func (p *Pool) containerd(n *Node) []File {
	files := append(p.containerdConfigs(n), File{containerdUnit, 0o644, Header + containerdService})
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
