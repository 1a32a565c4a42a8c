package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kubeadm has what is passed on to `kubeadm init` and `kubeadm join`.
type Kubeadm struct {
	// Preflight checks to pass over, such as NumCPU. Berth's own checks of the same name are passed over too.
	// +optional
	IgnorePreflightErrors []string `json:"ignorePreflightErrors,omitempty"`
	// Leave out CoreDNS, to install another DNS server.
	// +optional
	SkipCoreDNS bool `json:"skipCoreDNS,omitempty"`
	// Leave out kube-proxy, for a network plugin that does its work.
	// +optional
	SkipKubeProxy bool `json:"skipKubeProxy,omitempty"`
	// +optional
	Timeouts KubeadmTimeouts `json:"timeouts,omitzero"`
	// Folders and files of the control-plane nodes that the control plane is to see. One of spec.files that a flag
	// names needs no entry here, nor does the folder of audit-log-path.
	// +optional
	ExtraVolumes ExtraVolumes `json:"extraVolumes,omitzero"`
	// Changes to what kubeadm generates, applied in order.
	// +optional
	Patches []KubeadmPatch `json:"patches,omitempty"`
}

// KubeadmTimeouts have the names and defaults that they have in kubeadm.k8s.io/v1beta4.
type KubeadmTimeouts struct {
	// +optional
	ControlPlaneComponentHealthCheck *metav1.Duration `json:"controlPlaneComponentHealthCheck,omitempty"`
	// +optional
	KubeletHealthCheck *metav1.Duration `json:"kubeletHealthCheck,omitempty"`
	// +optional
	KubernetesAPICall *metav1.Duration `json:"kubernetesAPICall,omitempty"`
	// +optional
	EtcdAPICall *metav1.Duration `json:"etcdAPICall,omitempty"`
	// +optional
	TLSBootstrap *metav1.Duration `json:"tlsBootstrap,omitempty"`
	// +optional
	Discovery *metav1.Duration `json:"discovery,omitempty"`
	// +optional
	UpgradeManifests *metav1.Duration `json:"upgradeManifests,omitempty"`
}

// ExtraVolumes has a list for each component of the control plane.
type ExtraVolumes struct {
	// +optional
	KubeAPIServer []HostPathMount `json:"kubeAPIServer,omitempty"`
	// +optional
	KubeControllerManager []HostPathMount `json:"kubeControllerManager,omitempty"`
	// +optional
	KubeScheduler []HostPathMount `json:"kubeScheduler,omitempty"`
}

// A HostPathMount has the fields that it has in kubeadm.k8s.io/v1beta4.
type HostPathMount struct {
	// The volume's name in the pod. By default Berth chooses one.
	// +optional
	Name string `json:"name,omitempty"`
	// The folder or file on each control-plane node.
	HostPath string `json:"hostPath"`
	// Where the component sees it. The default is hostPath.
	// +optional
	MountPath string `json:"mountPath,omitempty"`
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`
	// What must be at hostPath, such as File or DirectoryOrCreate.
	// +optional
	PathType corev1.HostPathType `json:"pathType,omitempty"`
}

// A PatchTarget is something that kubeadm generates.
//
// +kubebuilder:validation:Enum=etcd;kube-apiserver;kube-controller-manager;kube-scheduler;kubeletconfiguration;corednsdeployment
type PatchTarget string

// The targets, as kubeadm names them.
const (
	PatchEtcd              PatchTarget = "etcd"
	PatchAPIServer         PatchTarget = "kube-apiserver"
	PatchControllerManager PatchTarget = "kube-controller-manager"
	PatchScheduler         PatchTarget = "kube-scheduler"
	PatchKubelet           PatchTarget = "kubeletconfiguration"
	PatchCoreDNS           PatchTarget = "corednsdeployment"
)

// A PatchType is as in kubectl patch.
//
// +kubebuilder:validation:Enum=strategic;merge;json
type PatchType string

// The types of patch.
const (
	PatchStrategic PatchType = "strategic"
	PatchMerge     PatchType = "merge"
	PatchJSON      PatchType = "json"
)

// A KubeadmPatch changes a static pod, the kubelet's configuration or the Deployment of CoreDNS.
type KubeadmPatch struct {
	// What to change.
	Target PatchTarget `json:"target"`
	// The default is strategic.
	// +optional
	Type PatchType `json:"type,omitempty"`
	// The patch, as text in YAML or JSON.
	Patch string `json:"patch"`
}
