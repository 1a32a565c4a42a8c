package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
	"github.com/berth-dev/berth/internal/pool/facts"
)

// The names of some settings. patchesSetting is followed by a target.
const (
	skipCoreDNS         = "kubeadm.skipCoreDNS"
	volumesSetting      = "kubeadm.extraVolumes"
	patchesSetting      = "kubeadm.patches."
	groupKubeletSetting = "machineGroups.kubelet"
	filesSetting        = "files"
)

// KubeletSettings name those that go into the kubelet's configuration, which are all that matter to a worker.
var KubeletSettings = []string{"kubelet", groupKubeletSetting, patchesSetting + string(berth.PatchKubelet)}

// AddonSettings name those that kubeadm builds into CoreDNS and kube-proxy.
var AddonSettings = []string{"imageRepository", "kubeProxy", skipCoreDNS, "kubeadm.skipKubeProxy", patchesSetting + string(berth.PatchCoreDNS)}

// NodeSettings name those that [Pool.SettingsOf] adds.
var NodeSettings = []string{groupKubeletSetting, filesSetting}

// Membership is the note that a node keeps.
func (p *Pool) Membership(n *Node) facts.Membership {
	m := facts.Membership{Pool: p.Name, Machine: n.Name, Master: n.Master(), Address: n.Address, Endpoint: p.Endpoint, APIPort: p.APIPort, Settings: p.SettingsOf(n)}
	if p.RunsKeepalived(n) {
		m.VirtualIP = p.Spec.VirtualIP.Address
	}
	return m
}

// Settings are those that kubeadm builds into the cluster, by their names in the pool file, as JSON.
// Those that are not set are left out, so that one can be added to this list.
func (p *Pool) Settings() map[string]string {
	spec := p.Spec
	settings := map[string]string{
		"network.pods": compact(spec.Network.Pods), "network.services": compact(spec.Network.Services), "network.domain": compact(spec.Network.Domain),
		"kubeAPIServer": compact(spec.KubeAPIServer), "kubeControllerManager": compact(spec.KubeControllerManager), "kubeScheduler": compact(spec.KubeScheduler),
		"kubelet": compact(spec.Kubelet), "kubeProxy": compact(spec.KubeProxy), "imageRepository": compact(spec.ImageRepository),
		"versions.etcd": compact(spec.Versions.Etcd), "certificates.extraNames": compact(slices.Sorted(slices.Values(spec.Certificates.ExtraNames))),
		skipCoreDNS: compact(spec.Kubeadm.SkipCoreDNS), "kubeadm.skipKubeProxy": compact(spec.Kubeadm.SkipKubeProxy),
		volumesSetting:    compact(spec.Kubeadm.ExtraVolumes),
		encryptionSetting: compact(p.Security.Encryption), webhookCertificateSetting: compact(p.Security.WebhookCertificate),
	}
	byTarget := map[berth.PatchTarget][]berth.KubeadmPatch{}
	for _, patch := range spec.Kubeadm.Patches {
		byTarget[patch.Target] = append(byTarget[patch.Target], patch)
	}
	for target, patches := range byTarget {
		settings[patchesSetting+string(target)] = compact(patches)
	}
	maps.DeleteFunc(settings, isUnset)
	return settings
}

// SettingsOf adds to [Pool.Settings] those that differ between nodes.
func (p *Pool) SettingsOf(n *Node) map[string]string {
	settings := p.Settings()
	settings[groupKubeletSetting], settings[filesSetting] = compact(p.groupKubelets(n)), compact(p.fileDigests(n))
	maps.DeleteFunc(settings, isUnset)
	return settings
}

// HasFilesOf reports whether a master's control plane would read the same files as it did with other settings.
func (p *Pool) HasFilesOf(n *Node, settings map[string]string) bool {
	return p.SettingsOf(n)[filesSetting] == settings[filesSetting]
}

func isUnset(_, value string) bool {
	return slices.Contains([]string{"null", `""`, "{}", "[]", "false"}, value)
}

// HasAPIServerFlag reports whether a host's settings have a flag of the pool file's.
func HasAPIServerFlag(settings map[string]string, name string) bool {
	return expand[map[string]string](settings["kubeAPIServer"])[name] != ""
}

// compact goes through YAML, which puts keys in order.
func compact[T any](value T) string { return string(must(yaml.YAMLToJSON(must(json.Marshal(value))))) }

// TakeSettings gives a spec the components' own, from what [Pool.Settings] has returned. The API's port
// stays, as part of where the cluster is.
func TakeSettings(spec *berth.PoolSpec, settings map[string]string) {
	flags := expand[map[string]string](settings["kubeAPIServer"])
	maps.DeleteFunc(spec.KubeAPIServer, func(name, _ string) bool { return name != "secure-port" })
	delete(flags, "secure-port")
	if len(flags) > 0 {
		maps.Copy(flags, spec.KubeAPIServer)
		spec.KubeAPIServer = flags
	}
	spec.KubeControllerManager, spec.KubeScheduler = expand[map[string]string](settings["kubeControllerManager"]), expand[map[string]string](settings["kubeScheduler"])
	spec.Kubelet, spec.KubeProxy = expand[*runtime.RawExtension](settings["kubelet"]), expand[*runtime.RawExtension](settings["kubeProxy"])
	spec.Kubeadm.ExtraVolumes, spec.Kubeadm.Patches = expand[berth.ExtraVolumes](settings[volumesSetting]), nil
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if strings.HasPrefix(name, patchesSetting) {
			spec.Kubeadm.Patches = append(spec.Kubeadm.Patches, expand[[]berth.KubeadmPatch](settings[name])...)
		}
	}
}

func expand[T any](compacted string) (value T) {
	_ = json.Unmarshal([]byte(compacted), &value) // one that is not set is no JSON
	return value
}
