package render

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
)

const skipCoreDNS = "kubeadm.skipCoreDNS"

// Membership is the note that a node keeps.
func (p *Pool) Membership(n *Node) facts.Membership {
	m := facts.Membership{Pool: p.Name, Machine: n.Name, Master: n.Master(), Address: n.Address, Endpoint: p.Endpoint, APIPort: p.APIPort, Settings: p.Settings()}
	if p.RunsKeepalived(n) {
		m.VirtualIP = p.Spec.VirtualIP.Address
	}
	return m
}

// Settings are those that kubeadm builds into the cluster, by their names in the pool file, as JSON.
// Those that are not set are left out, so that one can be added to this list.
func (p *Pool) Settings() map[string]string {
	spec, settings := p.Spec, map[string]string{}
	for name, value := range map[string]string{
		"network.pods": compact(spec.Network.Pods), "network.services": compact(spec.Network.Services), "network.domain": compact(spec.Network.Domain),
		"kubeAPIServer": compact(spec.KubeAPIServer), "kubeControllerManager": compact(spec.KubeControllerManager), "kubeScheduler": compact(spec.KubeScheduler),
		"kubelet": compact(spec.Kubelet), "kubeProxy": compact(spec.KubeProxy), "imageRepository": compact(spec.ImageRepository),
		"versions.etcd": compact(spec.Versions.Etcd), "certificates.extraNames": compact(slices.Sorted(slices.Values(spec.Certificates.ExtraNames))),
		skipCoreDNS: compact(spec.Kubeadm.SkipCoreDNS), "kubeadm.skipKubeProxy": compact(spec.Kubeadm.SkipKubeProxy),
	} {
		if !slices.Contains([]string{"null", `""`, "{}", "[]", "false"}, value) {
			settings[name] = value
		}
	}
	return settings
}

// compact goes through YAML, which puts keys in order.
func compact[T any](value T) string { return string(must(yaml.YAMLToJSON(must(json.Marshal(value))))) }

// TakeSettings gives a spec the components' own, from what [Pool.Settings] has returned. The API's port
// stays, as part of where the cluster is.
func TakeSettings(spec *berth.PoolSpec, settings map[string]string) {
	flags := expand[map[string]string](settings["kubeAPIServer"])
	maps.DeleteFunc(spec.KubeAPIServer, func(name, _ string) bool { return name != "secure-port" })
	if delete(flags, "secure-port"); len(flags) > 0 {
		maps.Copy(flags, spec.KubeAPIServer)
		spec.KubeAPIServer = flags
	}
	spec.KubeControllerManager, spec.KubeScheduler = expand[map[string]string](settings["kubeControllerManager"]), expand[map[string]string](settings["kubeScheduler"])
	spec.Kubelet, spec.KubeProxy = expand[*runtime.RawExtension](settings["kubelet"]), expand[*runtime.RawExtension](settings["kubeProxy"])
}

func expand[T any](compacted string) (value T) {
	_ = json.Unmarshal([]byte(compacted), &value) // one that is not set is no JSON
	return value
}
