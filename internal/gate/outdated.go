package gate

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/ledger"
	"github.com/berth-dev/berth/internal/replica"
)

const deletionWorkers = 2

// statefulSets finds the waiting pods whose StatefulSet has changed since it made them.
//
// A StatefulSet updates no pod while one is not ready. So if it has asked for too much, undoing that would
// leave the oversized pod waiting for ever. The gate deletes such a pod, which has never run, and the
// StatefulSet makes it again from its present template.
type statefulSets struct {
	// byOwner has each under its namespace and its name as an owner.
	byOwner  map[types.NamespacedName]statefulSet
	outdated workqueue.TypedRateLimitingInterface[ledger.ID]
}

type statefulSet struct {
	replica.Set
	name string
}

func newStatefulSets() statefulSets {
	return statefulSets{
		byOwner:  map[types.NamespacedName]statefulSet{},
		outdated: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[ledger.ID](firstRetry, longestRetry)),
	}
}

func (g *Gate) setStatefulSet(name types.NamespacedName, set replica.Set) {
	owner := replica.StatefulSet.Owner(name.Name)
	g.statefulSets.byOwner[types.NamespacedName{Namespace: name.Namespace, Name: owner}] = statefulSet{set, name.Name}
	g.services.keeper.SetDesired(name.Namespace, owner, set.Desired)
	for _, podName := range g.services.keeper.WaitingPods(name.Namespace, owner) {
		g.statefulSets.check(g.pods[name.Namespace][podName])
	}
}

func (g *Gate) removeStatefulSet(name types.NamespacedName, _ replica.Set) {
	owner := replica.StatefulSet.Owner(name.Name)
	delete(g.statefulSets.byOwner, types.NamespacedName{Namespace: name.Namespace, Name: owner})
	g.services.keeper.SetDesired(name.Namespace, owner, 0)
}

// outdating returns the StatefulSet of a waiting pod, and whether it would now make another in its place.
func (s *statefulSets) outdating(p *pod) (set statefulSet, outdated bool) {
	if p == nil || p.revision == "" {
		return set, false
	}
	set = s.byOwner[types.NamespacedName{Namespace: p.Namespace, Name: p.object.Cost.Owner}]
	return set, set.Outdates(p.Name, p.revision)
}

// check queues a pod if it is outdated. The delay grows with each pod of one name, in case the StatefulSet
// makes the same one again.
func (s *statefulSets) check(p *pod) {
	if _, outdated := s.outdating(p); outdated {
		s.outdated.AddRateLimited(p.object.ID)
	}
}

// deleteOutdated makes one attempt to delete a pod, if it is still outdated and still waits.
func (g *Gate) deleteOutdated(ctx context.Context, id ledger.ID) {
	var (
		set      statefulSet
		outdated bool
		version  ledger.Version
	)
	g.Read(func(State) {
		set, outdated = g.statefulSets.outdating(g.pod(id))
		version = g.ledger.Observed(id)
	})
	if !outdated {
		g.statefulSets.outdated.Forget(id)
		return
	}
	// The pod may be newer than what the watch has shown of its StatefulSet.
	stored, err := g.store.version(ctx, replica.StatefulSets, id.Namespace, set.name)
	if err == nil && stored == set.Version {
		klog.InfoS("Deleting a waiting pod, since its StatefulSet has changed", "pod", klog.KRef(id.Namespace, id.Name))
		err = g.store.deletePod(ctx, id, version)
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot delete an outdated pod of a StatefulSet, and will try again", "pod", klog.KRef(id.Namespace, id.Name))
	}
	g.statefulSets.outdated.AddRateLimited(id) // the next look ends the backoff if the pod has been replaced
}
