package dra

import (
	"context"
	"maps"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/watch"
	"github.com/berth-dev/berth/internal/quota/worker"
)

// RebuildPause lets changes to slices gather, since each new catalog has all the estimates made again.
const RebuildPause = 100 * time.Millisecond

// Catalog follows the published DeviceClasses, ResourceSlices and DeviceTaintRules.
type Catalog struct {
	// Classes, Slices and TaintRules have the objects as the watches show them.
	Classes    Objects[*resourceapi.DeviceClass]
	Slices     Objects[*resourceapi.ResourceSlice]
	TaintRules Objects[*resourceapi.DeviceTaintRule]

	source *Source
	// current is built from those, outside the lock, whenever changed has fired.
	current *device.Catalog
	changed worker.Trigger
}

// Objects has the objects of one cluster-scoped resource, by name.
type Objects[T charge.Stored] struct {
	byName  map[string]T
	changed worker.Trigger
}

func newObjects[T charge.Stored](m *manager.Manager, resource schema.GroupVersionResource, blank T, changed worker.Trigger) Objects[T] {
	o := Objects[T]{byName: map[string]T{}, changed: changed}
	m.AddWatches(watch.IfServed(resource, blank, watch.Handler[T, T]{Read: watch.WithoutManagedFields[T], Set: o.Set, Delete: o.delete}, nil))
	return o
}

// Set takes in a new version of an object. Only a change to its spec counts.
func (o Objects[T]) Set(_ *engine.Tx, name types.NamespacedName, object T) {
	if old, known := o.byName[name.Name]; !known || old.GetUID() != object.GetUID() || old.GetGeneration() != object.GetGeneration() {
		o.byName[name.Name] = object
		o.changed.Fire()
	}
}

func (o Objects[T]) delete(_ *engine.Tx, name types.NamespacedName, _ T) {
	delete(o.byName, name.Name)
	o.changed.Fire()
}

func (o Objects[T]) list() []T { return slices.Collect(maps.Values(o.byName)) }

func newCatalog(m *manager.Manager, source *Source) *Catalog {
	c := &Catalog{source: source, current: device.NewCatalog(device.Published{}, nil), changed: worker.NewTrigger()}
	c.Classes = newObjects(m, device.Classes, &resourceapi.DeviceClass{}, c.changed)
	c.Slices = newObjects(m, device.Slices, &resourceapi.ResourceSlice{}, c.changed)
	c.TaintRules = newObjects(m, device.TaintRules, &resourceapi.DeviceTaintRule{}, c.changed)
	m.AddStep(manager.BeforePods, c.Rebuild)
	m.AddLoop(manager.BeforePods, func(ctx context.Context) {
		for worker.Sleep(ctx, RebuildPause) {
			select {
			case <-ctx.Done():
			case <-c.changed:
				c.Rebuild(ctx)
			}
		}
	})
	return c
}

// awaitStoredSlices waits until the catalog has the slices that the API server has now. It gives up after engine.Patience, since a slice may be
// deleted before any catalog has it, and since a pool must be able to scale from zero whatever else fails.
func (c *Catalog) awaitStoredSlices(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, engine.Patience)
	defer cancel()
	e := c.source.engine
	missing, err := e.API.Generations(ctx, device.Slices)
	if err != nil {
		klog.ErrorS(err, "Cannot list the ResourceSlices, so those that the watch has shown are taken to be all")
		return
	}
	var compared *device.Catalog
	_ = e.Await(ctx, func(*engine.Tx) bool {
		if compared != c.current {
			compared = c.current
			for _, pool := range compared.Pools() {
				for _, slice := range pool.Slices() {
					if slice.Generation >= missing[slice.UID] {
						delete(missing, slice.UID)
					}
				}
			}
		}
		return len(missing) == 0
	})
}

// Rebuild makes a new catalog of what is published now, and has the prices follow. It must not run twice at once.
func (c *Catalog) Rebuild(context.Context) {
	var (
		s         = c.source
		published device.Published
		old       *device.Catalog
	)
	s.engine.View(func(*engine.Tx) {
		old, published = c.current, device.Published{Classes: c.Classes.list(), Slices: c.Slices.list(), Rules: c.TaintRules.list()}
	})
	catalog := device.NewCatalog(published, old)
	catalog.Prepare()
	s.engine.Update(func(tx *engine.Tx) {
		c.current = catalog
		s.stockChanged(tx, "")
		s.Claims.catalogChanged(tx, old)
		s.Estimates.catalogChanged(old)
		if catalog.SameClasses(old) {
			tx.Quotas.OutdateStatuses(charge.IsDeviceKey) // Their warnings depend on the published devices.
			return
		}
		// A class may have come to back an extended resource.
		repriceAll(tx, slices.Collect(s.byNamespace.All()))
		tx.RulesChanged()
		tx.Quotas.OutdateStatuses(nil)
	})
}
