// Package counter counts the objects, other than pods, that cluster quotas limit, such as Services or
// PersistentVolumeClaims. A namespace's own quota leaves that to a ResourceQuota, which cannot span namespaces.
package counter

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// Counters runs a watch for each counted resource. Make one with New.
type Counters struct {
	env watch.Env
	// running is changed only by Set, which holds the lock to do so.
	running map[schema.GroupResource]*counter
}

type counter struct {
	task *watch.Task
	// synced is set once all the objects are in the ledger.
	synced bool
}

// New returns Counters that count nothing until Set.
func New(m *manager.Manager) *Counters {
	m.Engine.AddHandlers(engine.Handlers{AddRules: func(tx *engine.Tx, rules *contract.Rules) {
		for _, quota := range tx.Quotas.ClusterQuotas() {
			rules.Counted = append(rules.Counted, CountedBy(quota.Object.Spec.Quota)...)
		}
	}})
	return &Counters{env: m.Env, running: map[schema.GroupResource]*counter{}}
}

// CountedBy returns the resources whose objects a cluster quota counts.
func CountedBy(spec corev1.ResourceQuotaSpec) (resources []schema.GroupResource) {
	for key := range spec.Hard {
		if resource, counted := charge.CountedResource(key); counted {
			resources = append(resources, resource)
		}
	}
	return resources
}

// Syncing reports whether a quota in a known namespace counts a resource whose objects are not all in the ledger yet.
func (c *Counters) Syncing(tx *engine.Tx, resource schema.GroupResource, namespace string) bool {
	if running := c.running[resource]; resource == contract.Pods.GroupResource() || running != nil && running.synced {
		return false
	}
	return slices.ContainsFunc(tx.Ledger.QuotasIn(namespace), func(id ledger.QuotaID) bool {
		return id.IsCluster() && slices.Contains(CountedBy(tx.Quotas.ClusterQuota(id.Name).Object.Spec.Quota), resource)
	})
}

// Set runs a watch for each of some resources, until the context ends, and stops all others. It must not run twice at once.
func (c *Counters) Set(ctx context.Context, resources []schema.GroupResource) {
	var unwanted []*counter
	c.env.Engine.Update(func(tx *engine.Tx) {
		for resource, running := range c.running {
			if !slices.Contains(resources, resource) {
				unwanted = append(unwanted, running)
				delete(c.running, resource)
				tx.Writes.RemoveWatch(resource.String())
			}
		}
		for _, resource := range resources {
			if c.running[resource] == nil {
				c.running[resource] = c.start(ctx, resource)
				tx.Writes.AddWatch(resource.String())
			}
		}
	})
	for _, running := range unwanted {
		running.task.Stop()
	}
}

func (c *Counters) start(ctx context.Context, resource schema.GroupResource) *counter {
	started := &counter{}
	started.task = watch.Start(ctx, func(ctx context.Context) {
		source, err := c.sourceOf(ctx, resource)
		if err != nil {
			return
		}
		watch.Informer[*price.Record]{
			Source: source, Blank: charge.Blank(resource),
			Transform: watch.Trim(func(object charge.Stored) *price.Record { return price.NewRecord(charge.Object(resource, object)) }),
			Set:       func(tx *engine.Tx, r *price.Record) { tx.Observe(r.Object) },
			Delete:    func(tx *engine.Tx, r *price.Record) { tx.Forget(r.Object.ID) },
		}.RunThenDelete(ctx, c.env.Engine, func() { c.env.Engine.Update(func(*engine.Tx) { started.synced = true }) })
	})
	return started
}

// sourceOf waits until the cluster serves a resource, since a quota may come before the CRD.
func (c *Counters) sourceOf(ctx context.Context, resource schema.GroupResource) (source cache.ListerWatcher, err error) {
	if charge.Varies(resource) {
		return c.env.ListWatch(resource.WithVersion(corev1.SchemeGroupVersion.Version)), nil
	}
	err = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(context.Context) (bool, error) {
		served, err := c.env.Served(resource)
		if err != nil {
			klog.V(2).InfoS("A cluster quota counts a resource that is not served", "resource", resource, "err", err)
			return false, nil
		}
		source = c.env.MetadataListWatch(served, fields.Everything())
		return true, nil
	})
	return source, err
}
