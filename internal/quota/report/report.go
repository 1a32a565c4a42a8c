// Package report writes down what the engine's snapshots show: quota status, each member's view of a cluster
// quota, the queue object, and events on waiting pods and their owners. It also keeps the managed ResourceQuotas.
//
// It follows the gate at its own pace, so a release never waits for one of its writes. Every object
// is compared with the cache first, and is written only if it differs.
package report

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	aaq "github.com/berth-dev/berth/api/aaq/v1alpha1"
	"github.com/berth-dev/berth/client/clientset"
	aaqclient "github.com/berth-dev/berth/client/clientset/typed/aaq/v1alpha1"
	"github.com/berth-dev/berth/client/informers"
	aaqlisters "github.com/berth-dev/berth/client/listers/aaq/v1alpha1"
	"github.com/berth-dev/berth/internal/quota/explain"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/snapshot"
)

const (
	pollInterval = 100 * time.Millisecond
	// statusInterval is the least time between two writes of one object.
	statusInterval = time.Second
	// A change in one member of a cluster quota reaches the views of the others in a sweep.
	sweepInterval = 2 * time.Second

	// DefaultEventRenewal is a little under the hour for which the API server keeps an event.
	DefaultEventRenewal = 50 * time.Minute
)

// Options is what a Reporter needs.
type Options struct {
	Snapshots *snapshot.Source
	Kube      kubernetes.Interface
	AAQ       clientset.Interface
	// Informers must be started after New.
	Informers informers.SharedInformerFactory
	// EventRenewal is the age at which the event of a pod that still waits is written again.
	EventRenewal time.Duration
	QueueMetrics workqueue.MetricsProvider
}

// A Reporter keeps the API in step with a gate. Make one with New.
type Reporter struct {
	snapshots    *snapshot.Source
	kube         kubernetes.Interface
	aaq          aaqclient.AaqV1alpha1Interface
	eventRenewal time.Duration

	ownInformers []cache.SharedIndexInformer
	synced       []cache.InformerSynced
	quotaCache   aaqlisters.ApplicationAwareResourceQuotaLister
	viewCache    aaqlisters.ApplicationAwareAppliedClusterResourceQuotaLister
	queueCache   aaqlisters.AAQJobQueueConfigLister
	managedCache corelisters.ResourceQuotaLister
	eventCache   cache.Store

	quotas        *loop[ledger.QuotaID]
	clusterQuotas *loop[string]
	ownViews      *loop[ledger.Membership]
	sweeps        *loop[string]
	sweptViews    *loop[ledger.Membership]
	queues        *loop[string]
	events        *loop[string]
	managed       *loop[types.NamespacedName]

	mu sync.Mutex
	// managedErrors has, for each quota whose managed ResourceQuota cannot be written, the cause.
	managedErrors map[types.NamespacedName]error
	// rounds has the cluster quotas that are too large to sweep at each change.
	rounds map[string]round
}

// New returns a Reporter that does nothing until Run.
func New(options Options) (*Reporter, error) {
	kinds := options.Informers.Aaq().V1alpha1()
	managed := coreinformers.NewFilteredResourceQuotaInformer(options.Kube, metav1.NamespaceAll, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
		func(list *metav1.ListOptions) { list.LabelSelector = aaq.ManagedLabel + "=true" })
	events := coreinformers.NewFilteredEventInformer(options.Kube, metav1.NamespaceAll, 0, nil,
		func(list *metav1.ListOptions) { list.FieldSelector = "source=" + explain.EventSource })

	r := &Reporter{
		snapshots: options.Snapshots, kube: options.Kube, aaq: options.AAQ.AaqV1alpha1(), eventRenewal: options.EventRenewal,
		ownInformers:  []cache.SharedIndexInformer{managed, events},
		quotaCache:    kinds.ApplicationAwareResourceQuotas().Lister(),
		viewCache:     kinds.ApplicationAwareAppliedClusterResourceQuotas().Lister(),
		queueCache:    kinds.AAQJobQueueConfigs().Lister(),
		managedCache:  corelisters.NewResourceQuotaLister(managed.GetIndexer()),
		eventCache:    events.GetStore(),
		managedErrors: map[types.NamespacedName]error{},
		rounds:        map[string]round{},
	}
	metrics := options.QueueMetrics
	r.quotas = newLoop("quota_status", metrics, statusInterval, r.syncQuota)
	r.clusterQuotas = newLoop("cluster_quota_status", metrics, statusInterval, r.syncClusterQuota)
	r.ownViews = newLoop("applied_quota", metrics, statusInterval, r.viewWriter(true))
	r.sweeps = newLoop("applied_quota_rotation", metrics, sweepInterval, r.sweep)
	r.sweptViews = newLoop("applied_quota_refresh", metrics, 0, r.viewWriter(false))
	r.quotas.canWait = r.holdsNobody
	r.ownViews.throttled, r.sweptViews.throttled = true, true
	r.queues = newLoop("job_queue", metrics, statusInterval, r.syncQueue)
	r.events = newLoop("event", metrics, statusInterval, r.syncEvents)
	r.managed = newLoop("managed_resourcequota", metrics, 0, r.syncManaged)

	return r, errors.Join(
		events.SetTransform(slimEvent),
		r.onChange(events, func(event cache.ObjectName) { r.events.add(event.Namespace) }),
		r.onChange(managed, func(name cache.ObjectName) { r.managed.add(name.AsNamespacedName()) }),
		r.onChange(kinds.ApplicationAwareResourceQuotas().Informer(), func(quota cache.ObjectName) {
			r.managed.add(managedName(quota.Namespace, quota.Name))
		}),
		r.onChange(kinds.ApplicationAwareAppliedClusterResourceQuotas().Informer(), func(view cache.ObjectName) {
			r.sweptViews.add(ledger.Membership{Quota: ledger.QuotaID{Name: view.Name}, Namespace: view.Namespace})
		}),
		r.onChange(kinds.AAQJobQueueConfigs().Informer(), func(queue cache.ObjectName) { r.queues.add(queue.Namespace) }),
	)
}

func (r *Reporter) onChange(informer cache.SharedIndexInformer, changed func(cache.ObjectName)) error {
	notify := func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			changed(name)
		}
	}
	r.synced = append(r.synced, informer.HasSynced)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: notify, UpdateFunc: func(_, object any) { notify(object) }, DeleteFunc: notify,
	})
	return err
}

// Run works until the context ends. The gate must be ready.
func (r *Reporter) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	for _, informer := range r.ownInformers {
		workers.Go(func() { informer.RunWithContext(ctx) })
	}
	cache.WaitForCacheSync(ctx.Done(), r.synced...) // if the context ends first, the loops only close their queues
	for _, run := range []func(context.Context){
		r.quotas.run, r.clusterQuotas.run, r.ownViews.run, r.sweeps.run, r.sweptViews.run, r.queues.run, r.events.run, r.managed.run,
	} {
		workers.Go(func() { run(ctx) })
	}
	wait.UntilWithContext(ctx, func(context.Context) { r.dispatch() }, pollInterval)
}

// dispatch queues the objects that the gate's latest changes may have outdated.
func (r *Reporter) dispatch() {
	changes, quotas := r.snapshots.TakeChanges()
	members := map[ledger.QuotaID]int{}
	for membership := range changes.Usage {
		members[membership.Quota]++
	}
	for membership := range changes.Usage {
		quotas[membership.Quota] = struct{}{}
		switch {
		case !membership.Quota.IsCluster():
		case members[membership.Quota] > aaq.MaxListedNamespaces:
			// New limits or a new leader. No tenant's own change must wait behind all these.
			r.sweptViews.add(membership)
		default:
			r.ownViews.add(membership)
		}
	}
	for id := range changes.Guarantees {
		quotas.Insert(id)
	}
	for id := range quotas {
		if id.IsCluster() {
			r.clusterQuotas.add(id.Name)
			r.sweeps.add(id.Name)
		} else {
			r.quotas.add(id)
		}
	}
	for namespace := range changes.Queues {
		r.queues.add(namespace)
		r.events.add(namespace)
	}
}
