package gate

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
)

const (
	// catalogPause lets changes to slices gather, since each new catalog has the waiting shapes quoted again.
	catalogPause = 100 * time.Millisecond
	// servedInterval is how often to ask whether a resource has come to be served.
	servedInterval = 30 * time.Second
)

// devices is what the gate knows of devices. All but offers is about DRA, and is empty where DRA is off.
type devices struct {
	offers offers

	// served is set once a claim could be listed.
	served atomic.Bool

	classes map[string]*resourceapi.DeviceClass
	slices  map[string]*resourceapi.ResourceSlice
	rules   map[string]*resourceapi.DeviceTaintRule
	// catalog follows those three, outside the lock, whenever stale says that they have changed.
	catalog *device.Catalog
	stale   chan struct{}

	claims    map[types.NamespacedName]*claim
	templates map[types.NamespacedName]*device.Shape
	// made has the names of the claims that say they were made for each pod.
	made map[types.UID]sets.Set[string]

	// pods has by namespace the pods that have a basket, and dependents by what their price depends on.
	pods       podIndex[string]
	dependents podIndex[reference]

	estimates map[reference]*estimate
	// unquoted has by namespace the estimates that are behind the catalog, and turns those namespaces.
	unquoted map[string]sets.Set[reference]
	turns    workqueue.TypedInterface[string]
}

func (d *devices) init() {
	d.offers.init()
	d.classes, d.slices, d.rules = map[string]*resourceapi.DeviceClass{}, map[string]*resourceapi.ResourceSlice{}, map[string]*resourceapi.DeviceTaintRule{}
	d.catalog, d.stale = device.NewCatalog(device.Published{}, nil), make(chan struct{}, 1)
	d.claims, d.templates, d.made = map[types.NamespacedName]*claim{}, map[types.NamespacedName]*device.Shape{}, map[types.UID]sets.Set[string]{}
	d.pods, d.dependents = podIndex[string]{}, podIndex[reference]{}
	d.estimates, d.unquoted, d.turns = map[reference]*estimate{}, map[string]sets.Set[reference]{}, workqueue.NewTyped[string]()
}

func (g *Gate) watchDevices() []optionalWatch {
	d := &g.devices
	return []optionalWatch{
		g.watchNodeResources(),
		g.watchUnserved(),
		watchPublished(g, device.Classes, &resourceapi.DeviceClass{}, d.classes),
		watchPublished(g, device.Slices, &resourceapi.ResourceSlice{}, d.slices),
		watchPublished(g, device.TaintRules, &resourceapi.DeviceTaintRule{}, d.rules),
		watchServed(g, device.Claims, &resourceapi.ResourceClaim{}, readClaim, g.setClaim, g.removeClaim),
		watchServed(g, device.Templates, &resourceapi.ResourceClaimTemplate{}, readTemplate, g.setTemplate,
			func(name types.NamespacedName, _ *device.Shape) { g.setTemplate(name, nil) }),
	}
}

// watchPublished keeps the objects of one of the catalog's sources in a map.
func watchPublished[T charge.Stored](g *Gate, resource schema.GroupVersionResource, blank T, into map[string]T) optionalWatch {
	slim := func(object T) T {
		object.SetManagedFields(nil)
		return object
	}
	return watchServed(g, resource, blank, slim, func(name types.NamespacedName, object T) {
		// The generation follows the spec, and nothing else counts.
		if old, known := into[name.Name]; !known || old.GetUID() != object.GetUID() || old.GetGeneration() != object.GetGeneration() {
			into[name.Name] = object
			signal(g.devices.stale)
		}
	}, func(name types.NamespacedName, _ T) {
		delete(into, name.Name)
		signal(g.devices.stale)
	})
}

// watchServed is watchOptional for a resource of DRA, which has no CRD to tell when it is served.
func watchServed[O charge.Stored, T any](g *Gate, resource schema.GroupVersionResource, blank O, read func(O) T, set, remove func(types.NamespacedName, T)) optionalWatch {
	var settled atomic.Bool
	source := cache.NewListWatchFromClient(g.options.Kube.ResourceV1().RESTClient(), resource.Resource, metav1.NamespaceAll, fields.Everything())
	return optionalWatch{synced: settled.Load, run: func(ctx context.Context) {
		if !awaitServed(ctx, resource, source, servedInterval, &settled) {
			return
		}
		if resource == device.Claims {
			g.devices.served.Store(true)
		}
		runDigests(ctx, g, &settled, source, blank, read, set, remove)
	}}
}

// keepCatalog follows what is published until the context ends.
func (g *Gate) keepCatalog(ctx context.Context) {
	for sleep(ctx, catalogPause) {
		select {
		case <-ctx.Done():
		case <-g.devices.stale:
			g.renewCatalog()
		}
	}
}

// renewCatalog must not run twice at once.
func (g *Gate) renewCatalog() {
	var (
		d         = &g.devices
		published device.Published
		old       *device.Catalog
	)
	g.Read(func(State) {
		old, published = d.catalog, device.Published{
			Classes: slices.Collect(maps.Values(d.classes)), Slices: slices.Collect(maps.Values(d.slices)), Rules: slices.Collect(maps.Values(d.rules)),
		}
	})
	catalog := device.NewCatalog(published, old)
	catalog.Prepare()
	g.update(func() {
		d.catalog = catalog
		for name, c := range d.claims {
			if v := c.stored; v != nil && v.Allocated && !catalog.SettlesAlike(old, v.Claim) {
				g.changeClaim(name, func(*claim) { v.settle(catalog) })
			}
		}
		for shape, e := range d.estimates {
			e.quote = catalog.Carry(old, e.shape, e.quote)
			d.requote(shape)
		}
		if !catalog.SameClasses(old) {
			d.pods.each(g.price) // a class may have come to back an extended resource
			g.arming.want()
			g.touchQuotasWith(anyKey)
		} else {
			g.touchQuotasWith(charge.IsDeviceKey) // Their warnings depend on the published devices.
		}
	})
}
