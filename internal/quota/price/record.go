package price

import (
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A Record is all that is kept of one version of a pod, or of another object that a quota counts. It does not change
// once an informer has it.
type Record struct {
	types.NamespacedName
	// Object has the ordinary price.
	Object ledger.Object

	// CreateKey is kept for a pod that waits.
	CreateKey CreateKey
	// StatefulSetRevision is kept for a waiting pod of a StatefulSet.
	StatefulSetRevision string
	// OtherGates names, with commas, the gates that a pod has beside Berth's. It is empty for a pod without Berth's.
	OtherGates string
	Finished   bool
	// Bound is set once the pod has a node, and Succeeded once it has finished without failing.
	Bound, Succeeded bool
	// Grace is the pod's grace period in seconds, or the most that fits.
	Grace int32
	// InAdmission is set for a pod in an admission request. Its record is dropped once that is answered.
	InAdmission bool
	// Unschedulable is set while no node can take the pod, and BackingOff while a container crashes in a loop or lacks its image.
	Unschedulable, BackingOff bool
	// Evicting is set for a pod that has Berth's annotation of that name.
	Evicting bool
	// Deadline is the end of the grace period of a pod that is being deleted.
	Deadline time.Time
	// controller is shared by all the pods that have it.
	controller unique.Handle[Controller]
	// node is likewise shared. It is set if Bound is.
	node unique.Handle[string]
	// Launcher is set for the pod of a virtual machine.
	Launcher *vm.Launcher
	Receipt  *contract.Receipt
	// details has what the sources keep of the pod, each under a type of its own.
	details []any
}

// A Controller is the object in a pod's namespace that has made the pod.
type Controller struct {
	APIVersion, Kind, Name string
	UID                    types.UID
}

// Controller returns a pod's controller, or the zero one.
func (r *Record) Controller() Controller {
	if r.controller == (unique.Handle[Controller]{}) {
		return Controller{}
	}
	return r.controller.Value()
}

// IsOfJob reports whether a pod's controller is one of Kubernetes' own Jobs.
func (r *Record) IsOfJob() bool {
	controller := r.Controller()
	return controller.Kind == "Job" && controller.APIVersion == "batch/v1"
}

// Node returns the name of a pod's node, or nothing.
func (r *Record) Node() string {
	if !r.Bound {
		return ""
	}
	return r.node.Value()
}

// NewRecord returns the record of an object that is not a pod.
func NewRecord(object ledger.Object) *Record {
	return &Record{NamespacedName: types.NamespacedName{Namespace: object.ID.Namespace, Name: object.ID.Name}, Object: object}
}

// NewPodRecord returns the record of a pod, without the sources' details.
func NewPodRecord(pod *corev1.Pod) *Record {
	r := NewRecord(charge.Pod(pod))
	intern(&r.Object.Cost)
	r.Finished, r.Deadline = charge.Finished(pod), charge.Deadline(pod)
	r.Launcher, r.Receipt = vm.LauncherOf(pod), contract.ReceiptOf(pod)
	r.Bound, r.Succeeded, r.Grace = pod.Spec.NodeName != "", pod.Status.Phase == corev1.PodSucceeded, int32(min(charge.Grace(pod), math.MaxInt32))
	r.Unschedulable, r.BackingOff = unschedulable(pod), backingOff(pod)
	r.Evicting = pod.UID != "" && pod.Annotations[aaq.EvictingAnnotation] == string(pod.UID)
	if r.Bound {
		r.node = unique.Make(pod.Spec.NodeName)
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		r.controller = unique.Make(Controller{owner.APIVersion, owner.Kind, owner.Name, owner.UID})
	}
	if r.Launcher != nil && r.Charged() && !charge.Ended(pod) {
		r.Object.Cost.Lifetime = ledger.Lifetime{Service: true} // whatever its restartPolicy says
	}
	if charge.HasGate(pod.Spec.SchedulingGates) && !charge.Ended(pod) {
		r.OtherGates = strings.Join(charge.OtherGates(pod.Spec.SchedulingGates), ", ")
	}
	r.Object.Cost.Owner = replica.OwnerOf(pod, r.Launcher)
	if r.Object.Waiting {
		r.CreateKey, _ = CreateKeyOf(pod)
	}
	if r.Object.Waiting && replica.KindOf(r.Object.Cost.Owner) == replica.StatefulSet {
		r.StatefulSetRevision = pod.Labels[appsv1.StatefulSetRevisionLabel]
	}
	return r
}

// AddDetail keeps something in a record for a source, unless it is nil.
func AddDetail[T any](r *Record, detail *T) {
	if detail != nil {
		r.details = append(r.details, detail)
	}
}

// Detail returns what AddDetail has kept under a type, or nil.
func Detail[T any](r *Record) *T {
	for _, detail := range r.details {
		if typed, found := detail.(*T); found {
			return typed
		}
	}
	return nil
}

// Charged reports whether a pod waits for quota or is past all its gates. Any other pod costs nothing.
func (r *Record) Charged() bool { return len(r.Object.Cost.Price) > 0 }

// Ended reports whether a pod has finished or is being deleted.
func (r *Record) Ended() bool { return r.Finished || !r.Deadline.IsZero() }

// IsMigrationTarget reports whether a pod is one to which a virtual machine migrates.
func (r *Record) IsMigrationTarget() bool { return r.Launcher != nil && r.Launcher.Migration != "" }

// GetObjectMeta lets an informer keep records. An ObjectMeta in each would make them half as large again.
func (r *Record) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, ResourceVersion: strconv.FormatUint(r.Object.Version.Revision, 10)}
}

// GetObjectKind lets a list hold records.
func (*Record) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject returns the record itself, since it never changes.
func (r *Record) DeepCopyObject() runtime.Object { return r }

// recentCosts has, by the hash of its price, the last cost that a pod had.
var (
	recentCosts [1024]atomic.Pointer[ledger.Cost]
	costSeed    = maphash.MakeSeed()
)

// intern has the pods of one size keep one copy of their price, which is a fifth of the memory that a pod takes.
func intern(cost *ledger.Cost) {
	var hash maphash.Hash
	hash.SetSeed(costSeed)
	for _, charge := range cost.Price {
		maphash.WriteComparable(&hash, charge)
	}
	slot := &recentCosts[hash.Sum64()%uint64(len(recentCosts))]
	if last := slot.Load(); last != nil && slices.Equal(last.Price, cost.Price) && slices.Equal(last.Unstated, cost.Unstated) {
		cost.Price, cost.Unstated = last.Price, last.Unstated
		return
	}
	cost.Price, cost.Unstated = slices.Clip(cost.Price), slices.Clip(cost.Unstated)
	slot.Store(new(*cost))
}
