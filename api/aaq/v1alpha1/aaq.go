package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AAQ holds the settings of an installation. A cluster has one.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=aaqs,scope=Cluster,shortName=aaq;aaqs
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
type AAQ struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AAQSpec `json:"spec"`
	// +optional
	Status AAQStatus `json:"status,omitempty,omitzero"`
}

// AAQSpec is the wanted state of an installation.
type AAQSpec struct {
	// ImagePullPolicy is that of Berth's image. Unset, it is Kubernetes' own default.
	// +optional
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// Infra places the controller's pods.
	// +optional
	Infra NodePlacement `json:"infra,omitempty,omitzero"`
	// Workloads is AAQ's. Berth stores it and does not use it, for the agent either.
	// +optional
	Workloads NodePlacement `json:"workload,omitempty,omitzero"`
	// CertConfig sets the lifetimes of the webhook's certificates.
	// +optional
	CertConfig *AAQCertConfig `json:"certConfig,omitempty"`
	// PriorityClass is that of the controller's pods. Unset, it is kubevirt-cluster-critical. While the class
	// does not exist, the pods have berth-controller.
	// +optional
	PriorityClass *AAQPriorityClass `json:"priorityClass,omitempty"`
	// NamespaceSelector picks the gated namespaces. Unset, it picks those that have the label
	// application-aware-quota/enable-gating. Empty, it picks all. kube-system and berth-system are never gated.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Configuration says how work is charged.
	// +optional
	Configuration AAQConfiguration `json:"configuration,omitempty,omitzero"`
	// TLSSecurityProfile sets the protocol versions and ciphers that are served.
	// +optional
	TLSSecurityProfile *TLSSecurityProfile `json:"tlsSecurityProfile,omitempty"`
}

// AAQPriorityClass is the name of a PriorityClass.
type AAQPriorityClass string

// NodePlacement says where pods may run.
type NodePlacement struct {
	// NodeSelector has labels that a node must carry.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Affinity is the pods' affinity to nodes and to other pods.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// Tolerations lets the pods run on tainted nodes.
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// AAQCertConfig has the lifetimes of the authority and of the serving certificate.
type AAQCertConfig struct {
	// CA is the authority's lifetime. Its duration is 48h unless it is set.
	// +optional
	CA *CertConfig `json:"ca,omitempty"`
	// Server is the serving certificate's lifetime. Its duration is 24h unless it is set.
	// +optional
	Server *CertConfig `json:"server,omitempty"`
}

// CertConfig is the lifetime of one certificate.
type CertConfig struct {
	// Duration is how long the certificate is valid.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration in h, m and s, such as 720h or 1h30m"
	Duration *metav1.Duration `json:"duration,omitempty"`
	// RenewBefore is how long before its end the certificate is replaced. Unset, it is half of the duration.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9.]+(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration in h, m and s, such as 720h or 1h30m"
	RenewBefore *metav1.Duration `json:"renewBefore,omitempty"`
}

// AAQConfiguration says how work is charged.
type AAQConfiguration struct {
	// VmiCalculatorConfiguration says how virtual machines are charged.
	// +optional
	VmiCalculatorConfiguration VmiCalculatorConfiguration `json:"vmiCalculatorConfiguration,omitempty,omitzero"`
	// SidecarEvaluators run beside the controller and price pods.
	// +optional
	SidecarEvaluators []corev1.Container `json:"sidecarEvaluators,omitempty"`
	// AllowApplicationAwareClusterResourceQuota is AAQ's switch for cluster quotas. Berth stores it and
	// does not use it: a cluster quota is enforced because it exists.
	// +optional
	AllowApplicationAwareClusterResourceQuota bool `json:"allowApplicationAwareClusterResourceQuota,omitempty"`
}

// VmiCalculatorConfiguration says how virtual machines are charged.
type VmiCalculatorConfiguration struct {
	// ConfigName is the mode, which says what a virtual machine pays under the keys of ordinary pods.
	// Unset, it is VmiPodUsage. A new one prices every machine again at once.
	// +optional
	ConfigName VmiCalcConfigName `json:"configName,omitempty"`
}

// VmiCalcConfigName is a way to charge virtual machines. Every one but IgnoreVmiCalculator also charges
// the guest under the /vmi and /vm keys.
//
// +kubebuilder:validation:Enum=VmiPodUsage;VirtualResources;DedicatedVirtualResources;IgnoreVmiCalculator;GuestEffectiveResources
type VmiCalcConfigName string

const (
	// VmiPodUsage charges the launcher pod, once during a migration.
	VmiPodUsage VmiCalcConfigName = "VmiPodUsage"
	// VirtualResources charges the guest's size under the keys of pods.
	VirtualResources VmiCalcConfigName = "VirtualResources"
	// DedicatedVirtualResources charges nothing under the keys for pods, CPU and memory.
	DedicatedVirtualResources VmiCalcConfigName = "DedicatedVirtualResources"
	// IgnoreVmiCalculator charges every launcher as an ordinary pod.
	IgnoreVmiCalculator VmiCalcConfigName = "IgnoreVmiCalculator"
	// GuestEffectiveResources charges the compute container less KubeVirt's overhead.
	GuestEffectiveResources VmiCalcConfigName = "GuestEffectiveResources"
)

// AAQPhase is the stage that an installation is in.
type AAQPhase string

// The phases of an installation.
const (
	PhaseDeploying AAQPhase = "Deploying"
	PhaseDeployed  AAQPhase = "Deployed"
	PhaseUpgrading AAQPhase = "Upgrading"
	PhaseDeleting  AAQPhase = "Deleting"
	PhaseDeleted   AAQPhase = "Deleted"
	PhaseError     AAQPhase = "Error"
)

// AAQStatus is the observed state of an installation.
type AAQStatus struct {
	// Phase is Deploying, Deployed, Upgrading, Deleting, Deleted or Error.
	// +optional
	Phase AAQPhase `json:"phase,omitempty"`
	// Conditions has Available, Progressing and Degraded.
	// +optional
	Conditions []AAQCondition `json:"conditions,omitempty"`
	// OperatorVersion is the version that manages the installation.
	// +optional
	OperatorVersion string `json:"operatorVersion,omitempty"`
	// TargetVersion is the version being rolled out.
	// +optional
	TargetVersion string `json:"targetVersion,omitempty"`
	// ObservedVersion is the version whose rollout is complete.
	// +optional
	ObservedVersion string `json:"observedVersion,omitempty"`
}

// AAQCondition is one aspect of an installation's health.
type AAQCondition struct {
	// Type is Available, Progressing or Degraded.
	Type string `json:"type"`
	// Status is True or False.
	Status corev1.ConditionStatus `json:"status"`
	// Reason is the cause in one word, for programs.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message is the cause, for people.
	// +optional
	Message string `json:"message,omitempty"`
	// LastHeartbeatTime is when its status, reason or message last changed.
	// +optional
	LastHeartbeatTime metav1.Time `json:"lastHeartbeatTime,omitempty,omitzero"`
	// LastTransitionTime is when its status last changed.
	// +optional
	LastTransitionTime metav1.Time `json:"lastTransitionTime,omitempty,omitzero"`
}

// AAQList is a list of installations.
//
// +kubebuilder:object:root=true
type AAQList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AAQ `json:"items"`
}
