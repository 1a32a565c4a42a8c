package gate

import (
	"maps"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A reference names something in a namespace that the price of a pod's devices depends on.
type reference struct {
	types.NamespacedName
	kind referenceKind
}

type referenceKind int

const (
	toClaim referenceKind = iota
	toTemplate
	toShape
)

// A claim is all that is known under the name of a ResourceClaim.
type claim struct {
	stored *claimVersion
	// incoming has the writes that admission has let through and the watch has not shown. Pods pay for
	// them as if they were stored.
	incoming []*claimVersion
}

// A claimVersion is one state of a claim.
type claimVersion struct {
	*device.Claim
	name string
	// version is the state itself or, for an incoming one, the state that it replaces.
	version ledger.Version
	// price is what the devices cost, if the claim has them. Else it is the quote on which admission
	// let the claim in, if it was asked.
	price ledger.Price
	// partial is set if a device was not published when the price was set.
	partial bool
	// growth is what an incoming write has added to the use of the quotas.
	growth ledger.Price
}

func (c *claim) versions() []*claimVersion {
	switch {
	case c == nil:
		return nil
	case c.stored == nil:
		return c.incoming
	default:
		return append([]*claimVersion{c.stored}, c.incoming...)
	}
}

// growth returns the part of the quotas' use that would go if the incoming writes failed.
func (c *claim) growth() (growth ledger.Price) {
	for _, write := range c.incoming {
		growth = growth.Max(write.growth)
	}
	return growth
}

func claimID(name types.NamespacedName) ledger.ID {
	return ledger.ID{Resource: device.Claims.Resource, Namespace: name.Namespace, Name: name.Name}
}

func readClaim(stored *resourceapi.ResourceClaim) claimVersion {
	return claimVersion{Claim: device.ReadClaim(stored), name: stored.Name, version: charge.Version(stored)}
}

// settle prices an allocated claim. A device that is no longer published costs what it did.
func (v *claimVersion) settle(catalog *device.Catalog) {
	price, whole := catalog.Settle(v.Claim)
	if v.partial = !whole; v.partial {
		price = price.Max(v.price)
	}
	v.price = price
}

func (g *Gate) setClaim(name types.NamespacedName, v claimVersion) {
	g.changeClaim(name, func(c *claim) {
		for _, earlier := range c.versions() {
			if earlier.version.UID == v.version.UID && earlier.Allocated == v.Allocated {
				v.price = earlier.price
			}
		}
		if v.Allocated {
			v.settle(g.devices.catalog)
		}
		c.stored = &v
		c.incoming = slices.DeleteFunc(c.incoming, func(write *claimVersion) bool { return v.version.Follows(write.version) })
	})
}

func (g *Gate) removeClaim(name types.NamespacedName, v claimVersion) {
	g.changeClaim(name, func(c *claim) {
		c.stored = nil
		c.incoming = slices.DeleteFunc(c.incoming, func(write *claimVersion) bool { return write.version.UID == v.version.UID })
	})
}

// changeClaim is the one way to change a claim. It prices the claim and every pod that may use it.
func (g *Gate) changeClaim(name types.NamespacedName, change func(*claim)) {
	d, c := &g.devices, g.devices.claims[name]
	if c == nil {
		c = &claim{}
		d.claims[name] = c
	}
	users := g.usersOf(name, c.versions())
	for _, v := range c.versions() {
		if origin := v.Origin; origin != nil && len(d.made[origin.UID].Delete(name.Name)) == 0 {
			delete(d.made, origin.UID)
		}
	}

	change(c)

	var allocated ledger.Price
	for _, v := range c.versions() {
		if origin := v.Origin; origin != nil {
			d.made[origin.UID] = d.made[origin.UID].Union(sets.New(name.Name))
		}
		if v.Allocated {
			allocated = allocated.Max(v.price)
		}
	}
	// An allocated claim is charged whether or not a pod uses it. Its own ID is taken if a cluster quota counts claims.
	if id := (ledger.ID{Resource: "allocations", Namespace: name.Namespace, Name: name.Name}); len(allocated) > 0 {
		g.ledger.Observe(ledger.Object{ID: id, Version: ledger.Version{UID: name.Name}, Cost: ledger.Cost{Shares: []ledger.Share{{Name: name.Name, Price: allocated}}}})
	} else {
		g.ledger.Forget(id)
	}
	g.ledger.SetInFlight(claimID(name), c.growth())
	g.priceAll(append(users, g.usersOf(name, c.versions())...))
	if len(c.versions()) == 0 {
		delete(d.claims, name)
	}
}

// usersOf returns the pods that name a claim, and those that one of its versions says it was made for.
func (g *Gate) usersOf(name types.NamespacedName, versions []*claimVersion) []*pod {
	users := g.devices.dependentsOf(reference{name, toClaim})
	for _, v := range versions {
		if v.Origin != nil {
			if p := g.devices.pods[name.Namespace][v.Origin.Pod]; p != nil {
				users = append(users, p)
			}
		}
	}
	return users
}

func (d *devices) dependentsOf(r reference) []*pod {
	return slices.Collect(maps.Values(d.dependents[r]))
}

func (g *Gate) priceAll(pods []*pod) {
	for p := range sets.New(pods...) {
		g.price(p)
	}
}

func readTemplate(stored *resourceapi.ResourceClaimTemplate) *device.Shape {
	return device.ShapeOf(stored.Spec.Spec.Devices.Requests)
}

func (g *Gate) setTemplate(name types.NamespacedName, shape *device.Shape) {
	if g.devices.templates[name] = shape; shape == nil {
		delete(g.devices.templates, name)
	}
	g.priceAll(g.devices.dependentsOf(reference{name, toTemplate}))
}
