package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A ProvisionedMachine is a host that answers SSH, on which a Machine can be built.
//
// +kubebuilder:object:root=true
type ProvisionedMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ProvisionedMachineSpec   `json:"spec"`
	Status ProvisionedMachineStatus `json:"status"`
}

// ProvisionedMachineSpec says how to reach the host.
type ProvisionedMachineSpec struct {
	SSHConfig *SSHConfig `json:"sshConfig"`
	// The interface for the virtual IP. Empty stands for that of the default route.
	VIPNetworkInterface string `json:"vipNetworkInterface"`
}

// ProvisionedMachineStatus says whether the host is in use.
type ProvisionedMachineStatus struct {
	// The Machine that is bound to it, if any.
	MachineRef *corev1.LocalObjectReference `json:"machineRef,omitempty"`
}

// SSHConfig says how to log in to a host.
type SSHConfig struct {
	Host string `json:"host"`
	Port int    `json:"port"`
	// The host's keys, as lines of authorized_keys. With none, cctl accepted any key.
	PublicKeys []string `json:"publicKeys"`
	// A Secret with the keys username and ssh-privatekey. Its JSON name does begin with a capital.
	CredentialSecret corev1.LocalObjectReference `json:"CredentialSecret"`
}

// ProvisionedMachineList is a list of ProvisionedMachines.
//
// +kubebuilder:object:root=true
type ProvisionedMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ProvisionedMachine `json:"items"`
}
