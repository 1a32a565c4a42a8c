package gang

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang/suspension"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/preemptible/rule"
	"github.com/berth-dev/berth/internal/quota/price"
)

// replacementTime is how long after an eviction a new pod of the same owner keeps the age of the evicted ones. A Job may
// wait with the replacement until the grace period is over.
const replacementTime = ledger.LongestGrace*time.Second + 5*time.Minute

// ownersOf returns the known objects that make a pod or describe its gang, from the nearest to the top.
func (t *Tracker) ownersOf(r *price.Record, member *pod) []*Object {
	object := t.Objects.get(keyOf(r.Namespace, r.Controller()), r.Controller().UID)
	if object == nil && member != nil && member.member != nil {
		object = t.Objects.get(member.object, member.member.Object.UID) // Spark's executors are owned by their driver
	}
	return t.Objects.owners(object)
}

// queuedSince returns the time from which a pod counts as having waited, in seconds since 1970.
func (t *Tracker) queuedSince(p *price.Pod) int64 {
	since := p.Object.Created
	for _, owner := range t.ownersOf(p.Record, t.pods[p]) {
		if r := owner.requeued; !r.Evicted.IsZero() && p.Object.Created <= r.Evicted.Add(replacementTime).Unix() {
			since = min(since, r.Queued.Unix())
		}
	}
	return since
}

// ageInQueue is queuedSince for a waiting pod's place in the queue. Creation times have only whole seconds, and arrival
// breaks a tie, which a replacement would always lose. So it goes ahead of all that has waited since the same second.
func (t *Tracker) ageInQueue(p *price.Pod) int64 {
	if since := t.queuedSince(p); since < p.Object.Created {
		return since - 1
	}
	return p.Object.Created
}

// AwaitJob reports whether a pod's Job may yet be shown by the watch. The pod is priced again once that is settled.
func (t *Tracker) AwaitJob(_ *engine.Tx, p *price.Pod) bool {
	key, uid := jobOf(p.Record), p.Controller().UID
	if key.kind == nil || t.Objects.job(p.Record) != nil || t.Objects.isMissing(key, uid) {
		return false
	}
	t.Objects.await(key, uid)
	return true
}

// OwnersObstacle says why the owners of a Job's pod keep it from being preemptible, or nothing if they do not.
func (t *Tracker) OwnersObstacle(_ *engine.Tx, r *price.Record) string {
	job := t.Objects.job(r)
	switch {
	case job == nil:
		return "its Job does not exist or has not been seen yet"
	case job.job.failsOnEviction:
		return rule.JobWouldFail
	}
	for _, owner := range t.Objects.owners(job) {
		if owner.optedOut {
			return rule.OwnerOptedOut(owner.key.kind.Name)
		}
		if kind := owner.controller.kind; kind != nil && !kind.Preemptible {
			return fmt.Sprintf("a %s is not known to make evicted pods again", kind.Name)
		}
	}
	return ""
}

// IsLastOfJob reports whether a pod's Job would not replace it, but would count as complete without its work.
func (t *Tracker) IsLastOfJob(_ *engine.Tx, p *price.Pod) bool {
	job := t.Objects.job(p.Record)
	return job != nil && job.job.draining
}

// Parallelism returns how many pods a pod's Job runs at once, or zero if it has no known Job.
func (t *Tracker) Parallelism(_ *engine.Tx, r *price.Record) int {
	if job := t.Objects.job(r); job != nil {
		return job.job.parallelism
	}
	return 0
}

// GangOf returns the gang of a stored pod, or nil.
func (t *Tracker) GangOf(_ *engine.Tx, p *price.Pod) *Gang {
	if m := t.pods[p]; m != nil && m.state != succeeded {
		return m.gang
	}
	return nil
}

// IsSweep reports whether a gang's pods may be independent tasks.
func (g *Gang) IsSweep() bool { return g.described.MaySplit }

// LaterMembers returns a pod like each of those that are made only once a pod's gang is released.
func (t *Tracker) LaterMembers(_ *engine.Tx, p *price.Pod) (later []*price.Record) {
	if m := t.pods[p]; m != nil && m.gang != nil {
		for _, owner := range t.Objects.owners(t.Objects.get(m.object, m.member.Object.UID)) {
			for _, role := range slices.Sorted(maps.Keys(owner.later)) {
				later = append(later, owner.later[role])
			}
		}
	}
	return later
}

// An OwnerWrite is one patch to the owner of pods that are being evicted.
type OwnerWrite func(context.Context) error

// PlanEviction returns the patches that the owners of some running pods still need for an eviction that began at some time.
//
// If the pods are all that runs of owners which can be suspended, and maySuspend is set, the patches do that. Nothing else need
// then be done, since the Requeuer resumes the owners once the pods have gone. Otherwise the patches only record the pods' age
// on their Jobs, and the caller must evict the pods.
func (r *Requeuer) PlanEviction(tx *engine.Tx, pods []*price.Pod, maySuspend bool, began time.Time) (writes []OwnerWrite, suspends bool) {
	t := r.tracker
	isAnnotated := func(o Object) bool { return o.requeued.Evicted.Unix() >= began.Unix() }
	var owners []Object
	if maySuspend {
		owners = r.ownersToSuspend(tx, pods)
		// An owner that has the annotation and is not suspended has been resumed by someone, or is giving up other pods.
		suspends = len(owners) > 0 && !slices.ContainsFunc(owners, func(o Object) bool { return isAnnotated(o) && !o.spec.Suspended })
	}
	if !suspends {
		owners = t.jobsOf(pods)
	}
	queued := t.queuedSince(pods[0])
	for _, p := range pods[1:] {
		queued = min(queued, t.queuedSince(p))
	}
	for _, owner := range owners {
		requeued := owner.requeued
		if owner.spec.Suspended || isAnnotated(owner) {
			continue
		}
		if requeued.Evicted.IsZero() || queued < requeued.Queued.Unix() {
			requeued.Queued = metav1.Unix(queued, 0)
		}
		requeued.Evicted = metav1.Unix(began.Unix(), 0)
		change := suspension.Change{Requeued: &requeued}
		if suspends {
			change.Suspend = new(true)
		}
		writes = append(writes, func(ctx context.Context) error { return r.patch(ctx, owner, change) })
	}
	return writes, suspends
}

// ownersToSuspend returns those whose suspension ends some pods and no other work, if there are any.
func (r *Requeuer) ownersToSuspend(tx *engine.Tx, pods []*price.Pod) []Object {
	t := r.tracker
	if g := t.GangOf(tx, pods[0]); g != nil && g.count(released, bound) == len(pods) {
		if todo := r.plan(tx, g); todo.possible && len(todo.delete) == 0 {
			return todo.suspend
		}
		return nil
	}
	jobs := t.jobsOf(pods)
	if len(jobs) != 1 || jobs[0].controller.kind != nil || slices.ContainsFunc(pods, func(p *price.Pod) bool { return !p.IsOfJob() }) {
		return nil
	}
	victims := sets.New(pods...)
	if t.Objects.hasPod(jobs[0].key, maxOwners, func(p *price.Pod) bool { return !p.Object.Waiting && !victims.Has(p) }) {
		return nil
	}
	return jobs
}

// jobsOf returns the known Jobs that have made some pods, each once.
func (t *Tracker) jobsOf(pods []*price.Pod) (jobs []Object) {
	seen := map[*Object]bool{nil: true}
	for _, p := range pods {
		if job := t.Objects.job(p.Record); !seen[job] {
			jobs, seen[job] = append(jobs, *job), true
		}
	}
	return jobs
}
