package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A MachineRole is what a machine does in the cluster.
type MachineRole string

// The roles. A machine needs at least one.
const (
	MasterRole MachineRole = "Master"
	NodeRole   MachineRole = "Node"
)

// MachineSpec is the provider config of a Machine.
//
// +kubebuilder:object:root=true
type MachineSpec struct {
	metav1.TypeMeta `json:",inline"`

	// A copy of the Machine's own spec.roles, which are those that ssh-provider acted on.
	Roles []MachineRole `json:"roles,omitempty"`
	// The ProvisionedMachine that the Machine runs on.
	ProvisionedMachineName string                    `json:"provisionedMachineName,omitempty"`
	ComponentVersions      *MachineComponentVersions `json:"componentVersions,omitempty"`
}

// MachineComponentVersions are those installed on a machine. cctl wrote all but Kubernetes' with a v.
type MachineComponentVersions struct {
	NodeadmVersion    string `json:"nodeadmVersion,omitempty"`
	EtcdadmVersion    string `json:"etcdadmVersion,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	CNIVersion        string `json:"cniVersion,omitempty"`
	FlannelVersion    string `json:"flannelVersion,omitempty"`
	KeepalivedVersion string `json:"keepalivedVersion,omitempty"`
	EtcdVersion       string `json:"etcdVersion,omitempty"`
}

// MachineStatus is the provider status of a Machine.
//
// +kubebuilder:object:root=true
type MachineStatus struct {
	metav1.TypeMeta `json:",inline"`

	// A copy of the ProvisionedMachine's, made when the two were bound.
	SSHConfig           *SSHConfig `json:"sshConfig,omitempty"`
	VIPNetworkInterface string     `json:"vipNetworkInterface,omitempty"`
	// Only a master has one.
	EtcdMember *EtcdMember `json:"etcdMember,omitempty"`
}
