package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MaxListedPods caps the podsInJobQueue list of an AAQJobQueueConfig.
const MaxListedPods = 100

// AAQJobQueueConfig shows the pods that wait in a namespace. Berth writes it.
//
// +genclient
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=aaqjqc;aaqjqcs,categories=all
// +kubebuilder:printcolumn:name="Waiting",type=integer,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.podsInJobQueue[0]`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AAQJobQueueConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AAQJobQueueConfigSpec `json:"spec"`
	// +optional
	Status AAQJobQueueConfigStatus `json:"status,omitempty,omitzero"`
}

// AAQJobQueueConfigSpec is empty.
type AAQJobQueueConfigSpec struct{}

// AAQJobQueueConfigStatus is the head of a namespace's queue.
type AAQJobQueueConfigStatus struct {
	// PodsInJobQueue names the first 100 waiting pods, in release order.
	// +optional
	PodsInJobQueue []string `json:"podsInJobQueue,omitempty"`
	// ControllerLock is AAQ's. Berth does not use it.
	// +optional
	ControllerLock map[string]bool `json:"controllerLock,omitempty"`
	// Waiting is the number of waiting pods, listed or not.
	// +optional
	Waiting *int32 `json:"waiting,omitempty"`
}

// AAQJobQueueConfigList is a list of queues.
//
// +kubebuilder:object:root=true
type AAQJobQueueConfigList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AAQJobQueueConfig `json:"items"`
}
