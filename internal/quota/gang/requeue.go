package gang

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/gang/suspension"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	// firstBackoff is the pause of a gang that has been sent back, unless its timeout is shorter. It doubles each time.
	firstBackoff = time.Minute
	// recheckTime is how often to look whether anything has come to wait for the room of a gang that is past its timeout.
	recheckTime = 10 * time.Second
)

// placement follows a gang from its release until all the pods that it needs have a node.
type placement struct {
	// released is when its first member was seen without the gate. It is zero while no member is released.
	released time.Time
	// whole is set once it has been scheduled whole. It is never sent back after that, since it may have done work.
	whole bool
	// evicted is set from when an eviction begins until the gang is whole again. An eviction can stop halfway, and what is left
	// of the gang must not then hold its room for ever.
	evicted bool
	// requeued is the latest of what its owners say and what this leader has decided, and leaving is set while the members
	// that are to go have not all gone.
	requeued suspension.Requeued
	leaving  bool
	// refused is set if this leader has last sent it back because a quota refused the devices of a member.
	refused bool
}

// remember returns the time until which a gang without members must not be forgotten, or its backoff would be.
func (p placement) remember(timeout time.Duration) time.Time {
	if p.requeued.Count == 0 {
		return time.Time{}
	}
	return p.requeued.NotBefore.Add(timeout)
}

// A Requeuer sends a gang back to the queue that holds quota, is not scheduled whole in time, and keeps others waiting.
//
// An eviction would count against a Job's backoffLimit, so it suspends the gang's top owner instead, and resumes it as soon
// as the pods have gone. The new pods then wait out the backoff in the queue. Both steps are one patch each, and the object
// shows which comes next, so a new leader can go on from any point. The pods of a StatefulSet or a ReplicaSet are deleted.
// A gang with any other member stays where it is.
type Requeuer struct {
	// Leaving has the gangs whose members are to go, and Suspended the objects that Berth has suspended.
	Leaving   *worker.Queue[*Gang]
	Suspended *worker.Queue[Lookup]
	// Protected reports whether a disruption budget forbids that some pods go.
	Protected func(*engine.Tx, []*price.Pod) bool

	tracker *Tracker
}

func newRequeuer(m *manager.Manager, t *Tracker) *Requeuer {
	r := &Requeuer{tracker: t, Protected: func(*engine.Tx, []*price.Pod) bool { return false }}
	r.Leaving = manager.NewQueue(m, manager.Ready, worker.Options[*Gang]{Name: "gang_requeue", Workers: 2, Process: r.sendBack})
	r.Suspended = manager.NewQueue(m, manager.Ready, worker.Options[Lookup]{Name: "gang_resume", Workers: 2, Process: r.resume})
	return r
}

// adopt guesses whether a gang that an earlier leader has released was scheduled whole. It was if each member without a node
// is much younger than the oldest with one, and so replaces another.
func (r *Requeuer) adopt(tx *engine.Tx, g *Gang) {
	var oldest [states]int64
	for p, m := range g.members {
		oldest[m.state] = min(cmp.Or(oldest[m.state], p.Object.Created), p.Object.Created)
	}
	young := func(s state) bool {
		return oldest[s] == 0 || time.Duration(oldest[s]-oldest[bound])*time.Second > g.timeout
	}
	// The pods were listed in no order, so the gang may have looked whole for a moment.
	g.placement.whole = oldest[bound] != 0 && young(waiting) && young(released) && !time.Now().Before(g.placement.requeued.NotBefore.Time)
	r.tracker.describe(tx, g)
}

// review decides whether a gang goes back to the queue. It returns why the gang may not be released now, if it may not, and
// when to review it again, which may be zero.
func (r *Requeuer) review(tx *engine.Tx, g *Gang, d *description) (paused string, next time.Time) {
	p, now, timeout := &g.placement, time.Now(), g.timeout
	for _, owner := range d.owners {
		if owner.requeued.NotBefore.After(p.requeued.NotBefore.Time) {
			p.requeued = owner.requeued
		}
	}
	if g.evicting > 0 && (!p.whole || g.losesBoundMember()) {
		p.released, p.whole, p.evicted = time.Time{}, false, true
	}
	if g.count(released, bound) == 0 {
		p.released, p.whole, p.evicted, p.leaving = time.Time{}, false, false, false
	} else if tx.Phase() == engine.Running {
		p.released = cmp.Or(p.released, now)
		unscheduled, absent := g.unscheduled(d.result.Roles)
		timedOut := !now.Before(p.released.Add(timeout))
		p.whole = p.whole || unscheduled == 0 && (absent == 0 || timedOut && !p.leaving)
		p.evicted = p.evicted && !p.whole
		// If its members have not gone by now, as when someone has resumed its owner at once, it is judged afresh.
		p.leaving = p.leaving && now.Before(p.remember(timeout))
		switch {
		case p.whole || d.result.MaySplit:
			p.leaving = false
		case p.leaving:
		case now.Before(p.requeued.NotBefore.Time):
			r.begin(g) // the last leader was halfway
		case !timedOut:
			next = p.released.Add(timeout)
		case tx.Ledger.OthersWaitFor(g.namespace, g.name) && r.plan(tx, g).possible:
			klog.InfoS("Sending a gang back to the queue, since it has not been scheduled whole", "gang", g, "unscheduled", unscheduled)
			r.requeue(g, false)
		default:
			next = now.Add(min(recheckTime, timeout))
		}
	}
	switch until := p.requeued.NotBefore.Time; {
	case now.Before(until):
		next = until
	case p.leaving:
		next = p.remember(timeout)
	default:
		return "", next
	}
	cause := fmt.Sprintf("its gang was not scheduled whole within %s while others waited", timeout)
	if p.refused {
		cause = "a quota refused the devices that the scheduler chose for its gang"
	}
	return cause + ", so it has gone back to the queue, and waits until " + p.requeued.NotBefore.UTC().Format(time.RFC3339), next
}

// SendBackRefused sends back the gang of a pod whose devices a quota has refused, and reports whether it does. The other members
// would hold their devices for a gang that may never fit. A gang that has been scheduled whole stays, as ever.
func (r *Requeuer) SendBackRefused(tx *engine.Tx, p *price.Pod) bool {
	switch g := r.tracker.GangOf(tx, p); {
	case g == nil || g.placement.whole || g.IsSweep():
		return false
	case g.placement.leaving:
	case !r.plan(tx, g).possible:
		return false
	default:
		klog.InfoS("Sending a gang back to the queue, since a quota has refused its devices", "gang", g)
		r.requeue(g, true)
		r.tracker.describe(tx, g)
	}
	return true
}

// requeue has a gang's members go, and their replacements wait for longer than the last time.
func (r *Requeuer) requeue(g *Gang, refused bool) {
	p := &g.placement
	backoff := min(min(firstBackoff, g.timeout)<<min(p.requeued.Count, 16), suspension.LongestBackoff)
	p.requeued = suspension.Requeued{Count: p.requeued.Count + 1, NotBefore: metav1.NewTime(time.Now().Add(backoff).Truncate(time.Second).Add(time.Second))}
	p.refused = refused
	r.begin(g)
}

// losesBoundMember reports whether a member that has a node is being evicted. One without a node may only be a replacement whose
// devices were refused, which is no cause to send back a gang that has done work.
func (g *Gang) losesBoundMember() bool {
	for _, m := range g.members {
		if m.evicting && m.state == bound {
			return true
		}
	}
	return false
}

// unscheduled counts the members that a gang needs and that exist without a node, and those that do not exist.
func (g *Gang) unscheduled(roles []ledger.Role) (unscheduled, absent int) {
	for _, needs := range roles {
		pods := g.role(needs.Name).pods
		missing := max(needs.Min-pods[bound], 0)
		exist := min(missing, pods[waiting]+pods[released])
		unscheduled, absent = unscheduled+exist, absent+missing-exist
	}
	return unscheduled, absent
}

func (r *Requeuer) begin(g *Gang) {
	g.placement.leaving = true
	r.Leaving.Add(g)
}

// A plan has the writes that make the released members of a gang go, so that they are made again.
type plan struct {
	// possible is false if some member would not be made again, or other work would be lost.
	possible bool
	suspend  []Object
	delete   []*price.Pod
}

func (r *Requeuer) plan(tx *engine.Tx, g *Gang) plan {
	objects, result := r.tracker.Objects, plan{possible: true}
	tops := map[objectKey]Object{}
	var running []*price.Pod
	for p, m := range g.members {
		if m.state != released && m.state != bound {
			continue
		}
		running = append(running, p)
		controller := p.Controller()
		owners := slices.DeleteFunc(r.tracker.ownersOf(p.Record, m), func(o *Object) bool { return o.key.kind.SuspendField == nil })
		switch {
		case len(owners) > 0:
			top := owners[len(owners)-1]
			tops[top.key] = *top
		case controller.APIVersion == "apps/v1" && (controller.Kind == "StatefulSet" || controller.Kind == "ReplicaSet"):
			result.delete = append(result.delete, p)
		default:
			return plan{}
		}
	}
	for key := range tops {
		if objects.hasPod(key, maxOwners, func(p *price.Pod) bool { return p.Bound && g.members[p] == nil }) {
			return plan{} // suspending it would also end work that runs outside the gang
		}
	}
	if g.placement.evicted && r.Protected(tx, running) {
		return plan{} // this may be what has stopped the eviction
	}
	result.suspend = slices.SortedFunc(maps.Values(tops), func(a, b Object) int { return cmp.Compare(a.key.name, b.key.name) })
	slices.SortFunc(result.delete, func(a, b *price.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return result
}

// sendBack makes one attempt to have a gang's members go, and queues another for as long as any is left.
func (r *Requeuer) sendBack(ctx context.Context, g *Gang) {
	var (
		e        = r.tracker.engine
		leaving  bool
		todo     plan
		pods     []ledger.Object
		requeued suspension.Requeued
	)
	e.Update(func(tx *engine.Tx) {
		leaving, requeued = g.placement.leaving && tx.Phase() == engine.Running, g.placement.requeued
		if !leaving {
			spareMembers(tx, g)
			return
		}
		todo = r.plan(tx, g)
		// An owner that has this annotation and is not suspended has been resumed, by Berth or by someone else.
		todo.suspend = slices.DeleteFunc(todo.suspend, func(top Object) bool {
			return top.spec.Suspended || !top.requeued.NotBefore.Before(&requeued.NotBefore)
		})
		for _, p := range todo.delete {
			g.members[p].evicted, pods = true, append(pods, p.Object)
			tx.Pods.Reprice(p)
		}
	})
	if !leaving {
		r.Leaving.Forget(g)
		return
	}
	var errs []error
	for _, top := range todo.suspend {
		errs = append(errs, r.patch(ctx, top, suspension.Change{Requeued: &requeued, Suspend: new(true)}))
	}
	for _, pod := range pods {
		errs = append(errs, ignoreChanged(e.API.DeletePod(ctx, pod.ID, pod.Version)))
	}
	if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot send a gang back to the queue, and will try again", "gang", g)
	}
	r.Leaving.AddRateLimited(g)
}

// spareMembers has room kept again for the replacements of the members that were to be deleted and have not been.
func spareMembers(tx *engine.Tx, g *Gang) {
	for _, p := range slices.Collect(maps.Keys(g.members)) {
		if m := g.members[p]; m != nil && m.evicted {
			m.evicted = false
			tx.Pods.Reprice(p)
		}
	}
}

func (r *Requeuer) objectChanged(key objectKey) {
	if object := r.tracker.Objects.stored[key]; object != nil && object.suspendedByBerth {
		r.Suspended.Add(Lookup{key: key})
	}
}

// resume makes one attempt to resume an object once its pods have gone, and queues another for as long as it is suspended.
func (r *Requeuer) resume(ctx context.Context, l Lookup) {
	var (
		objects = r.tracker.Objects
		object  Object
		ready   bool
	)
	r.tracker.engine.View(func(tx *engine.Tx) {
		if stored := objects.stored[l.key]; stored != nil && tx.Phase() == engine.Running {
			object, ready = *stored, !objects.hasPod(l.key, maxOwners, func(*price.Pod) bool { return true })
		}
	})
	if !object.suspendedByBerth {
		r.Suspended.Forget(l)
		return
	}
	if ready {
		if err := r.patch(ctx, object, suspension.Resume); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot resume the owner of a gang, and will try again", "owner", l)
		}
	}
	r.Suspended.AddRateLimited(l)
}

// patch changes only the version of an object that was seen.
func (r *Requeuer) patch(ctx context.Context, object Object, change suspension.Change) error {
	key := object.key
	data, err := change.Patch(key.kind, strconv.FormatUint(object.version.Revision, 10))
	if err != nil {
		return err
	}
	return ignoreChanged(r.tracker.engine.API.Patch(ctx, key.kind.Resource, key.namespace, key.name, data))
}

// ignoreChanged drops an error for which engine.HasChanged holds.
func ignoreChanged(err error) error {
	if engine.HasChanged(err) {
		return nil
	}
	return err
}
