package evict

import (
	"context"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// evictingPatch returns the strategic merge patch that readies one version of a pod for its eviction, or undoes that.
//
// The Job controller counts a pod that fails or is deleted only if that has its finalizer. It takes the finalizer off itself
// before it deletes a pod, as when parallelism is lowered.
func evictingPatch(r *price.Record, evicting bool) []byte {
	var patch struct {
		Metadata struct {
			ResourceVersion  string             `json:"resourceVersion"`
			Annotations      map[string]*string `json:"annotations"`
			AddFinalizers    []string           `json:"finalizers,omitempty"`
			RemoveFinalizers []string           `json:"$deleteFromPrimitiveList/finalizers,omitempty"`
		} `json:"metadata"`
	}
	var finalizers []string
	if r.IsOfJob() {
		finalizers = []string{batchv1.JobTrackingFinalizer}
	}
	meta := &patch.Metadata
	meta.ResourceVersion, meta.Annotations = strconv.FormatUint(r.Object.Version.Revision, 10), map[string]*string{aaq.EvictingAnnotation: nil}
	if evicting {
		meta.Annotations[aaq.EvictingAnnotation], meta.RemoveFinalizers = new(r.Object.Version.UID), finalizers
	} else {
		meta.AddFinalizers = finalizers
	}
	data, _ := json.Marshal(patch) // every such patch has a JSON form
	return data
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
	if err := r.engine.API.PatchPodMetadata(ctx, seen.Object.ID, evictingPatch(seen, false)); err != nil && !hasChanged(err) && ctx.Err() == nil {
		klog.ErrorS(err, "Cannot restore a pod that was not evicted after all, and will try again", "pod", seen.NamespacedName)
	}
	r.Queue.AddRateLimited(p)
}
