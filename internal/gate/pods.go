package gate

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/ledger"
)

// A record is all that is kept of a pod or a counted object.
type record struct {
	metav1.ObjectMeta
	object   ledger.Object
	deadline time.Time
}

func newRecord(stored metav1.Object, object ledger.Object) *record {
	return &record{
		ObjectMeta: metav1.ObjectMeta{Namespace: stored.GetNamespace(), Name: stored.GetName(), ResourceVersion: stored.GetResourceVersion()},
		object:     object,
	}
}

func (g *Gate) watchPods() cache.Controller {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(g.options.Kube.CoreV1().RESTClient(), charge.Pods, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler:       follow(g, g.setPod, g.removePod),
		Transform: func(object any) (any, error) {
			pod, whole := object.(*corev1.Pod)
			if !whole {
				return object, nil
			}
			r := newRecord(pod, charge.Pod(pod))
			r.deadline = charge.Deadline(pod)
			return r, nil
		},
	})
	return informer
}

// An immediate deletion is two writes: one sets a deadline that has already passed, and the next
// removes the pod. Waiting this long for the second keeps a successor from being released between them.
const deletionSlack = time.Second

// A deletingPod is a pod whose room comes back at its deadline, with no further event.
type deletingPod struct {
	*record
	timer   *time.Timer
	overdue bool
}

func (g *Gate) setPod(r *record) {
	id := r.object.ID
	pod := g.deleting[id]
	if pod != nil && pod.object.Version.UID != r.object.Version.UID {
		g.removePod(pod.record)
		pod = nil
	}
	if r.deadline.IsZero() {
		g.ledger.Observe(r.object)
		return
	}
	wait := max(time.Until(r.deadline), deletionSlack)
	switch {
	case pod == nil:
		pod = &deletingPod{overdue: g.counting && time.Now().After(r.deadline)}
		pod.timer = time.AfterFunc(wait, func() { g.update(func() { g.passDeadline(pod) }) })
		g.deleting[id] = pod
	case !pod.deadline.Equal(r.deadline):
		pod.timer.Reset(wait)
	}
	pod.record = r
	g.observeDeleting(pod)
}

func (g *Gate) passDeadline(pod *deletingPod) {
	if g.deleting[pod.object.ID] == pod {
		pod.overdue = true
		g.observeDeleting(pod)
	}
}

func (g *Gate) observeDeleting(pod *deletingPod) {
	object := pod.object
	if pod.overdue {
		object.Cost = charge.Overdue(object.Cost)
	}
	g.ledger.Observe(object)
}

func (g *Gate) removePod(r *record) {
	id := r.object.ID
	if pod := g.deleting[id]; pod != nil {
		pod.timer.Stop()
		delete(g.deleting, id)
	}
	g.backoff.Forget(id)
	g.ledger.Forget(id)
}
