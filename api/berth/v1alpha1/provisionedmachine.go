package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A ProvisionedMachine records a machine of a pool, under the name of its Node. It is written before the
// machine joins and deleted after it has left, and holds no secret. Changing it does nothing to the host.
//
// +genclient
// +genclient:nonNamespaced
// +genclient:noStatus
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Host,type=string,JSONPath=`.spec.host`
// +kubebuilder:printcolumn:name=Roles,type=string,JSONPath=`.spec.roles`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.versions.kubernetes`
// +kubebuilder:printcolumn:name=Etcd member,type=string,JSONPath=`.status.etcdMember.id`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ProvisionedMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The machine as the pool file had it, with its defaults and its address.
	Spec Machine `json:"spec"`
	// Empty until the machine has joined.
	// +optional
	Status ProvisionedMachineStatus `json:"status,omitzero"`
}

// ProvisionedMachineStatus is as of the last apply.
type ProvisionedMachineStatus struct {
	// The name of the machine's Node.
	// +optional
	Node string `json:"node,omitempty"`
	// Its place in etcd. Only control-plane nodes have one.
	// +optional
	EtcdMember *EtcdMember `json:"etcdMember,omitempty"`
	// What is installed on the host.
	// +optional
	Versions Versions `json:"versions,omitzero"`
}

// An EtcdMember is a control-plane node's place in etcd.
type EtcdMember struct {
	// In hexadecimal, as etcdctl prints and takes it. As a number it would not fit the API's integers.
	ID string `json:"id"`
	// The member's name in etcd.
	// +optional
	Name string `json:"name,omitempty"`
	// Where the other members reach it.
	// +optional
	PeerURLs []string `json:"peerURLs,omitempty"`
	// Where clients reach it.
	// +optional
	ClientURLs []string `json:"clientURLs,omitempty"`
}

// ProvisionedMachineList is a list of them.
//
// +kubebuilder:object:root=true
type ProvisionedMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []ProvisionedMachine `json:"items"`
}
