package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// QueueReviews is the resource of QueueReviews.
const QueueReviews = "queuereviews"

// A QueueReview asks Berth's leader which pods wait in a namespace, and why. Like a SubjectAccessReview, it is never
// stored: create it as a dry run, and the answer is in the status of the result. The caller must also have the right to
// list pods, ApplicationAwareResourceQuotas and ApplicationAwareAppliedClusterResourceQuotas in the namespaces that it asks about.
//
// +kubebuilder:object:root=true
type QueueReview struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the question. An empty one asks for the queue of the review's namespace.
	// +optional
	Spec QueueReviewSpec `json:"spec"`
	// Status is the answer.
	// +optional
	Status QueueReviewStatus `json:"status,omitzero"`
}

// QueueReviewSpec is a question about the queue.
//
// +kubebuilder:validation:XValidation:rule="[self.?allNamespaces.orValue(false), has(self.podName), has(self.newPod), has(self.holders)].filter(set, set).size() <= 1",message="set at most one of allNamespaces, podName, newPod and holders"
// +kubebuilder:validation:XValidation:rule="!has(self.newGang) || has(self.newPod)",message="newGang needs newPod"
type QueueReviewSpec struct {
	// AllNamespaces asks for the queues of all namespaces as one list.
	// +optional
	AllNamespaces bool `json:"allNamespaces,omitempty"`
	// PodName asks about one pod only, and for its outlook and whether it may be evicted. The list of pods is empty if no
	// pod of that name has the gate.
	// +optional
	PodName string `json:"podName,omitempty"`
	// NewPod asks whether a pod that does not exist would have to wait. The answer is status.reasons[0], whose reason
	// is Unjudged if the pod fits.
	// +optional
	NewPod *NewPod `json:"newPod,omitempty"`
	// NewGang says that the pods of newPod are a gang, which is judged as one.
	// +optional
	NewGang *NewGang `json:"newGang,omitempty"`
	// Holders asks who holds the room of a quota. The answer is status.holders. A cluster quota must apply in the review's
	// namespace, unless the caller may list pods in all namespaces.
	// +optional
	Holders *QuotaReference `json:"holders,omitempty"`
	// Continue is that of the last answer, to get the next page.
	// +optional
	Continue string `json:"continue,omitempty"`
}

// A NewPod has what a pod would count against quota.
type NewPod struct {
	// Count is how many such pods there would be. The default is one.
	// +optional
	Count int32 `json:"count,omitempty"`
	// Service is set for a pod that does not end by itself, which no reservation holds back.
	// +optional
	Service bool `json:"service,omitempty"`
	// Preemptible is set for a pod that Berth could evict, which may borrow room that is guaranteed to other teams.
	// +optional
	Preemptible bool `json:"preemptible,omitempty"`
	// LastsSeconds is the most time from its start until it is gone, if it has a deadline.
	// +optional
	LastsSeconds int64 `json:"lastsSeconds,omitempty"`
	// Priority is the pod's.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// PriorityClassName is the pod's.
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// NodeSelector is the pod's.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// NodeAffinity is its required node affinity.
	// +optional
	NodeAffinity *corev1.NodeSelector `json:"nodeAffinity,omitempty"`
	// Tolerations are the pod's.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Scopes has those of Terminating, BestEffort and CrossNamespacePodAffinity that match the pod.
	// +optional
	// +listType=atomic
	Scopes []corev1.ResourceQuotaScope `json:"scopes,omitempty"`
	// Requests has what the pod adds to each key of a quota, in quotes, such as requests.cpu: "2" and pods: "1". It leaves out the pod's claims.
	// +optional
	Requests map[string]string `json:"requests,omitempty"`
	// Unstated has the keys for which one of its containers gives no amount.
	// +optional
	// +listType=atomic
	Unstated []string `json:"unstated,omitempty"`
	// Claims has its ResourceClaims that are not allocated. One that a released pod already pays for is not counted again.
	// +optional
	// +listType=atomic
	Claims []NewPodClaim `json:"claims,omitempty"`
	// Unpriced says why a part of the pod's price is not known.
	// +optional
	Unpriced string `json:"unpriced,omitempty"`
	// UnpricedKeys says that the price is unknown only under the quota keys that contain one of these strings. By default it is under all.
	// +optional
	// +listType=atomic
	UnpricedKeys []string `json:"unpricedKeys,omitempty"`
}

// A NewGang is a gang that does not exist.
type NewGang struct {
	// Others has the members that differ from newPod.
	// +optional
	// +listType=atomic
	Others []NewPod `json:"others,omitempty"`
	// MaySplit is set for a sweep, which runs pod by pod if it is larger than a limit less what services hold.
	// +optional
	MaySplit bool `json:"maySplit,omitempty"`
}

// A NewPodClaim is what one ResourceClaim would count against quota.
type NewPodClaim struct {
	// Name is the claim's, or empty for one that is yet to be made from a template.
	// +optional
	Name string `json:"name,omitempty"`
	// Requests has a quantity for each key of a quota that the claim adds to.
	// +optional
	Requests map[string]string `json:"requests,omitempty"`
}

// QueueReviewStatus is the answer to a question about the queue.
type QueueReviewStatus struct {
	// Pods has the waiting pods by namespace and name. A long list comes in pages.
	// +optional
	// +listType=atomic
	Pods []WaitingPod `json:"pods,omitempty"`
	// Reasons has each reason for which those pods wait, once.
	// +optional
	// +listType=atomic
	Reasons []WaitReason `json:"reasons,omitempty"`
	// Workloads has each workload of those pods, once.
	// +optional
	// +listType=atomic
	Workloads []Workload `json:"workloads,omitempty"`
	// Outlook is set in the answer about one pod, if that waits for room or for its turn.
	// +optional
	Outlook *Outlook `json:"outlook,omitempty"`
	// Preemption is set in the answer about one pod that waits or holds room, under a cluster quota with guarantees in it.
	// +optional
	Preemption *Preemption `json:"preemption,omitempty"`
	// NewPods is set in the answer about pods that do not exist.
	// +optional
	NewPods *NewPodsVerdict `json:"newPods,omitempty"`
	// Holders answers spec.holders.
	// +optional
	Holders *WorkloadUsages `json:"holders,omitempty"`
	// Continue is set if there are more pods.
	// +optional
	Continue string `json:"continue,omitempty"`
}

// A WaitingPod is a pod that has Berth's scheduling gate.
type WaitingPod struct {
	// Namespace is the pod's.
	Namespace string `json:"namespace"`
	// Name is the pod's.
	Name string `json:"name"`
	// Position is its place in the order of release among the namespaces that were asked about, from 1. A pod that
	// other gates still hold has none.
	// +optional
	Position int32 `json:"position,omitempty"`
	// Priority is the pod's.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Created is when the pod was created.
	Created metav1.Time `json:"created"`
	// VirtualMachine is the name of the virtual machine that the pod runs.
	// +optional
	VirtualMachine string `json:"virtualMachine,omitempty"`
	// Migration is set if that machine is to migrate to the pod.
	// +optional
	Migration bool `json:"migration,omitempty"`
	// ReasonIndex is the index of its reason in the list of reasons, from 0.
	ReasonIndex int32 `json:"reasonIndex"`
	// WorkloadIndex is the index of its workload in the list of workloads, from 0. A pod with neither an owner nor a gang has none.
	// +optional
	WorkloadIndex *int32 `json:"workloadIndex,omitempty"`
}

// A NewPodsVerdict says what would become of pods that do not exist.
type NewPodsVerdict struct {
	// Starting is how many of them would be released at once.
	Starting int32 `json:"starting"`
	// Guaranteed is how many of them would be within a guarantee.
	// +optional
	Guaranteed int32 `json:"guaranteed,omitempty"`
	// Split is set for a sweep that would run pod by pod.
	// +optional
	Split bool `json:"split,omitempty"`
}

// A WaitReason says why some pods wait.
type WaitReason struct {
	// Reason is one word for programs, such as NoRoom.
	Reason string `json:"reason"`
	// Message is for people.
	Message string `json:"message"`
	// GangPods is set if the pods wait as a gang. It is their number, and the limits then have what the whole gang adds.
	// +optional
	GangPods int32 `json:"gangPods,omitempty"`
	// Guarantee is the quota whose guarantee the pods are within, if they are within one.
	// +optional
	Guarantee *QuotaReference `json:"guarantee,omitempty"`
	// Blocked says why no room is being freed for that guarantee: MinimumRun, NotPreemptible, HeldByServices,
	// EvictionRefused or Unschedulable.
	// +optional
	Blocked string `json:"blocked,omitempty"`
	// Limits has each limit that such a pod adds to.
	// +optional
	// +listType=atomic
	Limits []RequestedLimit `json:"limits,omitempty"`
}

// A RequestedLimit is one key of a quota, and what a pod would add to it.
type RequestedLimit struct {
	// Quota is the quota's name.
	Quota string `json:"quota"`
	// Cluster is set for a cluster quota.
	// +optional
	Cluster bool `json:"cluster,omitempty"`
	// Resource is the key.
	Resource string `json:"resource"`
	// Requested is what the pod would add.
	Requested resource.Quantity `json:"requested"`
	// Used is the present usage, with the room that is kept for other pods.
	Used resource.Quantity `json:"used"`
	// Hard is the limit.
	Hard resource.Quantity `json:"hard"`
}

// QueueReviewList is required of every custom resource. It is always empty.
//
// +kubebuilder:object:root=true
type QueueReviewList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []QueueReview `json:"items"`
}
