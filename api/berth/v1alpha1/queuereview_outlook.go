package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Workload is what some pods belong to.
type Workload struct {
	// Kind is that of the pods' highest owner that Berth knows, such as the Deployment above a ReplicaSet.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Name is that owner's.
	// +optional
	Name string `json:"name,omitempty"`
	// Gang is set if the pods are released as one. It is the same for all members of a gang, and means nothing else.
	// +optional
	Gang string `json:"gang,omitempty"`
	// GangName is set if that gang has a name from a label or a PodGroup, or an index within its owner.
	// +optional
	GangName string `json:"gangName,omitempty"`
}

// A QuotaReference names a quota of the review's namespace, or a cluster quota.
type QuotaReference struct {
	// Name is the quota's.
	Name string `json:"name"`
	// Cluster is set for a cluster quota.
	// +optional
	Cluster bool `json:"cluster,omitempty"`
}

// An Outlook says what stands between a waiting pod, or its gang, and its start.
type Outlook struct {
	// Quota is the one that holds it back.
	Quota QuotaReference `json:"quota"`
	// Resource is the key of that quota which holds it back.
	Resource string `json:"resource"`
	// Position is its place among the pods that wait for that key, in all of the quota's namespaces, from 1.
	Position int32 `json:"position"`
	// Ahead has the largest of the workloads that wait before it, with what they ask.
	Ahead WorkloadUsages `json:"ahead"`
	// Holders has the largest of the workloads that hold the room.
	Holders WorkloadUsages `json:"holders"`
	// Obstacle is set if the end of running work would not leave enough room, and says what holds the rest: Services,
	// StuckPods, FinishedPods, OldReplicas, Rollout, Parent or OtherObjects.
	// +optional
	Obstacle Obstacle `json:"obstacle,omitempty"`
	// BestEffort is set if a quota that lacks room for it has the order best-effort, so that smaller work may pass it for ever.
	// +optional
	BestEffort bool `json:"bestEffort,omitempty"`
	// OtherTeamsTurn is set if some of the work ahead is there because its team has used less of late.
	// +optional
	OtherTeamsTurn bool `json:"otherTeamsTurn,omitempty"`
	// CannotBorrow is set if it is not preemptible, and too little is free of the room that is not guaranteed to other teams.
	// +optional
	CannotBorrow bool `json:"cannotBorrow,omitempty"`
	// Reserved is set while the room that is freed is kept for it.
	// +optional
	Reserved bool `json:"reserved,omitempty"`
	// ReservedFrom is the time from which room is kept for it, once it is next. Only the order fair has one.
	// +optional
	ReservedFrom *metav1.Time `json:"reservedFrom,omitempty"`
	// LatestStart is when the deadlines of the present holders leave room for it, if they do and no work is ahead of it.
	// Other work may take that room first.
	// +optional
	LatestStart *metav1.Time `json:"latestStart,omitempty"`
	// Deadline is when its Job fails, whether or not it has started.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
}

// Preemption says whether Berth may evict a pod to restore another team's guarantee.
type Preemption struct {
	// Preemptible is set if the pod may borrow room that is guaranteed to other teams.
	Preemptible bool `json:"preemptible"`
	// Message says why it is not preemptible.
	// +optional
	Message string `json:"message,omitempty"`
	// Borrowing is set if the pod is preemptible and holds room, and its team is not within a guarantee.
	// +optional
	Borrowing *Borrowing `json:"borrowing,omitempty"`
}

// Borrowing is the state of preemptible work that holds room beyond its team's guarantee, and so may be evicted.
type Borrowing struct {
	// ClusterQuota is the one whose room it borrows.
	ClusterQuota string `json:"clusterQuota"`
	// EvictableFrom is the end of its minimum run, which may have passed.
	EvictableFrom metav1.Time `json:"evictableFrom"`
}

// An Obstacle is a sort of holder that does not give its room back by itself.
type Obstacle string

// The obstacles.
const (
	// ObstacleServices is pods that never end.
	ObstacleServices Obstacle = "Services"
	// ObstacleStuckPods is pods that no node can take, or whose containers crash in a loop or lack their image.
	ObstacleStuckPods Obstacle = "StuckPods"
	// ObstacleFinishedPods is pods that fill count/pods until they are deleted.
	ObstacleFinishedPods Obstacle = "FinishedPods"
	// ObstacleOldReplicas is the old pods of the pod's own Deployment, none of whose new pods has been released.
	ObstacleOldReplicas Obstacle = "OldReplicas"
	// ObstacleRollout is those old pods once a new one has been released, so that the rollout may yet go on.
	ObstacleRollout Obstacle = "Rollout"
	// ObstacleParent is the running pod that owns the pod, and that may not end before the pod has run.
	ObstacleParent Obstacle = "Parent"
	// ObstacleOtherObjects is objects that are not pods, such as an allocated ResourceClaim that no pod uses.
	ObstacleOtherObjects Obstacle = "OtherObjects"
)

// WorkloadUsages has what workloads hold of a quota, or ask of it.
type WorkloadUsages struct {
	// Largest has a bounded number of workloads, first those with the largest share of a limit.
	// +optional
	// +listType=atomic
	Largest []WorkloadUsage `json:"largest,omitempty"`
	// Smaller sums the workloads that are too many to list.
	// +optional
	Smaller *Usage `json:"smaller,omitempty"`
	// OtherNamespaces sums the workloads of other namespaces, if the caller may not list pods in all namespaces.
	// +optional
	OtherNamespaces *Usage `json:"otherNamespaces,omitempty"`
}

// A WorkloadUsage is the usage of one workload. A single pod has the kind Pod. Objects that are not pods are summed under
// the name of their resource as the kind, and have no name.
type WorkloadUsage struct {
	// Namespace is the workload's.
	Namespace string `json:"namespace"`
	Workload  `json:",inline"`
	Usage     `json:",inline"`
	// Service is set if some of its pods do not end by themselves.
	// +optional
	Service bool `json:"service,omitempty"`
	// Borrowing is set if some of its pods may be evicted. It is that of the first whose minimum run ends.
	// +optional
	Borrowing *Borrowing `json:"borrowing,omitempty"`
	// Deadline is when all of its pods are gone at the latest, if each has a deadline.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
}

// Usage is what some pods hold of a quota, or ask of it.
type Usage struct {
	// Pods is their number.
	Pods int32 `json:"pods"`
	// Amounts has their sum for each key. A claim that several workloads share counts for one of them.
	// +optional
	Amounts map[string]resource.Quantity `json:"amounts,omitempty"`
	// Kept has the room that is kept beside that, for pods that are yet to come.
	// +optional
	Kept map[string]resource.Quantity `json:"kept,omitempty"`
	// Finished is how many of the pods have finished.
	// +optional
	Finished int32 `json:"finished,omitempty"`
	// Unschedulable is how many of them no node can take.
	// +optional
	Unschedulable int32 `json:"unschedulable,omitempty"`
	// BackingOff is how many of them have a container that crashes in a loop or lacks its image.
	// +optional
	BackingOff int32 `json:"backingOff,omitempty"`
}
