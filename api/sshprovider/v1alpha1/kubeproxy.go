package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KubeProxyConfiguration has the fields of kubeproxy.config.k8s.io/v1alpha1 that ssh-provider knew, in
// 2018. As in a KubeletConfiguration, unset fields are not written.
type KubeProxyConfiguration struct {
	metav1.TypeMeta `json:",inline"`

	Mode              ProxyMode                       `json:"mode,omitempty"`
	IPTables          KubeProxyIPTablesConfiguration  `json:"iptables,omitzero"`
	IPVS              KubeProxyIPVSConfiguration      `json:"ipvs,omitzero"`
	Conntrack         KubeProxyConntrackConfiguration `json:"conntrack,omitzero"`
	ClusterCIDR       string                          `json:"clusterCIDR,omitempty"`
	NodePortAddresses []string                        `json:"nodePortAddresses,omitempty"`
	PortRange         string                          `json:"portRange,omitempty"`
	UDPIdleTimeout    metav1.Duration                 `json:"udpIdleTimeout,omitzero"`

	BindAddress        string `json:"bindAddress,omitempty"`
	HealthzBindAddress string `json:"healthzBindAddress,omitempty"`
	MetricsBindAddress string `json:"metricsBindAddress,omitempty"`
	EnableProfiling    bool   `json:"enableProfiling,omitempty"`
	HostnameOverride   string `json:"hostnameOverride,omitempty"`

	ClientConnection ClientConnectionConfiguration `json:"clientConnection,omitzero"`
	ConfigSyncPeriod metav1.Duration               `json:"configSyncPeriod,omitzero"`

	ResourceContainer string          `json:"resourceContainer,omitempty"`
	OOMScoreAdj       *int32          `json:"oomScoreAdj,omitempty"`
	FeatureGates      map[string]bool `json:"featureGates,omitempty"`
}

// A ProxyMode was iptables, ipvs or userspace.
type ProxyMode string

// KubeProxyIPTablesConfiguration tunes the iptables mode.
type KubeProxyIPTablesConfiguration struct {
	MasqueradeAll bool            `json:"masqueradeAll,omitempty"`
	MasqueradeBit *int32          `json:"masqueradeBit,omitempty"`
	SyncPeriod    metav1.Duration `json:"syncPeriod,omitzero"`
	MinSyncPeriod metav1.Duration `json:"minSyncPeriod,omitzero"`
}

// KubeProxyIPVSConfiguration tunes the ipvs mode.
type KubeProxyIPVSConfiguration struct {
	Scheduler     string          `json:"scheduler,omitempty"`
	SyncPeriod    metav1.Duration `json:"syncPeriod,omitzero"`
	MinSyncPeriod metav1.Duration `json:"minSyncPeriod,omitzero"`
}

// KubeProxyConntrackConfiguration tunes the kernel's connection tracking. A zero leaves the kernel's value.
type KubeProxyConntrackConfiguration struct {
	Max                   *int32           `json:"max,omitempty"`
	MaxPerCore            *int32           `json:"maxPerCore,omitempty"`
	Min                   *int32           `json:"min,omitempty"`
	TCPEstablishedTimeout *metav1.Duration `json:"tcpEstablishedTimeout,omitempty"`
	TCPCloseWaitTimeout   *metav1.Duration `json:"tcpCloseWaitTimeout,omitempty"`
}

// ClientConnectionConfiguration says how kube-proxy talks to the API server.
type ClientConnectionConfiguration struct {
	KubeConfigFile     string  `json:"kubeconfig,omitempty"`
	ContentType        string  `json:"contentType,omitempty"`
	AcceptContentTypes string  `json:"acceptContentTypes,omitempty"`
	QPS                float32 `json:"qps,omitempty"`
	Burst              int     `json:"burst,omitempty"`
}
