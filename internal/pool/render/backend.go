package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
)

// backends has what Berth knows of the types of backend that flannel has.
var backends = map[string]struct {
	// defaults are flannel's own, other than zero values.
	defaults facts.FlannelBackend
	modules  []string
}{
	// flannel leaves the port to the kernel, whose default this is.
	"vxlan":     {facts.FlannelBackend{"vni": "1", "port": "8472"}, []string{"vxlan"}},
	"wireguard": {facts.FlannelBackend{"listenport": "51820", "listenportv6": "51821", "mode": "separate"}, []string{"wireguard"}},
	"ipip":      {modules: []string{"ipip"}},
	"ipsec":     {modules: []string{"xfrm_user", "esp4"}},
	"host-gw":   {}, "alloc": {}, "extension": {}, "tencent-vpc": {},
}

// BackendCanRun reports whether flannel, as Berth deploys it, can start with a backend's type.
func BackendCanRun(backend facts.FlannelBackend) bool {
	_, known := backends[backend["type"]]
	return known
}

// ParseFlannelBackend returns the backend of a net-conf.json, or nil if that is not valid. Like flannel, it
// ignores the letter case of names and of the type.
func ParseFlannelBackend(netConf string) facts.FlannelBackend {
	var config flannelConfig
	if json.Unmarshal([]byte(netConf), &config) != nil {
		return nil
	}
	backend := facts.FlannelBackend{}
	for name, raw := range config.Backend {
		var value string
		if json.Unmarshal(raw, &value) != nil {
			value = string(raw)
		}
		name = strings.ToLower(name)
		if name == "psk" && value != "" {
			value = Digest(value)
		}
		backend[name] = value
	}
	backend["type"] = strings.ToLower(backend["type"])
	defaults := backends[backend["type"]].defaults
	for name, value := range backend {
		if name != "type" && (value == defaults[name] || value == "" || value == "false" || value == "0" && name != "vni") {
			delete(backend, name)
		}
	}
	return backend
}

// FlannelBackend returns the one that the pool file asks for.
func (p *Pool) FlannelBackend() facts.FlannelBackend { return ParseFlannelBackend(p.flannelConfig()) }

// NetworkModules returns the kernel modules that flannel's backend and kube-network-policies need. The
// kernel loads them on demand.
func (p *Pool) NetworkModules() (modules []string) {
	if p.Spec.Network.Plugin != berth.NetworkFlannel {
		return nil
	}
	modules = append(modules, backends[p.FlannelBackend()["type"]].modules...)
	if p.EnforcesNetworkPolicy {
		modules = append(modules, networkPolicyModules...)
	}
	return modules
}

// FlannelTraffic says what hosts send each other for their pods, in the words of a firewall. It is empty
// for a backend that sends the pods' packets as they are.
func (p *Pool) FlannelTraffic() string {
	backend := p.FlannelBackend()
	port := func(setting string) string {
		return fmt.Sprintf("UDP port %s", cmp.Or(backend[setting], backends[backend["type"]].defaults[setting]))
	}
	switch backend["type"] {
	case "vxlan":
		return port("port")
	case "wireguard":
		if p.IPv6() && backend["mode"] == "" {
			return port("listenportv6")
		}
		return port("listenport")
	case "ipip":
		return "IP protocol 4"
	case "ipsec":
		return "ESP, and UDP ports 500 and 4500"
	}
	return ""
}
