package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KubeletConfiguration has the fields of kubelet.config.k8s.io/v1beta1 that ssh-provider knew, in 2018.
// The 0s durations and empty objects that it wrote for unset fields are read as unset, and not written.
type KubeletConfiguration struct {
	metav1.TypeMeta `json:",inline"`

	Address                        string                `json:"address,omitempty"`
	Port                           int32                 `json:"port,omitempty"`
	ReadOnlyPort                   int32                 `json:"readOnlyPort,omitempty"`
	HealthzBindAddress             string                `json:"healthzBindAddress,omitempty"`
	HealthzPort                    *int32                `json:"healthzPort,omitempty"`
	TLSCertFile                    string                `json:"tlsCertFile,omitempty"`
	TLSPrivateKeyFile              string                `json:"tlsPrivateKeyFile,omitempty"`
	TLSCipherSuites                []string              `json:"tlsCipherSuites,omitempty"`
	TLSMinVersion                  string                `json:"tlsMinVersion,omitempty"`
	Authentication                 KubeletAuthentication `json:"authentication,omitzero"`
	Authorization                  KubeletAuthorization  `json:"authorization,omitzero"`
	EnableDebuggingHandlers        *bool                 `json:"enableDebuggingHandlers,omitempty"`
	EnableContentionProfiling      bool                  `json:"enableContentionProfiling,omitempty"`
	StreamingConnectionIdleTimeout metav1.Duration       `json:"streamingConnectionIdleTimeout,omitzero"`

	ContentType               string          `json:"contentType,omitempty"`
	KubeAPIQPS                *int32          `json:"kubeAPIQPS,omitempty"`
	KubeAPIBurst              int32           `json:"kubeAPIBurst,omitempty"`
	EventRecordQPS            *int32          `json:"eventRecordQPS,omitempty"`
	EventBurst                int32           `json:"eventBurst,omitempty"`
	NodeStatusUpdateFrequency metav1.Duration `json:"nodeStatusUpdateFrequency,omitzero"`

	StaticPodPath      string              `json:"staticPodPath,omitempty"`
	StaticPodURL       string              `json:"staticPodURL,omitempty"`
	StaticPodURLHeader map[string][]string `json:"staticPodURLHeader,omitempty"`
	SyncFrequency      metav1.Duration     `json:"syncFrequency,omitzero"`
	FileCheckFrequency metav1.Duration     `json:"fileCheckFrequency,omitzero"`
	HTTPCheckFrequency metav1.Duration     `json:"httpCheckFrequency,omitzero"`

	MaxPods               int32           `json:"maxPods,omitempty"`
	PodsPerCore           int32           `json:"podsPerCore,omitempty"`
	PodPidsLimit          *int64          `json:"podPidsLimit,omitempty"`
	RuntimeRequestTimeout metav1.Duration `json:"runtimeRequestTimeout,omitzero"`
	ContainerLogMaxSize   string          `json:"containerLogMaxSize,omitempty"`
	ContainerLogMaxFiles  *int32          `json:"containerLogMaxFiles,omitempty"`

	RegistryPullQPS             *int32          `json:"registryPullQPS,omitempty"`
	RegistryBurst               int32           `json:"registryBurst,omitempty"`
	SerializeImagePulls         *bool           `json:"serializeImagePulls,omitempty"`
	ImageMinimumGCAge           metav1.Duration `json:"imageMinimumGCAge,omitzero"`
	ImageGCHighThresholdPercent *int32          `json:"imageGCHighThresholdPercent,omitempty"`
	ImageGCLowThresholdPercent  *int32          `json:"imageGCLowThresholdPercent,omitempty"`

	ClusterDomain          string   `json:"clusterDomain,omitempty"`
	ClusterDNS             []string `json:"clusterDNS,omitempty"`
	ResolverConfig         string   `json:"resolvConf,omitempty"`
	PodCIDR                string   `json:"podCIDR,omitempty"`
	HairpinMode            string   `json:"hairpinMode,omitempty"`
	MakeIPTablesUtilChains *bool    `json:"makeIPTablesUtilChains,omitempty"`
	IPTablesMasqueradeBit  *int32   `json:"iptablesMasqueradeBit,omitempty"`
	IPTablesDropBit        *int32   `json:"iptablesDropBit,omitempty"`

	CgroupDriver              string          `json:"cgroupDriver,omitempty"`
	CgroupRoot                string          `json:"cgroupRoot,omitempty"`
	CgroupsPerQOS             *bool           `json:"cgroupsPerQOS,omitempty"`
	KubeletCgroups            string          `json:"kubeletCgroups,omitempty"`
	SystemCgroups             string          `json:"systemCgroups,omitempty"`
	CPUCFSQuota               *bool           `json:"cpuCFSQuota,omitempty"`
	CPUManagerPolicy          string          `json:"cpuManagerPolicy,omitempty"`
	CPUManagerReconcilePeriod metav1.Duration `json:"cpuManagerReconcilePeriod,omitzero"`

	SystemReserved         map[string]string `json:"systemReserved,omitempty"`
	SystemReservedCgroup   string            `json:"systemReservedCgroup,omitempty"`
	KubeReserved           map[string]string `json:"kubeReserved,omitempty"`
	KubeReservedCgroup     string            `json:"kubeReservedCgroup,omitempty"`
	EnforceNodeAllocatable []string          `json:"enforceNodeAllocatable,omitempty"`

	EvictionHard                     map[string]string `json:"evictionHard,omitempty"`
	EvictionSoft                     map[string]string `json:"evictionSoft,omitempty"`
	EvictionSoftGracePeriod          map[string]string `json:"evictionSoftGracePeriod,omitempty"`
	EvictionMinimumReclaim           map[string]string `json:"evictionMinimumReclaim,omitempty"`
	EvictionMaxPodGracePeriod        int32             `json:"evictionMaxPodGracePeriod,omitempty"`
	EvictionPressureTransitionPeriod metav1.Duration   `json:"evictionPressureTransitionPeriod,omitzero"`

	EnableControllerAttachDetach *bool           `json:"enableControllerAttachDetach,omitempty"`
	VolumeStatsAggPeriod         metav1.Duration `json:"volumeStatsAggPeriod,omitzero"`

	FailSwapOn            *bool           `json:"failSwapOn,omitempty"`
	ProtectKernelDefaults bool            `json:"protectKernelDefaults,omitempty"`
	MaxOpenFiles          int64           `json:"maxOpenFiles,omitempty"`
	OOMScoreAdj           *int32          `json:"oomScoreAdj,omitempty"`
	FeatureGates          map[string]bool `json:"featureGates,omitempty"`
}

// KubeletAuthentication says how the kubelet learns who calls it.
type KubeletAuthentication struct {
	X509      KubeletX509Authentication      `json:"x509,omitzero"`
	Webhook   KubeletWebhookAuthentication   `json:"webhook,omitzero"`
	Anonymous KubeletAnonymousAuthentication `json:"anonymous,omitzero"`
}

// KubeletX509Authentication accepts client certificates.
type KubeletX509Authentication struct {
	ClientCAFile string `json:"clientCAFile,omitempty"`
}

// KubeletWebhookAuthentication has the API server review bearer tokens.
type KubeletWebhookAuthentication struct {
	Enabled  *bool           `json:"enabled,omitempty"`
	CacheTTL metav1.Duration `json:"cacheTTL,omitzero"`
}

// KubeletAnonymousAuthentication lets in callers with no credential.
type KubeletAnonymousAuthentication struct {
	Enabled *bool `json:"enabled,omitempty"`
}

// A KubeletAuthorizationMode is AlwaysAllow or Webhook.
type KubeletAuthorizationMode string

// KubeletAuthorization says how the kubelet decides what a caller may do.
type KubeletAuthorization struct {
	Mode    KubeletAuthorizationMode    `json:"mode,omitempty"`
	Webhook KubeletWebhookAuthorization `json:"webhook,omitzero"`
}

// KubeletWebhookAuthorization says how long the API server's answers are kept.
type KubeletWebhookAuthorization struct {
	CacheAuthorizedTTL   metav1.Duration `json:"cacheAuthorizedTTL,omitzero"`
	CacheUnauthorizedTTL metav1.Duration `json:"cacheUnauthorizedTTL,omitzero"`
}
