// Package services keeps services going at full quota. It has the room of a replica that goes kept for its replacement,
// by the rules of package replica, and replaces the waiting pods of a StatefulSet that has changed.
package services

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// KeptRoom tells a replica.Keeper about pods and their controllers. Make one with NewKeptRoom.
type KeptRoom struct {
	keeper *replica.Keeper
	// stored has the text of each namespace's record, as the watch has shown it. At the start it is the last leader's.
	stored map[string]string
	// reviewDue is set while a timer runs for the keeper's next review.
	reviewDue bool
	// OnDesired, if set, is called when what a service wants has changed.
	OnDesired func(tx *engine.Tx, namespace, service string)
}

// NewKeptRoom adds the watches of Deployments, DaemonSets and VirtualMachines to a manager.
func NewKeptRoom(m *manager.Manager) *KeptRoom {
	k := &KeptRoom{stored: map[string]string{}}
	m.Engine.View(func(tx *engine.Tx) { k.keeper = replica.NewKeeper(tx.Ledger) })
	m.AddWatches(
		watch.Builtin(replica.Deployments, &appsv1.Deployment{}, desiredBy(k, replica.Deployment, replica.DesiredByDeployment)),
		watch.Builtin(replica.DaemonSets, &appsv1.DaemonSet{}, desiredBy(k, replica.DaemonSet, replica.DesiredByDaemonSet)),
		watch.Custom(replica.VirtualMachines, desiredBy(k, replica.VirtualMachine, replica.DesiredByMachine)),
	)
	m.Engine.AddHandlers(engine.Handlers{
		PodPriced: k.podPriced, PodDeleted: k.podDeleted, Started: k.restore,
		NamespaceDeleted: func(_ *engine.Tx, namespace string) { delete(k.stored, namespace) },
	})
	return k
}

func desiredBy[Object any](k *KeptRoom, kind replica.Kind, read func(Object) replica.Desired) watch.Handler[Object, replica.Desired] {
	return watch.Handler[Object, replica.Desired]{
		Read: read,
		Set: func(tx *engine.Tx, name types.NamespacedName, desired replica.Desired) {
			k.SetDesired(tx, kind, name, desired)
		},
		Delete: func(tx *engine.Tx, name types.NamespacedName, _ replica.Desired) {
			k.SetDesired(tx, kind, name, replica.Desired{})
		},
	}
}

// SetDesired says how many replicas a service wants.
func (k *KeptRoom) SetDesired(tx *engine.Tx, kind replica.Kind, name types.NamespacedName, desired replica.Desired) {
	service := kind.Owner(name.Name)
	before := k.Desired(tx, name.Namespace, service)
	k.keeper.SetDesired(name.Namespace, service, desired)
	k.scheduleReview(tx)
	if k.OnDesired != nil && before != k.Desired(tx, name.Namespace, service) {
		k.OnDesired(tx, name.Namespace, service)
	}
}

// Desired returns what a service wants: see replica.ServiceOf for its name.
func (k *KeptRoom) Desired(_ *engine.Tx, namespace, service string) replica.Desired {
	return k.keeper.Desired(namespace, service)
}

// SetQueue takes the record of replicas out of a namespace's AAQJobQueueConfig.
func (k *KeptRoom) SetQueue(_ *engine.Tx, queue *aaq.AAQJobQueueConfig) {
	if queue.Name == aaq.JobQueueName {
		k.stored[queue.Namespace] = queue.Annotations[replica.RecordAnnotation]
	}
}

// IsRecorded reports whether the next leader would keep room for no more replicas of a service than this one does.
func (k *KeptRoom) IsRecorded(_ *engine.Tx, namespace, service string) bool {
	stored, _ := replica.ParseRecord(k.stored[namespace]) // the next leader could not read it either
	return stored.Count(service) <= k.keeper.Record(namespace).Count(service)
}

// Record returns what the next leader must know of a namespace's replicas.
func (k *KeptRoom) Record(_ *engine.Tx, namespace string) replica.Record {
	return k.keeper.Record(namespace)
}

// TakeChanges returns the namespaces whose Record has changed since the last call.
func (k *KeptRoom) TakeChanges(*engine.Tx) map[string]struct{} { return k.keeper.TakeChanges() }

// restore keeps the room of the replicas that went before this leader had counted everything.
func (k *KeptRoom) restore(tx *engine.Tx) {
	for namespace, text := range k.stored {
		record, err := replica.ParseRecord(text)
		if err != nil {
			klog.ErrorS(err, "Cannot read which replicas ran under the last leader, so the room of those that went meanwhile goes to the queue",
				"namespace", namespace)
			continue
		}
		k.keeper.Restore(namespace, withoutEvicted(record, tx.Pods.In(namespace)), time.Now())
	}
	k.scheduleReview(tx)
}

// withoutEvicted leaves out the services that are being evicted. Their annotated pods would look like replicas that have gone,
// if the record is from before the eviction.
func withoutEvicted(record replica.Record, pods map[string]*price.Pod) replica.Record {
	for _, p := range pods {
		if p.Evicting {
			service, _ := replica.ServiceOf(p.Object.Cost.Owner)
			record = slices.DeleteFunc(record, func(r replica.Replicas) bool { return r.Service == service })
		}
	}
	return record
}

func (k *KeptRoom) podPriced(tx *engine.Tx, p *price.Pod, priced ledger.Object, sum price.Part) {
	k.keeper.Observe(priced, stageOf(p, priced.Cost, sum), time.Now())
	k.scheduleReview(tx)
}

func (k *KeptRoom) podDeleted(tx *engine.Tx, p *price.Pod) {
	k.keeper.Forget(p.Object.ID, time.Now())
	k.scheduleReview(tx)
}

func stageOf(p *price.Pod, cost ledger.Cost, sum price.Part) replica.Stage {
	switch {
	case p.Object.Waiting:
		return replica.Waiting
	case p.Finished || sum.Ended:
		return replica.Ended
	case p.Overdue:
		return replica.Overdue
	case len(cost.Price) == 0 && len(cost.Claims) == 0:
		return replica.Idle
	case !p.Deadline.IsZero():
		return replica.Terminating
	default:
		return replica.Serving
	}
}

// scheduleReview has the keeper look at the room that it keeps, again and again for as long as it keeps any.
func (k *KeptRoom) scheduleReview(tx *engine.Tx) {
	if k.reviewDue || tx.Phase() != engine.Running || !k.keeper.Keeping() {
		return
	}
	k.reviewDue = true
	tx.After(replica.ReviewInterval, func(tx *engine.Tx) {
		k.reviewDue = false
		k.keeper.Review(time.Now())
		k.scheduleReview(tx)
	})
}

// MayReplace reports whether a new pod may be the replacement of a replica.
func (k *KeptRoom) MayReplace(_ *engine.Tx, r *price.Record) bool {
	return k.keeper.MayReplace(r.Namespace, r.Object.Cost.Owner)
}
