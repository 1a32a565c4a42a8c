package v1alpha1

import corev1 "k8s.io/api/core/v1"

const (
	// SchedulingGate holds a pod until its quotas have room for it.
	SchedulingGate = "ApplicationAwareQuotaGate"
	// GatingLabel gates a namespace, with any value, unless the AAQ object has its own selector.
	GatingLabel = "application-aware-quota/enable-gating"
	// ManagedLabel is "true" on the objects that Berth derives from a quota.
	ManagedLabel = "aaq.kubevirt.io"
	// ManagedQuotaSuffix ends the name of the ResourceQuota that enforces a namespace quota's
	// object counts and storage.
	ManagedQuotaSuffix = "-non-schedulable-resources-managed-rq-x"
	// JobQueueName is the name of the AAQJobQueueConfig in each gated namespace.
	JobQueueName = "aaqjqc"
)

// Annotations on a namespace quota or a cluster quota. Letter case in their values is ignored.
const (
	// OrderAnnotation is OrderFair, the default, OrderBestEffort or OrderStrict.
	OrderAnnotation = "berth.dev/order"
	// OrderFair lets smaller work pass a workload that does not fit, until that one is next and has waited for the
	// time in ReserveAfterAnnotation. Freed room is then reserved for it. The teams under a cluster quota take turns.
	OrderFair = "fair"
	// OrderBestEffort lets smaller pods pass a pod that does not fit.
	OrderBestEffort = "best-effort"
	// OrderStrict makes later pods wait behind a pod that does not fit.
	OrderStrict = "strict"
	// RequireRequestsAnnotation, when "true", holds pods that leave out a CPU or memory amount
	// which the quota limits.
	RequireRequestsAnnotation = "berth.dev/require-requests"
	// MaxWaitingAnnotation is the most pods that may wait in each namespace under the quota. If several
	// quotas of a namespace have it, the lowest counts.
	MaxWaitingAnnotation = "berth.dev/max-waiting"
	// ReserveAfterAnnotation is a duration such as 30m: see OrderFair. The default is one hour.
	ReserveAfterAnnotation = "berth.dev/reserve-after"
	// GangTimeoutAnnotation is how long after its release a gang may take to be scheduled whole, and how long room is kept
	// for a member that is missing. The default is 15 minutes. If several quotas of a namespace have it, the lowest counts.
	GangTimeoutAnnotation = "berth.dev/gang-timeout"
	// WeightAnnotation is a number above 0, such as 2 or 0.5: how much the quota's team may use, compared with others,
	// before it is their turn. The default is 1. If several quotas of a namespace have it, the lowest counts.
	WeightAnnotation = "berth.dev/weight"
	// HalfLifeAnnotation, on a cluster quota, is the time after which a team's use counts half. The default is 24h.
	HalfLifeAnnotation = "berth.dev/usage-half-life"
	// MinimumRunAnnotation, on a cluster quota, is how long work runs before it can be evicted for room there. The
	// default is 10 minutes.
	MinimumRunAnnotation = "berth.dev/minimum-run"
)

// PreemptibleLabel on a pod is "false" if Berth must never evict it, and "true" if it may although the pod's owner is
// no job. Only preemptible pods borrow room that is guaranteed to another team.
const PreemptibleLabel = "berth.dev/preemptible"

// EvictingAnnotation is written by Berth on a pod that it is about to evict. Its value is the pod's UID.
const EvictingAnnotation = "berth.dev/evicting"

// The label and the annotations of gangs.
const (
	// GangLabel on a pod is the name of its gang, within its namespace.
	GangLabel = "berth.dev/gang"
	// GangSizeAnnotation on a pod is how many pods its gang needs. With "1", the pod is in no gang.
	GangSizeAnnotation = "berth.dev/gang-size"
	// RequeuedAnnotation is written by Berth on a Job, or on another owner of a gang, that it has sent back to the queue.
	RequeuedAnnotation = "berth.dev/requeued"
)

// ConditionEnforced is the condition that says whether a quota holds pods back.
const ConditionEnforced = "Enforced"

// ConditionCounted is on a quota only while it is False: the price of a pod that holds room is not
// known, so the use may be more than the status says. Its reason is ReasonUnpricedPod.
const (
	ConditionCounted  = "Counted"
	ReasonUnpricedPod = "UnpricedPod"
)

// ConditionEffective is False while a quota is likely to miss its aim. The quota is enforced all the same.
// The message has a line for each cause, and the reason is that of the first.
const ConditionEffective = "Effective"

// Reasons of ConditionEffective.
const (
	ReasonAsExpected          = "AsExpected"
	ReasonNoNamespaceSelected = "NoNamespaceSelected"
	ReasonNoNodeSelected      = "NoNodeSelected"
	ReasonKeyNotOffered       = "KeyNotOffered"
	ReasonNativeQuotaConflict = "NativeQuotaConflict"
)

// ConditionGuaranteed says whether a quota's guarantee, and those of the teams inside a cluster quota, can be kept. Other
// quotas do not have it. The message has a line for each cause, and the reason is that of the first, or ReasonAsExpected.
const ConditionGuaranteed = "Guaranteed"

// Reasons of ConditionGuaranteed, in the order in which its message has them.
const (
	// ReasonBlocked means that work within a guarantee waits, and no eviction can make room for it.
	ReasonBlocked = "Blocked"
	// ReasonOvercommitted means that the guarantees inside a cluster quota add up to more than its limit or its own guarantee.
	ReasonOvercommitted = "Overcommitted"
	// ReasonQuotasOverlap means that two cluster quotas have some namespaces in common, and neither has all of the other's.
	ReasonQuotasOverlap = "QuotasOverlap"
	// ReasonScopesDiffer means that the cluster quota which limits a guaranteed key has other scopes, or another nodeSelector, than the guarantee.
	ReasonScopesDiffer = "ScopesDiffer"
	// ReasonNoClusterQuota means that no wider cluster quota limits a guaranteed key.
	ReasonNoClusterQuota = "NoClusterQuota"
)

// Reasons of ConditionEnforced. Berth no longer gives ReasonClusterQuotasDisabled.
const (
	ReasonGated                 = "Gated"
	ReasonNamespaceNotGated     = "NamespaceNotGated"
	ReasonClusterQuotasDisabled = "ClusterQuotasDisabled"
	ReasonInvalidSelector       = "InvalidSelector"
	ReasonManagedQuotaFailed    = "ManagedQuotaFailed"
	ReasonUninstalled           = "Uninstalled"
)

// The conditions of the AAQ object.
const (
	ConditionAvailable   = "Available"
	ConditionProgressing = "Progressing"
	ConditionDegraded    = "Degraded"
)

// Reasons of the AAQ object's conditions.
const (
	ReasonDeployStarted   = "DeployStarted"
	ReasonDeployCompleted = "DeployCompleted"
	ReasonUpgradeStarted  = "UpgradeStarted"
	ReasonDeleteStarted   = "DeleteStarted"
	ReasonConfigError     = "ConfigError"
	ReasonReplicasUnready = "ReplicasUnready"
	ReasonSidecarsDown    = "SidecarsDown"
)

// Quota keys for virtual machines. Each means the same with "requests.", with "limits." and with neither,
// and with /vm in place of /vmi.
const (
	ResourcePodsOfVmi              corev1.ResourceName = "requests.instances/vmi"
	ResourcePodsOfVmiShort         corev1.ResourceName = "instances/vmi"
	ResourceRequestsVmiCPU         corev1.ResourceName = "requests.cpu/vmi"
	ResourceRequestsVmiCPUShort    corev1.ResourceName = "cpu/vmi"
	ResourceRequestsVmiMemory      corev1.ResourceName = "requests.memory/vmi"
	ResourceRequestsVmiMemoryShort corev1.ResourceName = "memory/vmi"
)

// Quota keys from AAQ's older API documents. They are charged as the /vmi keys of CPU and memory are.
const (
	ResourceRequestsVMCPU    corev1.ResourceName = "requests.cpu/vm"
	ResourceRequestsVMMemory corev1.ResourceName = "requests.memory/vm"
	ResourceLimitsVMCPU      corev1.ResourceName = "limits.cpu/vm"
	ResourceLimitsVMMemory   corev1.ResourceName = "limits.memory/vm"
)
