package election

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
)

const writeTimeout = 5 * time.Second

// A lock is a lease for client-go's elector that can be polled quickly at no cost: a candidate reads it
// from the watch, and a leader writes it once in renewInterval.
type lock struct {
	*Election
	identity string
	// lost is called when the lease turns out to be somebody else's.
	lost func()

	// lease is the latest one read or written, and term is set once it is won.
	lease *coordinationv1.Lease
	term  *Term
}

func (l *lock) mine(lease *coordinationv1.Lease) bool {
	return ptr.Deref(lease.Spec.HolderIdentity, "") == l.identity
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	lease := l.watched()
	if l.term != nil {
		var err error
		if lease, err = l.leases.Get(ctx, l.options.Lease.Name, metav1.GetOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return nil, nil, err
		}
		if err != nil || !l.mine(lease) {
			l.lost()
			return nil, nil, errors.New("the lease was deleted or taken")
		}
	}
	if lease == nil {
		return nil, nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), l.options.Lease.Name)
	}
	l.lease = lease
	record := resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)
	raw, err := json.Marshal(record)
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.win(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.options.Lease.Name}}, record)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.term == nil {
		return l.win(ctx, l.lease.DeepCopy(), record)
	}
	if l.term.age() < renewInterval {
		return nil
	}
	lease, now := l.lease.DeepCopy(), time.Now()
	lease.Spec.RenewTime = &metav1.MicroTime{Time: now}
	lease, err := l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	l.term.mu.Lock()
	defer l.term.mu.Unlock()
	l.lease, l.term.renewed = lease, now
	return nil
}

// win takes a lease that is missing, vacant or expired.
func (l *lock) win(ctx context.Context, lease *coordinationv1.Lease, record resourcelock.LeaderElectionRecord) error {
	// A replica that is told to stop must still learn whether it has won.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	last, err := l.options.LastTerm(ctx)
	if err != nil {
		return err
	}
	missing := lease.ResourceVersion == ""
	term := &Term{Number: max(last, ptr.Deref(lease.Spec.LeaseTransitions, 0)) + 1, First: missing && last == 0, renewed: time.Now()}
	if ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
		// Without a note, the lease may have been deleted or emptied under a leader that still runs.
		term.Note = lease.Annotations[noteAnnotation]
		if term.Note == "" && !term.First {
			term.Overlap = renewDeadline
		}
	}
	record.LeaderTransitions = int(term.Number)
	lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
	delete(lease.Annotations, noteAnnotation)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, addressAnnotation, l.options.Address)
	if missing {
		lease, err = l.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		l.lease, l.term = lease, term
	}
	return err
}

// resign leaves the lease vacant, unless somebody else has it.
func (l *lock) resign(ctx context.Context, note string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	return retry.OnError(wait.Backoff{Steps: math.MaxInt, Duration: checkInterval}, func(error) bool { return ctx.Err() == nil }, func() error {
		lease, err := l.leases.Get(ctx, l.options.Lease.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && !l.mine(lease) {
			return nil
		}
		if err != nil {
			return err
		}
		lease.Spec.HolderIdentity = nil
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, noteAnnotation, note)
		_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
		return err
	})
}

func (l *lock) RecordEvent(string) {}
func (l *lock) Identity() string   { return l.identity }
func (l *lock) Describe() string   { return l.options.Lease.String() }
