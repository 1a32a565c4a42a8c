package gate

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/replica"
)

const deletionWorkers = 2

// statefulSets finds the waiting pods whose StatefulSet has changed since it made them.
//
// A StatefulSet updates no pod while one is not ready. So if it has asked for too much, undoing that would
// leave the oversized pod waiting for ever. The gate deletes such a pod, which has never run, and the
// StatefulSet makes it again from its present template.
type statefulSets struct {
	sets map[types.NamespacedName]replica.Set
	// waiting has the waiting pods of each.
	waiting  podIndex[types.NamespacedName]
	outdated workqueue.TypedRateLimitingInterface[ledger.ID]
}

func newStatefulSets() statefulSets {
	return statefulSets{
		sets: map[types.NamespacedName]replica.Set{}, waiting: podIndex[types.NamespacedName]{},
		outdated: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[ledger.ID](firstRetry, longestRetry)),
	}
}

func (g *Gate) setStatefulSet(name types.NamespacedName, set replica.Set) {
	s := &g.statefulSets
	old := s.sets[name]
	s.sets[name] = set
	g.services.keeper.SetDesired(name.Namespace, replica.StatefulSet.Owner(name.Name), set.Desired)
	old.Version = set.Version
	if old != set {
		for _, p := range s.waiting[name] {
			s.check(p)
		}
	}
}

func (g *Gate) removeStatefulSet(name types.NamespacedName, _ replica.Set) {
	delete(g.statefulSets.sets, name)
	g.services.keeper.SetDesired(name.Namespace, replica.StatefulSet.Owner(name.Name), replica.Desired{})
}

// statefulSet names the set and the ordinal of a pod that has a revision.
func (r *record) statefulSet() (set types.NamespacedName, ordinal string) {
	service, ordinal := replica.ServiceOf(r.object.Cost.Owner)
	return types.NamespacedName{Namespace: r.Namespace, Name: strings.TrimPrefix(service, replica.StatefulSet.Owner(""))}, ordinal
}

// follow takes note of a pod's new version, and forget undoes that.
func (s *statefulSets) follow(p *pod) {
	if p.revision != "" {
		set, _ := p.statefulSet()
		s.waiting.put(set, p.Name, p)
		s.check(p)
	}
}

func (s *statefulSets) forget(r *record) {
	if r != nil && r.revision != "" {
		set, _ := r.statefulSet()
		s.waiting.remove(set, r.Name)
	}
}

// isOutdated reports whether a pod waits, and its StatefulSet would now make another in its place.
func (s *statefulSets) isOutdated(p *pod) bool {
	if p == nil || p.revision == "" {
		return false
	}
	set, ordinal := p.statefulSet()
	return s.sets[set].Outdates(ordinal, p.revision)
}

// check queues a pod if it is outdated. The delay grows with each pod of one name, in case the StatefulSet
// makes the same one again.
func (s *statefulSets) check(p *pod) {
	if s.isOutdated(p) {
		s.outdated.AddRateLimited(p.object.ID)
	}
}

// deleteOutdated makes one attempt to delete a pod, if it is still outdated and still waits.
func (g *Gate) deleteOutdated(ctx context.Context, id ledger.ID) {
	var (
		set                 types.NamespacedName
		outdated            bool
		version, setVersion ledger.Version
	)
	g.Read(func(State) {
		p := g.pod(id)
		outdated = g.statefulSets.isOutdated(p)
		if outdated {
			set, _ = p.statefulSet()
			version, setVersion = p.object.Version, g.statefulSets.sets[set].Version
		}
	})
	if !outdated {
		g.statefulSets.outdated.Forget(id)
		return
	}
	// The pod may be newer than what the watch has shown of its StatefulSet.
	stored, err := g.store.version(ctx, replica.StatefulSets, id.Namespace, set.Name)
	if err == nil && stored == setVersion {
		klog.InfoS("Deleting a waiting pod, since its StatefulSet has changed", "pod", klog.KRef(id.Namespace, id.Name))
		err = g.store.deletePod(ctx, id, version)
	}
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot delete an outdated pod of a StatefulSet, and will try again", "pod", klog.KRef(id.Namespace, id.Name))
	}
	g.statefulSets.outdated.AddRateLimited(id) // the next look ends the backoff if the pod has been replaced
}
