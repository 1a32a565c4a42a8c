package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Pool is a list of Linux hosts, and the cluster that they are to form.
//
// +kubebuilder:object:root=true
type Pool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec PoolSpec `json:"spec"`
}

// PoolSpec needs only machines and, for more than one control-plane node, a virtual IP or a load balancer.
type PoolSpec struct {
	// The hosts.
	// +kubebuilder:validation:MinItems=1
	Machines []Machine `json:"machines"`
	// How to log in to each machine that does not say so itself.
	// +optional
	SSH Login `json:"ssh,omitzero"`

	// An address that keepalived moves between the control-plane nodes, at which the API answers.
	// +optional
	VirtualIP *VirtualIP `json:"virtualIP,omitempty"`
	// The host, or host:port, of your own balancer in front of the control-plane nodes, in place of a virtual IP.
	// The port is the API servers' by default.
	// +optional
	LoadBalancer string `json:"loadBalancer,omitempty"`
	// The addresses of pods and services, and what connects pods.
	// +optional
	Network Network `json:"network,omitzero"`
	// The versions to install.
	// +optional
	Versions Versions `json:"versions,omitzero"`

	// Flags of the API server, without dashes in front. secure-port moves the API from port 6443.
	// +optional
	KubeAPIServer map[string]string `json:"kubeAPIServer,omitempty"`
	// Flags of the controller manager, without dashes in front.
	// +optional
	KubeControllerManager map[string]string `json:"kubeControllerManager,omitempty"`
	// Flags of the scheduler, without dashes in front.
	// +optional
	KubeScheduler map[string]string `json:"kubeScheduler,omitempty"`
	// Fields of a KubeletConfiguration of kubelet.config.k8s.io/v1beta1.
	// +optional
	Kubelet *runtime.RawExtension `json:"kubelet,omitempty"`
	// Fields of a KubeProxyConfiguration of kubeproxy.config.k8s.io/v1alpha1.
	// +optional
	KubeProxy *runtime.RawExtension `json:"kubeProxy,omitempty"`
	// Settings of containerd in TOML, which are merged over Berth's own.
	// +optional
	Containerd string `json:"containerd,omitempty"`
	// Files to put on every host. One that a flag of the control plane names goes to the control-plane nodes only.
	// +optional
	Files []HostFile `json:"files,omitempty"`
	// Settings and files for some machines only. Where two groups differ, the later one counts.
	// +optional
	MachineGroups []MachineGroup `json:"machineGroups,omitempty"`
	// Files or folders of Kubernetes objects, to apply in order once the cluster is up. A relative path
	// starts at the pool file's folder.
	// +optional
	Manifests []string `json:"manifests,omitempty"`
	// Protections that a new cluster has by default, and an existing one when they are set.
	// +optional
	Security Security `json:"security,omitzero"`
	// How keepalived runs, if there is a virtual IP.
	// +optional
	Keepalived Keepalived `json:"keepalived,omitzero"`
	// How kubeadm runs.
	// +optional
	Kubeadm Kubeadm `json:"kubeadm,omitzero"`
	// How Berth's own controller gets onto the cluster.
	// +optional
	Berth Berth `json:"berth,omitzero"`

	// Where the control plane's images are, if not at registry.k8s.io.
	// +optional
	ImageRepository string `json:"imageRepository,omitempty"`
	// For a registry such as docker.io, the URLs that containerd tries before it.
	// +optional
	RegistryMirrors map[string][]string `json:"registryMirrors,omitempty"`
	// For a registry or a mirror, such as registry.example.com:5000, a Secret with the keys username and password.
	// +optional
	RegistryCredentials map[string]string `json:"registryCredentials,omitempty"`
	// The proxy through which hosts pull images and packages.
	// +optional
	Proxy Proxy `json:"proxy,omitzero"`
	// Certificates in PEM that each host is to trust, such as a private registry's.
	// +optional
	TrustedCAs []string `json:"trustedCAs,omitempty"`

	// The cluster's own certificates.
	// +optional
	Certificates Certificates `json:"certificates,omitzero"`
	// A file with more Secrets. A relative path starts at the pool file's folder.
	// +optional
	SecretsFile string `json:"secretsFile,omitempty"`

	// Where `berth pool backup` writes, and who can read what it writes.
	// +optional
	Backup Backup `json:"backup,omitzero"`
}

// A VirtualIP is held by one control-plane node at a time.
type VirtualIP struct {
	// A free address in the control-plane nodes' subnet.
	Address string `json:"address"`
	// The VRRP router id, which no other cluster on the network segment may have. The default is the
	// last byte of the address, or 255 for 0.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=255
	// +optional
	RouterID int32 `json:"routerID,omitempty"`
}

// A NetworkPlugin connects pods.
//
// +kubebuilder:validation:Enum=flannel;none
type NetworkPlugin string

// The network plugins. With none, nodes are not ready until you install one.
const (
	NetworkFlannel NetworkPlugin = "flannel"
	NetworkNone    NetworkPlugin = "none"
)

// Network cannot change once the cluster is built, other than in its plugin.
type Network struct {
	// The pods' network. The default is 10.244.0.0/16, or fd00:10:244::/56 if the services' network or else
	// the virtual IP is IPv6.
	// +optional
	Pods string `json:"pods,omitempty"`
	// The services' network, of the same family. The default is 10.96.0.0/12 or fd00:10:96::/112.
	// +optional
	Services string `json:"services,omitempty"`
	// The services' DNS domain. The default is cluster.local.
	// +optional
	Domain string `json:"domain,omitempty"`
	// The default is flannel.
	// +optional
	Plugin NetworkPlugin `json:"plugin,omitempty"`
	// The Backend of flannel's configuration. The default is Type: vxlan.
	// +optional
	Backend map[string]string `json:"backend,omitempty"`
}

// Versions are written as 1.2.3, with or without a v. One that is left out stays as it is installed. On a
// new cluster it is the bundle's, or else the default of this release of Berth.
type Versions struct {
	// Of kubeadm, the kubelet, kubectl and the control plane.
	// +optional
	Kubernetes string `json:"kubernetes,omitempty"`
	// Of containerd.
	// +optional
	Containerd string `json:"containerd,omitempty"`
	// Of runc.
	// +optional
	Runc string `json:"runc,omitempty"`
	// Of the CNI plugins.
	// +optional
	CNI string `json:"cni,omitempty"`
	// Of flannel's images.
	// +optional
	Flannel string `json:"flannel,omitempty"`
	// The tag of etcd's image, such as 3.6.5-0. The default is kubeadm's choice.
	// +optional
	Etcd string `json:"etcd,omitempty"`
	// The tag of keepalived's image, if that names none.
	// +optional
	Keepalived string `json:"keepalived,omitempty"`
}

// Keepalived comes from the distribution's package, unless it is given an image.
type Keepalived struct {
	// An image with keepalived and sh on its PATH, to run as a static pod.
	// +optional
	Image string `json:"image,omitempty"`
	// Send VRRP to each control-plane node's address, for networks without multicast.
	// +optional
	Unicast bool `json:"unicast,omitempty"`
	// Numbers for the vrrp_instance block: advert_int, preempt_delay, version, and those that begin with garp_.
	// +optional
	Settings map[string]string `json:"settings,omitempty"`
}

// Berth is the controller that enforces quota.
type Berth struct {
	// The image to run. By default it is the bundle's, or else one that is made from the berth program
	// that applies the pool, which must then be a static Linux build for the hosts' architecture.
	// +optional
	Image string `json:"image,omitempty"`
	// Build the cluster only, and leave Berth's controller as it is.
	// +optional
	Skip bool `json:"skip,omitempty"`
}

// Security has switches that are on in a new cluster. In an existing one, a switch that is left out stays as it is.
type Security struct {
	// Encrypt Secrets in etcd, with a key that stays on the control-plane nodes and in backups. It cannot be turned off again.
	// +optional
	EncryptSecrets *bool `json:"encryptSecrets,omitempty"`
	// Enforce NetworkPolicies, which flannel alone does not. With another network plugin, that is the plugin's job.
	// +optional
	EnforceNetworkPolicy *bool `json:"enforceNetworkPolicy,omitempty"`
	// Have the API servers show a client certificate to Berth's webhooks, which then answer nobody else.
	// +optional
	WebhookClientCertificate *bool `json:"webhookClientCertificate,omitempty"`
}

// A Proxy is used by containerd and the package manager.
type Proxy struct {
	// +optional
	HTTP string `json:"http,omitempty"`
	// +optional
	HTTPS string `json:"https,omitempty"`
	// Hosts, domains and networks to reach directly, besides the cluster's own.
	// +optional
	NoProxy []string `json:"noProxy,omitempty"`
}

// Certificates names Secrets of the pool file. kubeadm makes whatever is not named.
type Certificates struct {
	// More names and addresses for the API servers' certificates.
	// +optional
	ExtraNames []string `json:"extraNames,omitempty"`
	// A Secret with the keys tls.crt and tls.key.
	// +optional
	APIServerCASecret string `json:"apiServerCASecret,omitempty"`
	// A Secret with the keys tls.crt and tls.key.
	// +optional
	FrontProxyCASecret string `json:"frontProxyCASecret,omitempty"`
	// A Secret with the keys tls.crt and tls.key.
	// +optional
	EtcdCASecret string `json:"etcdCASecret,omitempty"`
	// A Secret with the key privatekey and, optionally, publickey.
	// +optional
	ServiceAccountKeySecret string `json:"serviceAccountKeySecret,omitempty"`
}

// Backup has the defaults of `berth pool backup`. Nothing in it goes to the hosts.
type Backup struct {
	// Public keys to encrypt to, of age (age1...) or SSH (ssh-ed25519, ssh-rsa). The private key of any one
	// of them opens a backup.
	// +optional
	Recipients []string `json:"recipients,omitempty"`
	// Where backups go. A relative path starts at the pool file's folder, which is the default.
	// +optional
	Folder string `json:"folder,omitempty"`
}
