package gate

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/ledger"
)

const (
	lapseWorkers = 8
	// patience is how long an admission request may wait for the watches. The API server waits 10s.
	patience = 5 * time.Second
)

var podResource = corev1.SchemeGroupVersion.WithResource(charge.Pods)

// A write is a create or an update that cannot wait behind the gate.
type write struct {
	resource schema.GroupVersionResource
	// object has the cost after the write, and the version before it.
	object ledger.Object
	dryRun bool
}

// reserve takes room for a write, or returns the reason why there is none.
func (g *Gate) reserve(ctx context.Context, w write) (denial *ledger.Reason, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id := w.object.ID

	g.mu.Lock()
	announced := g.announcedFor(id.Namespace)
	g.mu.Unlock()
	if _, err := g.catchUp(ctx, announced); err != nil {
		return nil, fmt.Errorf("the quotas of namespace %s are changing; try again: %w", id.Namespace, err)
	}

	err = wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.namespaces[id.Namespace] == nil || g.stillCounting(w.resource.GroupResource(), id.Namespace) {
			return false, nil
		}
		if w.dryRun {
			denial = g.ledger.Check(id, w.object.Cost)
			return true, nil
		}
		var reservation ledger.Reservation
		if reservation, denial = g.ledger.Reserve(id, w.object.Version, w.object.Cost); denial == nil {
			g.lapsing.AddAfter(lapse{w.resource, &reservation}, g.options.Lapse)
		}
		return true, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s in namespace %s are still being counted; try again: %w", id.Resource, id.Namespace, err)
	}
	return denial, nil
}

// A lapse is a reservation whose write can no longer land.
type lapse struct {
	resource    schema.GroupVersionResource
	reservation *ledger.Reservation
}

// checkLapse cancels a reservation whose write never landed. It asks the API server, because silence
// on the watch may only mean that the watch is behind.
func (g *Gate) checkLapse(ctx context.Context, l lapse) {
	r := *l.reservation
	if !g.outstanding(r) {
		return
	}
	// A list, since Berth may list what it counts but has no right to get it.
	stored, err := g.options.Metadata.Resource(l.resource).Namespace(r.ID.Namespace).List(ctx,
		metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, r.ID.Name).String()})
	if err != nil && !apierrors.IsNotFound(err) {
		klog.ErrorS(err, "Cannot tell whether a write landed, so its room stays reserved", "resource", r.ID.Resource, "object", klog.KRef(r.ID.Namespace, r.ID.Name))
		g.lapsing.AddAfter(l, patience)
		return
	}
	landed := err == nil && len(stored.Items) > 0 && charge.Version(&stored.Items[0]).Follows(r.Base)
	g.update(func() {
		if watched := l.resource == podResource || g.counters[l.resource.GroupResource()] != nil; landed && watched {
			g.lapsing.AddAfter(l, patience)
		} else {
			g.ledger.Cancel(r)
		}
	})
}
