// Package release removes the scheduling gate from the pods that the ledger lets go, and keeps their receipts up to date.
//
// A release is one patch, which is stored only on the very version of the pod that was priced, so it is safe to repeat.
// The pod's room stays taken until the watch shows a later version, unless no attempt can be stored any more.
package release

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/nodes"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/worker"
)

const (
	workers = 32
	// workersPerNamespace is how many of the workers one namespace may keep busy.
	workersPerNamespace = 8
)

// An Observer hears how attempts to release a pod end. It is called from many goroutines, and must be quick.
type Observer interface {
	// Released has the time since the pod's creation, which the API rounds down to a second.
	Released(waited time.Duration)
	// ReleaseRefused is for an attempt that was turned down, as by another policy.
	ReleaseRefused()
	// ReleaseUnanswered is for one that the API server neither stored nor turned down, as far as is known.
	ReleaseUnanswered()
}

// state says what is known of a release's attempts.
type state int

const (
	// deferred was decided during a hand-over, and will be decided again instead of being sent.
	deferred state = iota
	// notStored has had no attempt that could be stored, so its room can still be given back at once.
	notStored
	// uncertain has had an attempt with no answer, which may be stored until it expires.
	uncertain
)

// A Release is the ledger's decision to let a pod go.
type Release struct {
	ledger.Hold
	receipt *contract.Receipt
	// affinity is nil unless the pod is narrowed.
	affinity *corev1.Affinity
	created  time.Time

	state state
	// uncertainSince is the time of the first attempt with no answer.
	uncertainSince time.Time
	// write is the release's row in the table of writes in flight, from its first attempt on.
	write *inflight.Write
	// lastError, if set, is shown as the reason why the pod waits, should the write expire.
	lastError error
}

// A Releaser carries out releases. Make one with New.
type Releaser struct {
	// Queue has the releases. Namespaces take turns in it.
	Queue *worker.Queue[*Release]

	engine   *engine.Engine
	observer Observer
	// backoff has the pause of each pod whose release was turned down.
	backoff workqueue.TypedRateLimiter[ledger.ID]
}

// New adds a Releaser to a manager.
func New(m *manager.Manager, observer Observer) *Releaser {
	r := &Releaser{engine: m.Engine, observer: observer, backoff: worker.NewBackoff[ledger.ID]()}
	r.Queue = manager.NewQueue(m, manager.Ready, worker.Options[*Release]{
		Name: "release", Workers: workers, Process: r.attempt,
		Namespace: func(release *Release) string { return release.ID.Namespace }, PerNamespace: workersPerNamespace,
	})
	m.Engine.AddHandlers(engine.Handlers{
		Decided:    r.enqueue,
		PodDeleted: func(_ *engine.Tx, p *price.Pod) { r.backoff.Forget(p.Object.ID) },
	})
	return r
}

func (r *Releaser) enqueue(tx *engine.Tx, room ledger.Hold) {
	p := tx.Pods.Get(room.ID)
	if room.ID.Resource != charge.Pods || p == nil {
		return // it is a pod that is being created, which needs no release
	}
	release := &Release{Hold: room, receipt: tx.Pods.Receipt(p), created: time.Unix(p.Object.Created, 0), state: notStored}
	narrowing, _ := room.Narrowing()
	release.affinity = nodes.NarrowedAffinity(p.Record, narrowing)
	if tx.HandOver.Defer(room) {
		release.state = deferred
	}
	r.Queue.Add(release)
}

// attempt makes one attempt to remove a pod's gate.
func (r *Releaser) attempt(ctx context.Context, release *Release) {
	if release.state == deferred {
		r.engine.Update(func(tx *engine.Tx) {
			if !tx.HandOver.Resume(release.ID.Namespace) {
				r.Queue.AddAfter(release, worker.FirstRetry)
			}
		})
		return
	}
	if err := r.engine.CatchUp(ctx, release.ID.Namespace); err != nil {
		r.repeat(ctx, release, err)
		return
	}
	var wanted bool
	r.engine.Update(func(tx *engine.Tx) { wanted = r.prepare(tx, release) })
	if !wanted {
		return
	}
	err := r.engine.API.PatchPod(ctx, release.ID, release.patch(), false)
	result := outcomeOf(err, release.ID.Name)
	if result == serverError {
		result = r.classifyServerError(ctx, release, err)
	}
	r.report(ctx, release, result)
	r.settle(ctx, release, result, err)
}

// prepare reports whether a release should still be sent, and enters it as in flight if so.
func (r *Releaser) prepare(tx *engine.Tx, release *Release) bool {
	if release.state == notStored && tx.Ledger.Outdated(release.Hold) {
		r.cancel(tx, release)
	}
	if !tx.Ledger.Holds(release.Hold) || tx.Phase() != engine.Running {
		return false
	}
	if release.write == nil {
		release.write = tx.NewWrite(contract.Pods, release.Hold, func() {
			if release.lastError != nil {
				r.backOff(tx, release, release.lastError)
			}
		})
		tx.Writes.Send(release.write)
	}
	return true
}

// settle acts on the outcome of an attempt.
func (r *Releaser) settle(ctx context.Context, release *Release, result outcome, err error) {
	tooLong := release.state == uncertain && time.Since(release.uncertainSince) > r.engine.WriteTimeout
	switch {
	case result == stored || result == podChanged:
		r.backoff.Forget(release.ID)
		r.engine.View(func(tx *engine.Tx) { tx.Expect(release.write) })
	case result == refused && release.state == notStored:
		r.engine.Update(func(tx *engine.Tx) {
			r.backOff(tx, release, err)
			r.cancel(tx, release)
		})
	case result == refused || tooLong:
		// The outcome of the earlier attempts can become known only once no more are sent.
		r.engine.View(func(tx *engine.Tx) {
			release.lastError = err
			tx.Expect(release.write)
		})
	default:
		if result == unanswered && release.state == notStored {
			release.state, release.uncertainSince = uncertain, time.Now()
		}
		r.repeat(ctx, release, err)
	}
}

// cancel gives back the room of a release of which no attempt can be stored.
func (*Releaser) cancel(tx *engine.Tx, release *Release) {
	tx.Ledger.Cancel(release.Hold)
	if release.write != nil {
		tx.Writes.End(release.write, inflight.Cancelled)
	}
}

// backOff gives back a release's room, and keeps its pod out of the queue for a while.
func (r *Releaser) backOff(tx *engine.Tx, release *Release, cause error) {
	tx.Ledger.Refuse(release.Hold, cause.Error())
	tx.After(r.backoff.When(release.ID), func(tx *engine.Tx) { tx.Ledger.Retry(release.Hold) })
}

func (r *Releaser) repeat(ctx context.Context, release *Release, err error) {
	if ctx.Err() == nil {
		klog.ErrorS(err, "A release failed and will be tried again", "pod", klog.KRef(release.ID.Namespace, release.ID.Name))
		r.Queue.AddAfter(release, worker.FirstRetry)
	}
}

func (r *Releaser) report(ctx context.Context, release *Release, result outcome) {
	switch {
	case result == stored:
		r.observer.Released(max(0, time.Since(release.created)))
	case result == refused:
		r.observer.ReleaseRefused()
	case result != podChanged && ctx.Err() == nil:
		r.observer.ReleaseUnanswered()
	}
}

func (release *Release) patch() []byte {
	metadata := metav1.ObjectMeta{UID: types.UID(release.Base.UID), ResourceVersion: strconv.FormatUint(release.Base.Revision, 10)}
	if release.receipt != nil {
		metadata.Annotations = map[string]string{contract.ReceiptAnnotation: release.receipt.Text()}
	}
	text, _ := json.Marshal(&metadata) // all metadata has a JSON form
	var affinity []byte
	if release.affinity != nil {
		affinity, _ = json.Marshal(release.affinity) // and so has every affinity
		affinity = fmt.Appendf(nil, `,"affinity":%s`, affinity)
	}
	return fmt.Appendf(nil, `{"metadata":%s,"spec":{"schedulingGates":null%s}}`, text, affinity)
}
