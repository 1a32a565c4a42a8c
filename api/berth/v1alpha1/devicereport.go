package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A DeviceReport is what the DeviceRules found on the node of its name. That node's agent writes it, and
// it goes with the Node.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Rules,type=string,JSONPath=`.rules[*].name`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type DeviceReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The rules that match something here.
	// +optional
	// +listType=map
	// +listMapKey=name
	Rules []RuleFindings `json:"rules,omitempty"`
}

// RuleFindings is what one rule found on a node.
type RuleFindings struct {
	// The rule's name.
	Name string `json:"name"`
	// The rule's UID.
	// +optional
	UID      types.UID `json:"uid,omitempty"`
	Findings `json:",inline"`
}

// Findings is what matches a rule on a node.
type Findings struct {
	// The devices that pods can claim.
	// +optional
	// +listType=atomic
	Offered []FoundDevice `json:"offered,omitempty"`
	// Those that match and are not offered.
	// +optional
	// +listType=atomic
	Skipped []FoundDevice `json:"skipped,omitempty"`
}

// A FoundDevice is one that matches a rule.
type FoundDevice struct {
	// Its name in ResourceSlices.
	Name string `json:"name"`
	// What the host calls it: its main file, its network interface, or its address on the bus.
	Source string `json:"source"`
	// Why it is not offered.
	// +optional
	Reason string `json:"reason,omitempty"`
}

// DeviceReportList is a list of them.
//
// +kubebuilder:object:root=true
type DeviceReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []DeviceReport `json:"items"`
}
