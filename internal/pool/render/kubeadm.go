package render

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	bootstrap "k8s.io/kubernetes/cmd/kubeadm/app/apis/bootstraptoken/v1"
	kubeadm "k8s.io/kubernetes/cmd/kubeadm/app/apis/kubeadm/v1beta4"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// Socket is containerd's, and the kubelet's default.
const Socket = "unix:///run/containerd/containerd.sock"

// MasterTaint keeps ordinary pods off a Master that is not a Node too.
var MasterTaint = corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}

// Taints are all that the pool puts on a machine's Node.
func Taints(m *berth.Machine) []corev1.Taint {
	taints := append([]corev1.Taint{}, m.Taints...) // for nil, kubeadm would taint every master
	if !m.Has(berth.RoleNode) && !slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&MasterTaint) }) {
		taints = append(taints, MasterTaint)
	}
	return taints
}

// InitConfiguration is for `kubeadm init --config`.
func (p *Pool) InitConfiguration(n *Node) string {
	first, cluster := p.configuration(n)
	first.Patches = p.patchesFolder(n)
	text := documents(first) + documents(cluster) + withKind(p.Spec.Kubelet, "kubelet.config.k8s.io/v1beta1", "KubeletConfiguration")
	if !p.Spec.Kubeadm.SkipKubeProxy {
		text += withKind(p.Spec.KubeProxy, "kubeproxy.config.k8s.io/v1alpha1", "KubeProxyConfiguration")
	}
	return text
}

// CertificatesConfiguration is for the commands with which a kubeadm of the given version signs
// certificates, using the CAs of a folder. With it they need no API server.
func (p *Pool) CertificatesConfiguration(n *Node, version, folder string) string {
	first, cluster := p.configuration(n)
	cluster.KubernetesVersion, cluster.CertificatesDir = "v"+version, folder
	return documents(first) + documents(cluster)
}

// UpgradeConfiguration is for `kubeadm upgrade apply` and `kubeadm upgrade node`. Berth has checked the
// masters itself. kubeadm's test Job may find no Node while one is drained, and its wish for ready Nodes
// would keep a master whose kubelet has failed from being mended. Its checks of CoreDNS fail where
// there is none, which the settings that the node has had until now tell.
func (p *Pool) UpgradeConfiguration(n *Node, had map[string]string) string {
	checks := []string{"CreateJob", "ControlPlaneNodesReady"}
	if p.Spec.Kubeadm.SkipCoreDNS || had[skipCoreDNS] != "" {
		checks = append(checks, "CoreDNSUnsupportedPlugins", "CoreDNSMigration")
	}
	ignored := p.ignoring(checks...)
	return documents(&kubeadm.UpgradeConfiguration{
		TypeMeta: kubeadmKind("UpgradeConfiguration"), Timeouts: p.timeouts(),
		Apply: kubeadm.UpgradeApplyConfiguration{KubernetesVersion: "v" + p.Versions.Kubernetes, IgnorePreflightErrors: ignored, AllowExperimentalUpgrades: new(true), Patches: p.patchesFolder(n)},
		Node:  kubeadm.UpgradeNodeConfiguration{IgnorePreflightErrors: ignored, Patches: p.patchesFolder(n)},
	})
}

func (p *Pool) configuration(n *Node) (*kubeadm.InitConfiguration, *kubeadm.ClusterConfiguration) {
	spec := p.Spec
	first := &kubeadm.InitConfiguration{
		TypeMeta: kubeadmKind("InitConfiguration"), NodeRegistration: p.registration(n), LocalAPIEndpoint: p.localEndpoint(n), Timeouts: p.timeouts(),
		// kubeadm insists on making one, which nothing uses.
		BootstrapTokens: []bootstrap.BootstrapToken{{TTL: &metav1.Duration{Duration: time.Minute}}},
	}
	if spec.Kubeadm.SkipCoreDNS {
		first.SkipPhases = append(first.SkipPhases, "addon/coredns")
	}
	if spec.Kubeadm.SkipKubeProxy {
		first.SkipPhases = append(first.SkipPhases, "addon/kube-proxy")
	}
	files := p.hostFiles(n)
	cluster := &kubeadm.ClusterConfiguration{
		TypeMeta: kubeadmKind("ClusterConfiguration"), ClusterName: p.Name, KubernetesVersion: "v" + p.Versions.Kubernetes,
		ControlPlaneEndpoint: p.Endpoint, ImageRepository: spec.ImageRepository,
		Networking:        kubeadm.Networking{PodSubnet: spec.Network.Pods, ServiceSubnet: spec.Network.Services, DNSDomain: spec.Network.Domain},
		Etcd:              kubeadm.Etcd{Local: &kubeadm.LocalEtcd{DataDir: "/var/lib/etcd", ImageMeta: kubeadm.ImageMeta{ImageTag: spec.Versions.Etcd}}},
		APIServer:         kubeadm.APIServer{ControlPlaneComponent: p.apiServer().forKubeadm(files), CertSANs: spec.Certificates.ExtraNames},
		ControllerManager: p.controllerManager().forKubeadm(files), Scheduler: p.scheduler().forKubeadm(files),
		DNS: kubeadm.DNS{Disabled: spec.Kubeadm.SkipCoreDNS}, Proxy: kubeadm.Proxy{Disabled: spec.Kubeadm.SkipKubeProxy},
	}
	return first, cluster
}

// JoinConfiguration is for `kubeadm join --config`.
func (p *Pool) JoinConfiguration(n *Node, token, caHash string) string {
	join := &kubeadm.JoinConfiguration{
		TypeMeta: kubeadmKind("JoinConfiguration"), NodeRegistration: p.registration(n), Timeouts: p.timeouts(), Patches: p.patchesFolder(n),
		Discovery: kubeadm.Discovery{BootstrapToken: &kubeadm.BootstrapTokenDiscovery{Token: token, APIServerEndpoint: p.Endpoint, CACertHashes: []string{caHash}}},
	}
	if n.Master() {
		join.ControlPlane = &kubeadm.JoinControlPlane{LocalAPIEndpoint: p.localEndpoint(n)}
	}
	return documents(join)
}

func (p *Pool) registration(n *Node) kubeadm.NodeRegistrationOptions {
	// A disk of its own for etcd has lost+found. Berth has checked that there is no data but a backup's.
	ignored := p.ignoring("DirAvailable--var-lib-etcd")
	return kubeadm.NodeRegistrationOptions{
		Name: n.Name, CRISocket: Socket, Taints: Taints(&n.Machine), IgnorePreflightErrors: ignored,
		// Left to itself, the kubelet may choose the virtual IP.
		KubeletExtraArgs: []kubeadm.Arg{{Name: "node-ip", Value: n.Address}},
	}
}

// ignoring adds to the file's checks, unless it has "all", beside which kubeadm takes no other.
func (p *Pool) ignoring(checks ...string) []string {
	if p.Ignores("all") {
		return p.Spec.Kubeadm.IgnorePreflightErrors
	}
	return slices.Concat(p.Spec.Kubeadm.IgnorePreflightErrors, checks)
}

// Ignores reports whether a preflight check is to be passed over.
func (p *Pool) Ignores(check string) bool {
	return slices.ContainsFunc(p.Spec.Kubeadm.IgnorePreflightErrors, func(name string) bool {
		return strings.EqualFold(name, check) || strings.EqualFold(name, "all")
	})
}

func (p *Pool) localEndpoint(n *Node) kubeadm.APIEndpoint {
	return kubeadm.APIEndpoint{AdvertiseAddress: n.Address, BindPort: int32(p.APIPort)}
}

func (p *Pool) timeouts() *kubeadm.Timeouts {
	if p.Spec.Kubeadm.Timeouts == (berth.KubeadmTimeouts{}) {
		return nil
	}
	return new(kubeadm.Timeouts(p.Spec.Kubeadm.Timeouts))
}

func kubeadmKind(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: kubeadm.SchemeGroupVersion.String(), Kind: kind}
}

// withKind passes on only the fields that the user gave. Their Go type would add the zero values of all
// others, some of which an older kubeadm does not know.
func withKind(given *runtime.RawExtension, apiVersion, kind string) string {
	if given == nil {
		return ""
	}
	fields := map[string]json.RawMessage{}
	if err := json.Unmarshal(given.Raw, &fields); err != nil || len(fields) == 0 {
		return ""
	}
	fields["apiVersion"], fields["kind"] = must(json.Marshal(apiVersion)), must(json.Marshal(kind))
	return "---\n" + string(must(yaml.Marshal(fields)))
}

func documents(object runtime.Object) string { return "---\n" + string(must(yaml.Marshal(object))) }

// must is for encoding values that were themselves decoded, or written here.
func must(data []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return data
}
