package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClusterSpec is the provider config of a Cluster. The Secrets are in the Cluster's namespace.
//
// +kubebuilder:object:root=true
type ClusterSpec struct {
	metav1.TypeMeta `json:",inline"`

	// A Secret with the keys tls.crt and tls.key.
	EtcdCASecret *corev1.LocalObjectReference `json:"etcdCASecret,omitempty"`
	// A Secret with the keys tls.crt and tls.key.
	APIServerCASecret *corev1.LocalObjectReference `json:"apiServerCASecret,omitempty"`
	// A Secret with the keys tls.crt and tls.key.
	FrontProxyCASecret *corev1.LocalObjectReference `json:"frontProxyCASecret,omitempty"`
	// A Secret with the keys privatekey and publickey.
	ServiceAccountKeySecret *corev1.LocalObjectReference `json:"serviceAccountKeySecret,omitempty"`
	// A Secret with the keys token and cahash, which is empty until a worker joins.
	BootstrapTokenSecret *corev1.LocalObjectReference `json:"bootstrapTokenSecret,omitempty"`
	// Without it, a cluster has one master.
	VIPConfiguration *VIPConfiguration `json:"vipConfiguration,omitempty"`
	ClusterConfig    *ClusterConfig    `json:"clusterConfig,omitempty"`
}

// VIPConfiguration describes the address that keepalived moves between the masters.
type VIPConfiguration struct {
	IP string `json:"ip,omitempty"`
	// The VRRP router id. cctl accepted 0 to 255, and keepalived accepts 1 to 255.
	RouterID int `json:"routerID,omitempty"`
}

// ClusterConfig has the settings of the cluster's components.
type ClusterConfig struct {
	// Flags without dashes in front. secure-port moves the API from port 6443.
	KubeAPIServer map[string]string `json:"kubeAPIServer,omitempty"`
	// Flags without dashes in front.
	KubeControllerManager map[string]string `json:"kubeControllerManager,omitempty"`
	// Flags without dashes in front.
	KubeScheduler map[string]string       `json:"kubeScheduler,omitempty"`
	KubeProxy     *KubeProxyConfiguration `json:"kubeProxy,omitempty"`
	Kubelet       *KubeletConfiguration   `json:"kubelet,omitempty"`
	// ssh-provider passed it on unread.
	NetworkBackend map[string]string `json:"networkBackend,omitempty"`
	// ssh-provider passed it on unread.
	KeepAlived map[string]string `json:"keepAlived,omitempty"`
}

// ClusterStatus is the provider status of a Cluster.
//
// +kubebuilder:object:root=true
type ClusterStatus struct {
	metav1.TypeMeta `json:",inline"`

	EtcdMembers []EtcdMember `json:"etcdMembers,omitempty"`
}

// An EtcdMember is a master's place in etcd.
type EtcdMember struct {
	// ID is written as a bare number, and half of all ids exceed int64. Keep it out of unstructured
	// objects and map[string]any, whose float64 rounds it.
	ID         uint64   `json:"ID"`
	Name       string   `json:"name"`
	PeerURLs   []string `json:"peerURLs"`
	ClientURLs []string `json:"clientURLs"`
}
