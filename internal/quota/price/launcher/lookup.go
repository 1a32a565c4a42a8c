package launcher

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/vm"
)

const (
	lookupWorkers  = 8
	lookupInterval = time.Second
	// instanceGrace is how long a waiting pod waits for an instance that does not exist.
	instanceGrace = 10 * time.Second
)

// lookUp asks the API server about a pod's instance, again and again for as long as the pod's price needs it.
func (s *Source) lookUp(ctx context.Context, p *price.Pod) {
	var l *launcher
	s.engine.View(func(tx *engine.Tx) {
		if known := s.launchers[p]; known != nil {
			_, known.queued = s.whyUnknown(tx, p, known)
			if known.queued {
				l = known
			}
		}
	})
	if l == nil {
		return
	}
	defer s.Lookups.AddAfter(p, lookupInterval)
	revision, err := s.storedRevision(ctx, l.instance)
	if err != nil {
		klog.ErrorS(err, "Cannot price a launcher, and will try again")
		return
	}
	s.engine.Update(func(tx *engine.Tx) {
		l.minRevision = cmp.Or(l.minRevision, revision)
		if revision == 0 && (!p.Object.Waiting || time.Since(l.firstSeen) > instanceGrace) {
			l.orphaned = true
		}
		s.reprice(tx, l.instance)
	})
}

// storedRevision returns the present revision of an instance, or zero if it does not exist.
func (s *Source) storedRevision(ctx context.Context, id instanceID) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	stored, err := s.engine.API.Version(ctx, vm.Instances, id.Namespace, id.Name)
	if err != nil {
		return 0, fmt.Errorf("read VirtualMachineInstance %s: %w", id.NamespacedName, err)
	}
	if stored.UID != string(id.uid) {
		return 0, nil
	}
	return stored.Revision, nil
}
