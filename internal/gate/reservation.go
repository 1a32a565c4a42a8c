package gate

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-dev/berth/internal/charge"
	"github.com/berth-dev/berth/internal/ledger"
)

// patience is how long an admission request may wait for the watches. The API server waits 10s.
const patience = 5 * time.Second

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

	if err := g.catchUp(ctx, id.Namespace); err != nil {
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
			g.awaitWrite(w.resource, reservation, func() { g.ledger.Cancel(reservation) })
		}
		return true, nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s in namespace %s are still being counted; try again: %w", id.Resource, id.Namespace, err)
	}
	return denial, nil
}
