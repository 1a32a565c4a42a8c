// Package election chooses one leader among the replicas, numbers its term, and carries a note from
// each leader that resigns to the next.
package election

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

const (
	// LeaseDuration is how long a leader may be silent before another takes its place.
	LeaseDuration = 15 * time.Second
	// renewDeadline is how long a leader acts on one renewal.
	renewDeadline = 10 * time.Second
	renewInterval = 2 * time.Second
	// checkInterval is how often the lease is looked at. That costs no request: see lock.
	checkInterval = 200 * time.Millisecond

	addressAnnotation = "berth.dev/address"
	noteAnnotation    = "berth.dev/hand-over"
)

// Options is what an Election needs.
type Options struct {
	Kube kubernetes.Interface
	// Lease names the lease.
	Lease cache.ObjectName
	// Address is where the others reach this replica while it leads.
	Address string
	// LastTerm returns the highest term on record outside the lease, which may have been deleted, or zero.
	LastTerm func(context.Context) (int32, error)
}

// An Election is one replica's view of the lease. Make one with New.
type Election struct {
	options  Options
	leases   coordination.LeaseInterface
	store    cache.Store
	informer cache.Controller
}

// New returns an Election that knows nothing until Watch.
func New(options Options) *Election {
	e := &Election{options: options, leases: options.Kube.CoordinationV1().Leases(options.Lease.Namespace)}
	e.store, e.informer = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(options.Kube.CoordinationV1().RESTClient(), "leases", options.Lease.Namespace,
			fields.OneTermEqualSelector(metav1.ObjectNameField, options.Lease.Name)),
		ObjectType: &coordinationv1.Lease{},
		Handler:    cache.ResourceEventHandlerFuncs{},
	})
	return e
}

// Watch follows the lease until the context ends.
func (e *Election) Watch(ctx context.Context) { e.informer.RunWithContext(ctx) }

func (e *Election) watched() *coordinationv1.Lease {
	stored, _, _ := e.store.GetByKey(e.options.Lease.String()) // a store in memory has no errors
	lease, _ := stored.(*coordinationv1.Lease)
	return lease
}

// Leader returns the address of the replica that holds the lease, or nothing.
func (e *Election) Leader() string {
	if lease := e.watched(); lease != nil && ptr.Deref(lease.Spec.HolderIdentity, "") != "" {
		return lease.Annotations[addressAnnotation]
	}
	return ""
}

// A Term is one replica's time as the leader.
type Term struct {
	// Number is higher than that of any earlier term.
	Number int32
	// First is set if there has been no leader.
	First bool
	// Note is what the last leader left when it resigned. It is empty if that one was deposed.
	Note string
	// Overlap is how much longer the last leader may believe that it leads.
	Overlap time.Duration

	mu      sync.Mutex
	renewed time.Time
}

// Holds reports whether the lease was renewed so recently that nobody else can have it.
func (t *Term) Holds() bool { return t.age() < renewDeadline }

// age is the time since the last renewal was sent. The monotonic clock stops while a machine is
// suspended, so the wall clock counts too.
func (t *Term) age() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return max(time.Since(t.renewed), time.Since(t.renewed.Round(0)))
}

// Lead waits to win the lease and then calls lead, whose context ends with this one or when the lease is
// lost. It resigns with the note that lead returns. An empty note tells the next leader nothing, as if
// this one had crashed.
func (e *Election) Lead(ctx context.Context, lead func(context.Context, *Term) (note string)) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	if !cache.WaitFor(ctx, "", e.informer.HasSyncedChecker()) {
		return nil
	}
	// The lease is renewed until lead has returned, even if the context has ended.
	campaign, endCampaign := context.WithCancel(context.WithoutCancel(ctx))
	defer endCampaign()
	leading, stopLeading := context.WithCancel(ctx)
	defer stopLeading()

	l, won := &lock{Election: e, identity: host + "_" + rand.Text()[:8], lost: stopLeading}, make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: l, LeaseDuration: LeaseDuration, RenewDeadline: renewDeadline, RetryPeriod: checkInterval,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(won) }, OnStoppedLeading: stopLeading},
	})
	if err != nil {
		return fmt.Errorf("elect a leader: %w", err)
	}
	var running sync.WaitGroup
	running.Go(func() { elector.Run(campaign) })
	stop := func() {
		endCampaign()
		running.Wait()
	}

	var note string
	select {
	case <-won:
		note = lead(leading, l.term)
		stop()
	case <-leading.Done():
		stop()
		if l.term == nil {
			return nil
		}
		note = lead(leading, l.term) // won at the last moment; what it inherited must be passed on
	}
	if err := l.resign(ctx, note); err != nil {
		klog.ErrorS(err, "Cannot hand over, so the next leader will wait for the lease to expire")
	}
	return nil
}
