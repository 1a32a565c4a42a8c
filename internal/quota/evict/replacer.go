package evict

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/gang"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// A Replacer deletes a released pod that has no node, and whose devices a quota has refused. The scheduler would choose the
// same devices for ever, while the pod held its room. Its owner makes another pod, which waits in the queue at the price of
// the devices that there are now. A pod that nothing would make again stays, and a gang that has not started goes back whole.
type Replacer struct {
	engine   *engine.Engine
	tracker  *gang.Tracker
	restorer *Restorer
	queue    *worker.Queue[*price.Pod]
	refused  map[*price.Pod]*refusal
}

type refusal struct {
	reason *ledger.Reason
	at     time.Time
	// annotating is set once the pod may have been given the annotation of an eviction.
	annotating bool
}

func newReplacer(m *manager.Manager, tracker *gang.Tracker, restorer *Restorer) *Replacer {
	r := &Replacer{engine: m.Engine, tracker: tracker, restorer: restorer, refused: map[*price.Pod]*refusal{}}
	r.queue = manager.NewQueue(m, manager.Ready, worker.Options[*price.Pod]{Name: "refused_pod", Workers: 2, Process: r.attempt})
	return r
}

// Refused is told of a pod for which the scheduler has chosen devices that a quota refuses.
func (r *Replacer) Refused(tx *engine.Tx, p *price.Pod, reason *ledger.Reason) {
	if r.refused[p] != nil || !awaitsNode(tx, p) || r.tracker.Requeuer.SendBackRefused(tx, p) {
		return
	}
	if r.isMadeAgain(tx, p) {
		r.refused[p] = &refusal{reason: reason, at: time.Now()}
		r.queue.Add(p)
	}
}

func (r *Replacer) isAnnotating(p *price.Pod) bool {
	return r.refused[p] != nil && r.refused[p].annotating
}

// awaitsNode reports whether a pod is with the scheduler, as far as this leader may act on it.
func awaitsNode(tx *engine.Tx, p *price.Pod) bool {
	return tx.Phase() == engine.Running && tx.Pods.Exists(p) && !p.Ended() && !p.Bound && !p.Object.Waiting
}

func (r *Replacer) isMadeAgain(tx *engine.Tx, p *price.Pod) bool {
	if p.IsOfJob() {
		return r.tracker.Parallelism(tx, p.Record) > 0 && !r.tracker.IsLastOfJob(tx, p)
	}
	owner := p.Controller()
	return owner.APIVersion == "apps/v1" && slices.Contains([]string{"ReplicaSet", "StatefulSet", "DaemonSet"}, owner.Kind)
}

// attempt makes the next write for a pod, and queues another until the pod has gone or patience has run out. Each write is stored
// only on the version that was seen, so a pod that has got a node meanwhile is left alone.
func (r *Replacer) attempt(ctx context.Context, p *price.Pod) {
	var (
		seen   *price.Record
		reason *ledger.Reason
	)
	r.engine.View(func(tx *engine.Tx) {
		if known := r.refused[p]; known != nil && time.Since(known.at) < patience && awaitsNode(tx, p) && r.isMadeAgain(tx, p) {
			seen, reason, known.annotating = p.Record, known.reason, true
		} else {
			delete(r.refused, p)
			r.restorer.check(p)
		}
	})
	if seen == nil {
		r.queue.Forget(p)
		return
	}
	err := within(ctx, func(ctx context.Context) error {
		if !seen.Evicting {
			// With this, no room is kept for the replacement, and a Job does not count the pod as failed.
			return r.engine.API.PatchPodMetadata(ctx, seen.Object.ID, patchesFor(seen).Annotate())
		}
		err := r.engine.API.DeletePod(ctx, seen.Object.ID, seen.Object.Version)
		if err == nil {
			writeEvents(ctx, r.engine.API, replacedEvent(seen, reason))
		}
		return err
	})
	if err != nil && !engine.HasChanged(err) && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot replace a pod whose devices are over quota, and will try again", "pod", seen.NamespacedName)
	}
	r.queue.AddRateLimited(p)
}

// replacedEvent is about the owner, since the pod has gone.
func replacedEvent(pod *price.Record, reason *ledger.Reason) event {
	owner := pod.Controller()
	return event{
		corev1.ObjectReference{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name, UID: owner.UID},
		corev1.EventTypeWarning, EventClaimOverQuota,
		fmt.Sprintf("Deleted pod %s, so that its replacement waits in the queue. The devices that the scheduler chose for it cannot be allocated: %s",
			pod.Name, explain.Message(reason)),
	}
}
