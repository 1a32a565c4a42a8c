// Package framework knows how Jobs, training frameworks and other schedulers say that pods belong together. It makes no
// request, and imports none of their modules.
//
// Each framework is one file with up to two functions: one finds the gang of a pod, and the other reads the object that
// says how large that gang is. To add one, write those and list them in member.go and in Kinds.
package framework

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// MaxSize is the most pods that a gang may need.
const MaxSize = 10_000

// A Kind is a kind of object that describes gangs, or that owns such an object.
type Kind struct {
	// Name is the kind as its objects spell it, such as JobSet.
	Name     string
	Resource schema.GroupVersionResource
	// Builtin is set for a kind that has no CRD.
	Builtin bool
	// Read returns what an object says about its pods. It is nil for Job, which ReadJob reads.
	Read func(*unstructured.Unstructured) (Spec, error)
	// SuspendField is the path of the field that has an object's pods deleted without counting them as failed, and made
	// again once it is false. It is nil if there is no such field.
	SuspendField []string
	// Preemptible is set if the kind's real controller is tested to make its pods again after Berth has evicted them.
	Preemptible bool
	// MayFollowPods is set if an object can be created after its pods, which then wait for it. The pods of any other kind
	// of object are single pods if it does not exist.
	MayFollowPods bool
}

// A Ref names an object in the namespace of a pod.
type Ref struct {
	Kind *Kind
	Name string
	// UID is empty if the pod does not tell it.
	UID types.UID
}

// A Member is what a pod says about its gang.
type Member struct {
	// Object describes the gang. If it has no Kind, the pod itself does, and Object.Name is the name of the gang.
	Object Ref
	// Index tells apart the gangs of one object, as the groups of a LeaderWorkerSet.
	Index string
	// Role is the name of one of the object's roles.
	Role string

	// Size, if not zero, is how many pods the gang needs, in place of what the object's roles say.
	Size int
	// SizedByFirst is set if the gang need not wait until it has Size pods, since the others cost what the first does.
	SizedByFirst bool
	// Together is set if the gang's waiting pods must all be released at once, however few of them it needs.
	Together bool
	// Mistake, if set, says what is wrong with the pod's labels or annotations, and how to mend it. The pod then waits.
	Mistake string
}

// A Spec is what an object says about its pods.
type Spec struct {
	// Roles is empty if the object's pods are no gang.
	Roles []Role
	// Indexes, if not zero, is how many gangs with these roles the object wants. Their indexes count from 0.
	Indexes int
	// MayBeSweep is set if the pods may well be independent tasks, which can also run one by one.
	MayBeSweep bool
	// Suspended and Finished each say that the object wants no pods now. One that is scaled to zero counts as Finished.
	Suspended, Finished bool
	// ExtraRoles join the gang of the object that this one controls, as the submitter of a RayJob joins its RayCluster.
	ExtraRoles []Role
}

// A Role is some pods of a gang that are made from one template.
type Role struct {
	Name string
	// Min is how many of them the gang needs. Any more are released one by one once it runs.
	Min int
	// Done is how many of those the object's status counts as ended for good, so that they will not be made again.
	Done int
	// Stage separates roles that run one after another. Those of one stage are one gang.
	Stage int
	// Later, if set, is the template of pods that are made only once other members are released.
	Later *corev1.PodTemplateSpec
}
