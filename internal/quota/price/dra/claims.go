package dra

import (
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/inflight"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/manager"
	"github.com/berth-dev/berth/internal/quota/price"
	"github.com/berth-dev/berth/internal/quota/watch"
)

// allocationResource is in the ledger's ID for the devices of an allocated claim. The claim's own ID is taken if a
// cluster quota counts claims.
const allocationResource = "allocations"

// Claims follows the ResourceClaims and the ResourceClaimTemplates.
type Claims struct {
	source    *Source
	byName    map[types.NamespacedName]*claim
	templates map[types.NamespacedName]*device.Shape
	// byOwner has the names of the claims that say they were made for each pod.
	byOwner map[types.UID]sets.Set[string]
}

// A claim is all that is known under the name of a ResourceClaim.
type claim struct {
	stored *claimVersion
	// admitted has the versions that writes in flight would store. Pods pay for them as if they were stored.
	admitted []*claimVersion
}

// A claimVersion is one state of a claim.
type claimVersion struct {
	*device.Claim
	name string
	// version is that of a stored claim or, for an admitted one, the version that it replaces.
	version ledger.Version
	// price is what the devices cost, if the claim has them. Otherwise it is the estimate on which admission let the claim
	// in, if admission was asked.
	price ledger.Price
	// partial is set if a device was not published when the price was set.
	partial bool
	// write and growth are set for an admitted version. growth is what it has added to the use of the quotas.
	write  *inflight.Write
	growth ledger.Price
}

func newClaimVersion(name string, read StoredClaim) *claimVersion {
	return &claimVersion{Claim: read.claim, name: name, version: read.version}
}

// A StoredClaim is what the watch keeps of a ResourceClaim.
type StoredClaim struct {
	claim   *device.Claim
	version ledger.Version
}

// ReadClaim makes a StoredClaim.
func ReadClaim(object *resourceapi.ResourceClaim) StoredClaim {
	return StoredClaim{device.ReadClaim(object), charge.Version(object)}
}

func newClaims(m *manager.Manager, source *Source) *Claims {
	c := &Claims{
		source: source, byName: map[types.NamespacedName]*claim{}, templates: map[types.NamespacedName]*device.Shape{},
		byOwner: map[types.UID]sets.Set[string]{},
	}
	claims := watch.Handler[*resourceapi.ResourceClaim, StoredClaim]{Read: ReadClaim, Set: c.Set, Delete: c.Delete}
	templates := watch.Handler[*resourceapi.ResourceClaimTemplate, *device.Shape]{Read: readTemplate, Set: c.SetTemplate, Delete: c.deleteTemplate}
	m.AddWatches(
		watch.IfServed(device.Claims, &resourceapi.ResourceClaim{}, claims, source.SetServed),
		watch.IfServed(device.Templates, &resourceapi.ResourceClaimTemplate{}, templates, nil),
	)
	m.Engine.View(func(tx *engine.Tx) { tx.Writes.AddWatch(device.Claims.Resource) })
	return c
}

// versions returns the stored and the admitted versions of a claim, which may be nil.
func (c *claim) versions() []*claimVersion {
	switch {
	case c == nil:
		return nil
	case c.stored == nil:
		return c.admitted
	default:
		return append([]*claimVersion{c.stored}, c.admitted...)
	}
}

// growth returns the part of the quotas' use that would go if the writes in flight failed.
func (c *claim) growth() (growth ledger.Price) {
	for _, v := range c.admitted {
		growth = growth.Max(v.growth)
	}
	return growth
}

func (c *claim) dropEndedWrites() {
	c.admitted = slices.DeleteFunc(c.admitted, func(v *claimVersion) bool { return !v.write.InFlight() })
}

func claimID(name types.NamespacedName) ledger.ID {
	return ledger.ID{Resource: device.Claims.Resource, Namespace: name.Namespace, Name: name.Name}
}

// priceAllocation prices an allocated claim. A device that is no longer published costs what it did.
func (v *claimVersion) priceAllocation(catalog *device.Catalog) {
	cost, complete := catalog.PriceAllocation(v.Claim)
	if !complete {
		cost = cost.Max(v.price)
	}
	v.price, v.partial = cost, !complete
}

// Set takes in a new version of a ResourceClaim.
func (c *Claims) Set(tx *engine.Tx, name types.NamespacedName, read StoredClaim) {
	v := newClaimVersion(name.Name, read)
	c.change(tx, name, func(known *claim) {
		for _, earlier := range known.versions() {
			if earlier.version.UID == v.version.UID && earlier.Allocated == v.Allocated {
				v.price = earlier.price
			}
		}
		if v.Allocated {
			v.priceAllocation(c.source.Catalog.current)
		}
		c.source.followAllocation(tx, known.stored, v)
		known.stored = v
		tx.Writes.Observe(claimID(name), v.version)
		known.dropEndedWrites()
	})
}

// Delete takes in the deletion of a ResourceClaim.
func (c *Claims) Delete(tx *engine.Tx, name types.NamespacedName, read StoredClaim) {
	c.change(tx, name, func(known *claim) {
		c.source.followAllocation(tx, known.stored, nil)
		known.stored = nil
		tx.Writes.ObserveDeletion(claimID(name), read.version.UID)
		known.dropEndedWrites()
	})
}

func (c *Claims) catalogChanged(tx *engine.Tx, old *device.Catalog) {
	catalog := c.source.Catalog.current
	for name, known := range c.byName {
		if v := known.stored; v != nil && v.Allocated && !catalog.PricesAlike(old, v.Claim) {
			c.change(tx, name, func(*claim) { v.priceAllocation(catalog) })
		}
	}
}

// change is the one way to change a claim. It prices the claim, and every pod that may use it before or after.
func (c *Claims) change(tx *engine.Tx, name types.NamespacedName, change func(*claim)) {
	known := c.byName[name]
	if known == nil {
		known = &claim{}
		c.byName[name] = known
	}
	users := c.usersOf(name, known.versions())
	for _, v := range known.versions() {
		if v.Origin != nil {
			c.byOwner[v.Origin.UID].Delete(name.Name)
			if len(c.byOwner[v.Origin.UID]) == 0 {
				delete(c.byOwner, v.Origin.UID)
			}
		}
	}

	change(known)

	var allocated ledger.Price
	for _, v := range known.versions() {
		if v.Origin != nil {
			c.byOwner[v.Origin.UID] = c.byOwner[v.Origin.UID].Union(sets.New(name.Name))
		}
		if v.Allocated {
			allocated = allocated.Max(v.price)
		}
	}
	chargeAllocation(tx, name, allocated)
	tx.Ledger.SetInFlight(claimID(name), known.growth())
	repriceAll(tx, append(users, c.usersOf(name, known.versions())...))
	if len(known.versions()) == 0 {
		delete(c.byName, name)
	}
}

// chargeAllocation charges for a claim's devices, whether or not a pod uses the claim.
func chargeAllocation(tx *engine.Tx, name types.NamespacedName, allocated ledger.Price) {
	id := ledger.ID{Resource: allocationResource, Namespace: name.Namespace, Name: name.Name}
	if len(allocated) == 0 {
		tx.Ledger.Forget(id)
		return
	}
	cost := ledger.Cost{Claims: []ledger.Claim{{Name: name.Name, Price: allocated}}}
	tx.Ledger.Observe(ledger.Object{ID: id, Version: ledger.Version{UID: name.Name}, Cost: cost})
}

// usersOf returns the pods that name a claim, and those that one of its versions says it was made for.
func (c *Claims) usersOf(name types.NamespacedName, versions []*claimVersion) []*price.Pod {
	users := c.source.dependents.List(dependency{NamespacedName: name, kind: onClaim})
	for _, v := range versions {
		if v.Origin == nil {
			continue
		}
		if p := c.source.byNamespace[name.Namespace][v.Origin.Pod]; p != nil {
			users = append(users, p)
		}
	}
	return users
}

func readTemplate(template *resourceapi.ResourceClaimTemplate) *device.Shape {
	return device.ShapeOf(template.Spec.Spec.Devices.Requests)
}

// SetTemplate takes in the device requests of a ResourceClaimTemplate.
func (c *Claims) SetTemplate(tx *engine.Tx, name types.NamespacedName, shape *device.Shape) {
	c.templates[name] = shape
	repriceAll(tx, c.source.dependents.List(dependency{NamespacedName: name, kind: onTemplate}))
}

func (c *Claims) deleteTemplate(tx *engine.Tx, name types.NamespacedName, _ *device.Shape) {
	delete(c.templates, name)
	repriceAll(tx, c.source.dependents.List(dependency{NamespacedName: name, kind: onTemplate}))
}
