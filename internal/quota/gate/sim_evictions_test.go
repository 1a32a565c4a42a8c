package gate

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// These checks of guarantees work from the stored objects alone, as the recount does.

// patchPodMetadata serves the gate's patch that readies a pod for its eviction, or undoes that.
func (s *simulation) patchPodMetadata(id ledger.ID, patch []byte) error {
	pods := simPodResource.GroupResource()
	old, found := s.pods.named(id.Namespace, id.Name)
	if !found {
		return apierrors.NewNotFound(pods, id.Name)
	}
	data, marshalErr := json.Marshal(old)
	data, patchErr := strategicpatch.StrategicMergePatch(data, patch, old)
	var patched corev1.Pod
	if err := errors.Join(marshalErr, patchErr, json.Unmarshal(data, &patched)); err != nil {
		panic(err)
	}
	if patched.ResourceVersion != old.ResourceVersion {
		return apierrors.NewConflict(pods, id.Name, errors.New("it has changed"))
	}
	if patched.Annotations[aaq.EvictingAnnotation] == "" {
		s.reached[gotRestored]++
	} else {
		s.noteEvictionBegins(s.gangOf(old))
		s.upsetLeader(25)
	}
	s.changePod(old, func(pod *corev1.Pod) { pod.Annotations, pod.Finalizers = patched.Annotations, patched.Finalizers })
	return nil
}

// noteEvictionBegins is for a workload that may be nil. No room is kept for a gang from then on.
func (s *simulation) noteEvictionBegins(g *simGang) {
	if g != nil {
		g.disturbed, g.annotated = true, true
	}
}

// evictPod serves the gate's eviction of a pod.
func (s *simulation) evictPod(id ledger.ID, version ledger.Version, dryRun bool) error {
	pods := simPodResource.GroupResource()
	pod, found := s.pods.named(id.Namespace, id.Name)
	if !found {
		return apierrors.NewNotFound(pods, id.Name)
	}
	stored, g := charge.Version(pod), s.gangOf(pod)
	switch {
	case stored.UID != version.UID || version.Revision != 0 && stored != version:
		return apierrors.NewConflict(pods, id.Name, errors.New("it has changed"))
	case s.unlucky(10):
		s.note("the eviction of %s is refused", simLabel{pod})
		s.reached[gotRefusal]++
		return apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	case dryRun || !isLive(pod):
		return nil
	case slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer):
		s.fail("Berth has evicted %s, which counts against the backoffLimit of its Job", simLabel{pod})
	case g != nil && g.isJob():
		s.reached[gotEvictedTask]++
	default:
		s.reached[gotEvictedReplica]++
	}
	s.noteEviction(g, []*corev1.Pod{pod})
	s.removePod(pod)
	return nil
}

// noteEviction checks the eviction of some pods, whose workload may be nil.
func (s *simulation) noteEviction(g *simGang, pods []*corev1.Pod) {
	if s.sharing == nil || !g.isPreemptible() {
		s.fail("Berth evicts %d pods of %s, which is not preemptible", len(pods), g)
		return
	}
	s.note("Berth evicts %d pods of %s", len(pods), g)
	if g.devices != simNoDevices {
		s.reached[gotEvictedDevices]++
	}
	if g.namespace == simModestTeam {
		s.fail("Berth evicts %s, whose team has never asked for more than its guarantee", g)
	}
	if s.calm && time.Since(s.lastTrouble) > simRecovery {
		s.checkVictim(g, pods)
	} else {
		s.reached[gotEvictedInFault]++
	}
	g.sentBackBy, g.disturbed, s.lastDeletion = s.leader, true, time.Now()
	s.upsetLeader(30)
}

// checkVictim is for an eviction by a leader whose watches are up to date.
func (s *simulation) checkVictim(g *simGang, pods []*corev1.Pod) {
	if !s.sharing.above[g.namespace] && time.Since(s.sharing.lastAbove[g.namespace]) > simSlack {
		s.checkTeamWasGettingMore(g)
	}
	if g.kind == simParallelSet {
		pods = slices.DeleteFunc(slices.Clone(s.pods.rows), func(pod *corev1.Pod) bool { return !g.has(pod) || isGated(pod) })
	}
	hasRun := func(pod *corev1.Pod) bool { return time.Since(s.sharing.released[pod.UID]) >= simMinimumRun-simSlack }
	if len(pods) > 0 && !slices.ContainsFunc(pods, hasRun) {
		s.fail("Berth evicts %s before its minimum run", g)
	}
}

// checkTeamWasGettingMore is for a victim whose team looks within its guarantee. A release that is in flight may take it above.
func (s *simulation) checkTeamWasGettingMore(g *simGang) {
	held, before := s.heldBy(g.namespace, isLive), maps.Clone(s.sharing.released)
	s.after(time.Second, func() {
		more := s.heldBy(g.namespace, func(pod *corev1.Pod) bool { return before[pod.UID].IsZero() })
		if !held.plus(more).exceeds(s.sharing.guaranteed[g.namespace]) {
			s.fail("Berth evicts %s, whose team is within its guarantee", g)
		}
	})
}

// followWatchOfServices follows each event of the leader's watches. Only events that come out of order, as a real watch's do
// not, can show a replica for the first time when its room has gone to another. Room is then kept for its replacement too.
func (s *simulation) followWatchOfServices() {
	for _, pod := range s.pods.seen() {
		if !s.sharing.shown[pod.UID] && !isGated(pod) && len(pod.OwnerReferences) > 0 && s.pods.now(pod) == nil && s.gangOf(pod) == nil {
			s.sharing.shownTooLate[0] += cpusOf(pod)
		}
		s.sharing.shown[pod.UID] = true
	}
}

// heldBy sums the CPUs and the devices of a team's released pods that pass a test.
func (s *simulation) heldBy(namespace string, test func(*corev1.Pod) bool) (use simUse) {
	for _, pod := range s.pods.rows {
		if pod.Namespace == namespace && holds(pod) && test(pod) {
			use = use.plus(simUse{cpusOf(pod), 0, int64(len(pod.Spec.ResourceClaims)) * simDevices[namespace]})
		}
	}
	return use
}

// isFixed leaves out a pod that is being deleted, since its replacement may run beside it.
func (s *simulation) isFixed(pod *corev1.Pod) bool {
	return isActive(pod) && !s.gangOf(pod).isPreemptible()
}

func (u simUse) exceeds(limit simUse) bool { return u[0] > limit[0] || u[2] > limit[2] }

// unlentWith returns the room that cannot be lent: for each team, its guarantee or what its pods that are not preemptible hold,
// whichever is more. Some teams are taken to have more such pods.
func (s *simulation) unlentWith(more map[string]simUse) (sum simUse) {
	for _, namespace := range s.teams() {
		fixed := s.heldBy(namespace, s.isFixed).plus(more[namespace])
		for i, guaranteed := range s.sharing.guaranteed[namespace] {
			sum[i] += max(fixed[i], guaranteed)
		}
	}
	return sum
}

// releaseTime returns when a release that is being stored counts as decided. If a timer of the gate's has led to it, the model
// has learnt of it only at the end of a pause.
func (s *simulation) releaseTime() time.Time {
	if time.Since(s.lastIdle.to) < time.Second {
		return s.lastIdle.from
	}
	return time.Now()
}

// followGuarantees follows each write.
func (s *simulation) followGuarantees() {
	sharing := s.sharing
	for _, pod := range s.pods.rows {
		if !isGated(pod) {
			sharing.released[pod.UID] = cmp.Or(sharing.released[pod.UID], s.releaseTime())
		}
	}
	for _, namespace := range s.teams() {
		if sharing.above[namespace] {
			sharing.lastAbove[namespace] = time.Now()
		}
		sharing.above[namespace] = s.heldBy(namespace, isLive).exceeds(sharing.guaranteed[namespace])
	}
	if unlent := s.unlentWith(nil); unlent.exceeds(sharing.hard.plus(sharing.shownTooLate)) {
		s.fail("pods that are not preemptible have borrowed guaranteed room: %v of %v", unlent, sharing.hard)
	}
}

// lacksUnlentRoom reports whether a workload cannot be evicted, and would need guaranteed room, if only beside another such
// workload for which room may be reserved.
func (s *simulation) lacksUnlentRoom(w simWorkload, workloads []simWorkload) bool {
	return s.isFixed(w.pod) && slices.ContainsFunc(workloads, func(other simWorkload) bool {
		more := map[string]simUse{w.pod.Namespace: w.ask}
		if other.pod != w.pod && s.isFixed(other.pod) {
			more[other.pod.Namespace] = more[other.pod.Namespace].plus(other.ask)
		}
		return s.unlentWith(more).exceeds(s.sharing.hard)
	})
}

// checkGuaranteesAtRest checks that no work waits that is within its guarantee, and that no eviction is left halfway.
func (s *simulation) checkGuaranteesAtRest() {
	workloads := s.waitingWorkloads()
	for _, w := range workloads {
		namespace := w.pod.Namespace
		used, guaranteed := s.heldBy(namespace, isLive), s.sharing.guaranteed[namespace]
		within := used[0]+w.ask[0] <= guaranteed[0] && (w.ask[2] == 0 || used[2]+w.ask[2] <= guaranteed[2])
		// A larger workload of the team may have a reservation in the team's own quota.
		reserved := slices.ContainsFunc(workloads, func(other simWorkload) bool {
			return other.pod != w.pod && other.pod.Namespace == namespace && used.plus(other.ask).exceeds(s.sharing.hard)
		})
		if within && !reserved {
			s.fail("%s is within its guarantee with all that it needs, %v, and still waits", simLabel{w.pod}, w.ask)
		}
	}
	mayBorrow := slices.DeleteFunc(slices.Clone(workloads), func(w simWorkload) bool { return s.isFixed(w.pod) })
	for _, g := range s.gangs {
		n := s.countMembers(g)
		if g.annotated && g.kind != simSweep && n.released > 0 && n.released < g.needs() && s.isWaitedFor(g, mayBorrow) {
			s.fail("%s is left partly evicted, and keeps others waiting: %+v", g, n)
		}
	}
	for _, pod := range s.pods.rows {
		g := s.gangOf(pod)
		if isLive(pod) && (pod.Annotations[aaq.EvictingAnnotation] != "" || g != nil && g.isJob() && len(pod.Finalizers) == 0) {
			s.fail("%s is left halfway to its eviction", simLabel{pod})
		}
	}
}
