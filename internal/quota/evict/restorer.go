package evict

import (
	"context"
	"strconv"

	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

func patchesFor(r *price.Record) contract.EvictingPod {
	version := r.Object.Version
	return contract.EvictingPod{UID: version.UID, ResourceVersion: strconv.FormatUint(version.Revision, 10), OfJob: r.IsOfJob()}
}

// A Restorer undoes what was done to a pod for an eviction that has been given up, by this leader or by an earlier one.
type Restorer struct {
	// Queue has the pods that may need that.
	Queue *worker.Queue[*price.Pod]

	engine     *engine.Engine
	inEviction func(*price.Pod) bool
}

func newRestorer(m *manager.Manager, inEviction func(*price.Pod) bool) *Restorer {
	r := &Restorer{engine: m.Engine, inEviction: inEviction}
	r.Queue = manager.NewQueue(m, manager.Ready, worker.Options[*price.Pod]{Name: "eviction_undo", Workers: 2, Process: r.restore})
	m.Engine.AddHandlers(engine.Handlers{PodChanged: func(_ *engine.Tx, p *price.Pod, _ *price.Record) { r.check(p) }})
	return r
}

// isLeftOver includes a pod that has finished meanwhile, which its Job counts only once it has the finalizer back.
func (r *Restorer) isLeftOver(p *price.Pod) bool {
	return p.Evicting && p.Deadline.IsZero() && !r.inEviction(p)
}

func (r *Restorer) check(p *price.Pod) {
	if r.isLeftOver(p) {
		r.Queue.Add(p)
	}
}

// restore makes one attempt, and queues another for as long as the watch shows the pod with the annotation.
func (r *Restorer) restore(ctx context.Context, p *price.Pod) {
	var seen *price.Record
	r.engine.View(func(tx *engine.Tx) {
		if tx.Phase() == engine.Running && tx.Pods.Exists(p) && r.isLeftOver(p) {
			seen = p.Record
		}
	})
	if seen == nil {
		r.Queue.Forget(p)
		return
	}
	if err := r.engine.API.PatchPodMetadata(ctx, seen.Object.ID, patchesFor(seen).Restore()); err != nil && !engine.HasChanged(err) && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot restore a pod that was not evicted after all, and will try again", "pod", seen.NamespacedName)
	}
	r.Queue.AddRateLimited(p)
}
