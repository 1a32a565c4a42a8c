// Package contract has what other parts of Berth, and other releases of it, must know about the quota engine: the
// paths of its webhooks, the rules that say which requests reach them, and the formats that it stores.
//
// It has no behaviour of the engine's, so that installing Berth does not depend on the engine.
package contract

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
)

// The paths of the webhooks.
const (
	// PathGate adds the scheduling gate to a new pod, unless the pod can start at once.
	PathGate = "/gate"
	// PathReserve takes room for a create or an update that cannot wait behind the gate, or denies it.
	PathReserve = "/reserve"
	// PathChange is PathReserve for a change to a pod that only a sidecar evaluator could charge for.
	PathChange = "/change"
	// PathHotPlug is PathReserve for a change to the size of a VirtualMachineInstance.
	PathHotPlug = "/hot-plug"
	// PathClaim is PathReserve for a ResourceClaim.
	PathClaim = "/claim"
	// PathBind is PathReserve for the binding of a pod to a node.
	PathBind = "/bind"
	// PathWaiting refuses a new pod with the gate while too many wait in its namespace.
	PathWaiting = "/waiting"
	// PathSpec validates a write to a quota, a namespace or the AAQ object, and tells the engine to expect it.
	PathSpec = "/terms"
	// PathReview answers a QueueReview.
	PathReview = "/review"
)

// Paths has all of those.
var Paths = []string{PathGate, PathReserve, PathChange, PathHotPlug, PathClaim, PathBind, PathWaiting, PathSpec, PathReview}

// ReviewNotStored refuses the create of a QueueReview that is not a dry run.
const ReviewNotStored = "a QueueReview is never stored; create it with --dry-run=server"

// RecentUse names the ConfigMap, in Berth's namespace, that carries the teams' recent use from one leader to the next.
const RecentUse = "berth-recent-use"

// DefaultWriteTimeout is just over the 34 seconds after which the API server abandons a write.
const DefaultWriteTimeout = 35 * time.Second

// TermPrefix and the leader's term make the field manager of every write to a pod or its owner, so that admission can refuse a
// deposed leader. The field manager is the one part of a request that admission sees and the pod does not keep.
const TermPrefix = "berth-term-"

// The resources that the engine always watches.
var (
	Pods          = corev1.SchemeGroupVersion.WithResource(charge.Pods)
	Namespaces    = corev1.SchemeGroupVersion.WithResource("namespaces")
	AAQs          = aaq.SchemeGroupVersion.WithResource("aaqs")
	Quotas        = aaq.SchemeGroupVersion.WithResource("applicationawareresourcequotas")
	ClusterQuotas = aaq.SchemeGroupVersion.WithResource("applicationawareclusterresourcequotas")
)

// Rules is the part of the admission configuration that follows the cluster's quotas and settings.
type Rules struct {
	GatedNamespaces metav1.LabelSelector
	// Counted has the resources, other than pods, that a cluster quota counts.
	Counted []schema.GroupResource
	// KubeVirtNamespace is the namespace of the service account that creates virt-launcher pods.
	KubeVirtNamespace string
	// Sidecars is whether there are sidecar evaluators, by which any change to a pod may raise its price.
	Sidecars bool
	// Claims is whether any quota limits DRA devices.
	Claims bool
	// Bindings has, in order, the namespaces under a quota with a nodeSelector.
	Bindings []string
	// NearMaxWaiting has, in order, the namespaces in which too many pods may soon wait.
	NearMaxWaiting []string
}
