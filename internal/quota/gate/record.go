package gate

import (
	"hash/maphash"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/vm"
)

// A record is all that is kept of one version of a pod or a counted object.
type record struct {
	types.NamespacedName
	// object has the ordinary price.
	object ledger.Object

	// origin is kept for a pod that has the gate.
	origin origin
	// revision is kept for a waiting pod of a StatefulSet.
	revision string
	// otherGates is set for a pod that has Berth's gate and another.
	otherGates bool
	finished   bool
	deadline   time.Time
	launcher   *vm.Launcher
	wants      *device.Wants
	receipt    *receipt
	// whole is kept only while there are sidecar evaluators.
	whole *wholePod
}

func newRecord(object ledger.Object) *record {
	return &record{NamespacedName: types.NamespacedName{Namespace: object.ID.Namespace, Name: object.ID.Name}, object: object}
}

// GetObjectMeta lets an informer keep records, which an ObjectMeta of their own would make half as large again.
func (r *record) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name, ResourceVersion: strconv.FormatUint(r.object.Version.Revision, 10)}
}

// GetObjectKind and DeepCopyObject let a list hold records. A record does not change once an informer has it.
func (*record) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (r *record) DeepCopyObject() runtime.Object { return r }

func newPodRecord(stored *corev1.Pod) *record {
	r := newRecord(charge.Pod(stored))
	sharePrice(&r.object.Cost)
	r.finished, r.deadline = charge.Finished(stored), charge.Deadline(stored)
	r.launcher, r.wants, r.receipt = vm.LauncherOf(stored), device.WantsOf(stored), receiptOf(stored)
	r.otherGates = len(stored.Spec.SchedulingGates) > 1 && charge.HasGate(stored.Spec.SchedulingGates) && !charge.Ended(stored)
	r.object.Cost.Owner = replica.OwnerOf(stored, r.launcher)
	if r.object.Waiting {
		r.origin, _ = originOf(stored)
	}
	if r.object.Waiting && replica.KindOf(r.object.Cost.Owner) == replica.StatefulSet {
		r.revision = stored.Labels[appsv1.StatefulSetRevisionLabel]
	}
	return r
}

// recentCosts has, by the hash of its price, the last cost that a pod had.
var (
	recentCosts [1024]atomic.Pointer[ledger.Cost]
	priceSeed   = maphash.MakeSeed()
)

// sharePrice has the pods of one size keep one copy of their price, which is a fifth of all that a pod takes.
func sharePrice(cost *ledger.Cost) {
	var hash maphash.Hash
	hash.SetSeed(priceSeed)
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
