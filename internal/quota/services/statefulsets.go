package services

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/replica"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const deletionWorkers = 2

// statefulSets finds the waiting pods whose StatefulSet has changed since it made them.
//
// A StatefulSet updates no pod while one is not ready. So if it has asked for too much, undoing that would leave the
// oversized pod waiting for ever. Berth deletes such a pod, which has never run, and the StatefulSet makes it again from
// its present template.
type statefulSets struct {
	engine *engine.Engine
	kept   *KeptRoom
	sets   map[types.NamespacedName]replica.Set
	// waiting has the waiting pods of each set.
	waiting  price.Index[types.NamespacedName]
	outdated *worker.Queue[ledger.ID]
}

// AddStatefulSets adds the watch of StatefulSets to a manager, and the deletion of their outdated pods.
func AddStatefulSets(m *manager.Manager, kept *KeptRoom) {
	s := &statefulSets{engine: m.Engine, kept: kept, sets: map[types.NamespacedName]replica.Set{}, waiting: price.Index[types.NamespacedName]{}}
	s.outdated = manager.NewQueue(m, manager.Ready, worker.Options[ledger.ID]{Name: "outdated_pod", Workers: deletionWorkers, Process: s.deletePod})
	m.AddWatches(watch.Builtin(replica.StatefulSets, &appsv1.StatefulSet{}, watch.Handler[*appsv1.StatefulSet, replica.Set]{
		Read: replica.ReadSet, Set: s.set, Delete: s.delete,
	}))
	m.Engine.AddHandlers(engine.Handlers{PodChanged: s.podChanged, PodDeleted: func(_ *engine.Tx, p *price.Pod) { s.forget(p, p.Record) }})
}

func (s *statefulSets) set(tx *engine.Tx, name types.NamespacedName, set replica.Set) {
	old := s.sets[name]
	s.sets[name] = set
	s.kept.SetDesired(tx, replica.StatefulSet, name, set.Desired)
	old.Version = set.Version
	if old != set {
		for _, p := range s.waiting[name] {
			s.check(p)
		}
	}
}

func (s *statefulSets) delete(tx *engine.Tx, name types.NamespacedName, _ replica.Set) {
	delete(s.sets, name)
	s.kept.SetDesired(tx, replica.StatefulSet, name, replica.Desired{})
}

// setOf names the StatefulSet and the ordinal of a pod that has a revision.
func setOf(r *price.Record) (set types.NamespacedName, ordinal string) {
	service, ordinal := replica.ServiceOf(r.Object.Cost.Owner)
	return types.NamespacedName{Namespace: r.Namespace, Name: strings.TrimPrefix(service, replica.StatefulSet.Owner(""))}, ordinal
}

func (s *statefulSets) podChanged(_ *engine.Tx, p *price.Pod, old *price.Record) {
	s.forget(p, old)
	if p.StatefulSetRevision != "" {
		set, _ := setOf(p.Record)
		s.waiting.Add(set, p)
		s.check(p)
	}
}

func (s *statefulSets) forget(p *price.Pod, as *price.Record) {
	if as != nil && as.StatefulSetRevision != "" {
		set, _ := setOf(as)
		s.waiting.Remove(set, p)
	}
}

// isOutdated reports whether a pod, which may be nil, waits although its StatefulSet would now make another in its place.
func (s *statefulSets) isOutdated(p *price.Pod) bool {
	if p == nil || p.StatefulSetRevision == "" {
		return false
	}
	set, ordinal := setOf(p.Record)
	return s.sets[set].Outdates(ordinal, p.StatefulSetRevision)
}

// check queues a pod if it is outdated. The delay grows with each pod of one name, in case the StatefulSet makes the
// same pod again.
func (s *statefulSets) check(p *price.Pod) {
	if s.isOutdated(p) {
		s.outdated.AddRateLimited(p.Object.ID)
	}
}

// deletePod makes one attempt to delete a pod, if it is still outdated and still waits.
func (s *statefulSets) deletePod(ctx context.Context, id ledger.ID) {
	var (
		set                 types.NamespacedName
		outdated            bool
		version, setVersion ledger.Version
	)
	s.engine.View(func(tx *engine.Tx) {
		p := tx.Pods.Get(id)
		outdated = s.isOutdated(p)
		if outdated {
			set, _ = setOf(p.Record)
			version, setVersion = p.Object.Version, s.sets[set].Version
		}
	})
	if !outdated {
		s.outdated.Forget(id)
		return
	}
	// The pod may be newer than what the watch has shown of its StatefulSet.
	stored, err := s.engine.API.Version(ctx, replica.StatefulSets, id.Namespace, set.Name)
	if err == nil && stored == setVersion {
		klog.InfoS("Deleting a waiting pod, since its StatefulSet has changed", "pod", klog.KRef(id.Namespace, id.Name))
		err = s.engine.API.DeletePod(ctx, id, version)
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot delete an outdated pod of a StatefulSet, and will try again", "pod", klog.KRef(id.Namespace, id.Name))
	}
	s.outdated.AddRateLimited(id) // the next attempt ends the backoff if the pod has been replaced
}
