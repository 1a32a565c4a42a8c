package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ApplicationAwareResourceQuota limits one namespace. A pod over the limit waits until there is room.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=arq;arqs,categories=all
// +kubebuilder:printcolumn:name="Used/Limit",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Enforced")].message`
type ApplicationAwareResourceQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ApplicationAwareResourceQuotaSpec `json:"spec"`
	// +optional
	Status ApplicationAwareResourceQuotaStatus `json:"status,omitempty,omitzero"`
}

// ApplicationAwareResourceQuotaSpec has the limits and scopes of a native ResourceQuota, a guarantee and a choice of nodes.
type ApplicationAwareResourceQuotaSpec struct {
	corev1.ResourceQuotaSpec `json:",inline"`
	// Guaranteed is what the namespace can always get of the cluster quotas that select it. While it is idle, other
	// teams may borrow it for work that Berth can evict.
	// +optional
	Guaranteed corev1.ResourceList `json:"guaranteed,omitempty"`
	// NodeSelector has one label. The quota then covers only the pods that run on nodes with that label.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

// ApplicationAwareResourceQuotaStatus has the limits in force and what is used of each.
type ApplicationAwareResourceQuotaStatus struct {
	corev1.ResourceQuotaStatus `json:",inline"`
	QuotaOverview              `json:",inline"`
}

// QuotaOverview is what Berth adds to the status of every kind of quota.
type QuotaOverview struct {
	// Summary shows use against limits in one line, for people. Its format may change.
	// +optional
	Summary string `json:"summary,omitempty"`
	// Waiting is the number of waiting pods that ask for something this quota limits.
	// +optional
	Waiting *int32 `json:"waiting,omitempty"`
	// Guaranteed is the guarantee in force. What is used of its keys is reported with that of the limits.
	// +optional
	Guaranteed corev1.ResourceList `json:"guaranteed,omitempty"`
	// Borrowed is what is used above the guarantee, for each of its keys. Preemptible work may be evicted to give it back.
	// +optional
	Borrowed corev1.ResourceList `json:"borrowed,omitempty"`
	// Conditions has Enforced, which says whether the quota holds pods back and, if not, what to do.
	// Effective is False, with the causes, while the quota is likely to miss its aim.
	// Counted is present, and False, only while a running pod has no known price.
	// Guaranteed is present if the quota has a guarantee or others have one in it, and says whether those can be kept.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ApplicationAwareResourceQuotaList is a list of namespace quotas.
//
// +kubebuilder:object:root=true
type ApplicationAwareResourceQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApplicationAwareResourceQuota `json:"items"`
}
