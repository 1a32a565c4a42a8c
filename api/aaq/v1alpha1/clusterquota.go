package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxListedNamespaces caps the namespaces list in the status of a cluster quota.
const MaxListedNamespaces = 100

// ApplicationAwareClusterResourceQuota limits the sum over the namespaces that it selects.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,shortName=acrq;acrqs
// +kubebuilder:printcolumn:name="Used/Limit",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Namespaces",type=integer,JSONPath=`.status.namespaceCount`
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Enforced")].message`
type ApplicationAwareClusterResourceQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec ApplicationAwareClusterResourceQuotaSpec `json:"spec"`
	// +optional
	Status ApplicationAwareClusterResourceQuotaStatus `json:"status,omitempty,omitzero"`
}

// ApplicationAwareAppliedClusterResourceQuota is a member namespace's view of the cluster quota of
// the same name. Berth writes it.
//
// +genclient
// +genclient:noStatus
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=aacrq;aacrqs
// +kubebuilder:printcolumn:name="Used/Limit",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Enforced",type=string,JSONPath=`.status.conditions[?(@.type=="Enforced")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Enforced")].message`
type ApplicationAwareAppliedClusterResourceQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec ApplicationAwareClusterResourceQuotaSpec `json:"spec"`
	// +optional
	Status ApplicationAwareClusterResourceQuotaStatus `json:"status,omitempty,omitzero"`
}

// ApplicationAwareClusterResourceQuotaSpec says which namespaces share which limits.
type ApplicationAwareClusterResourceQuotaSpec struct {
	// Selector picks the member namespaces. An empty one picks all.
	Selector ClusterResourceQuotaSelector `json:"selector"`
	// Quota has the limits and scopes.
	Quota corev1.ResourceQuotaSpec `json:"quota"`
	// Guaranteed is what the member namespaces together can always get of the wider cluster quotas that select all of
	// them. While it is idle, other teams may borrow it for work that Berth can evict.
	// +optional
	Guaranteed corev1.ResourceList `json:"guaranteed,omitempty"`
	// NodeSelector has one label. The quota then covers only the pods that run on nodes with that label.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
}

// ClusterResourceQuotaSelector picks the namespaces that match both of its parts.
type ClusterResourceQuotaSelector struct {
	// LabelSelector matches the labels of a namespace.
	// +optional
	// +nullable
	LabelSelector *metav1.LabelSelector `json:"labels,omitempty"`
	// AnnotationSelector has pairs that a namespace must carry exactly.
	// +optional
	// +nullable
	AnnotationSelector map[string]string `json:"annotations,omitempty"`
}

// ApplicationAwareClusterResourceQuotaStatus has the use in total and by namespace.
type ApplicationAwareClusterResourceQuotaStatus struct {
	// Total covers every member, listed or not.
	Total corev1.ResourceQuotaStatus `json:"total"`
	// TotalTime is when a view copied Total, if there are too many views for each to follow every change.
	// +optional
	TotalTime *metav1.Time `json:"totalTime,omitempty"`
	// Namespaces lists at most 100 members, or as many as 1.25 MiB hold, in the order they were first
	// seen. When there are more, a view lists its own namespace alone.
	// +optional
	// +nullable
	Namespaces []ResourceQuotaStatusByNamespace `json:"namespaces,omitempty"`
	// NamespaceCount is the number of members.
	// +optional
	NamespaceCount *int32 `json:"namespaceCount,omitempty"`
	// Parent is the narrowest cluster quota that selects all the members and other namespaces too.
	// +optional
	Parent string `json:"parent,omitempty"`
	// GuaranteedToTeams sums the guarantees of the quotas inside this one, for each of its keys that has any.
	// +optional
	GuaranteedToTeams corev1.ResourceList `json:"guaranteedToTeams,omitempty"`

	QuotaOverview `json:",inline"`
}

// ResourceQuotaStatusByNamespace is one member's part of a cluster quota.
type ResourceQuotaStatusByNamespace struct {
	// Namespace is the member's name.
	Namespace string `json:"namespace"`
	// Status has the whole limits and this namespace's use.
	Status corev1.ResourceQuotaStatus `json:"status"`
}

// ApplicationAwareClusterResourceQuotaList is a list of cluster quotas.
//
// +kubebuilder:object:root=true
type ApplicationAwareClusterResourceQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApplicationAwareClusterResourceQuota `json:"items"`
}

// ApplicationAwareAppliedClusterResourceQuotaList is a list of views of cluster quotas.
//
// +kubebuilder:object:root=true
type ApplicationAwareAppliedClusterResourceQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApplicationAwareAppliedClusterResourceQuota `json:"items"`
}
