package dra

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A calculation works out one podPrice. It runs under the lock.
type calculation struct {
	source *Source
	pod    *price.Pod
	wants  *device.Wants
	result *podPrice
	// byClaim has the prices so far, by the name under which the ledger charges each once.
	byClaim map[string]ledger.Price
}

func (c *calculation) dependOn(kind dependencyKind, name string) dependency {
	d := dependency{NamespacedName: types.NamespacedName{Namespace: c.pod.Namespace, Name: name}, kind: kind}
	if kind == onEstimate {
		d.constraints = c.source.nodes.Constraints(c.pod.Record)
	}
	c.result.dependencies = append(c.result.dependencies, d)
	return d
}

func (c *calculation) claim(name string) *claim {
	return c.source.Claims.byName[types.NamespacedName{Namespace: c.pod.Namespace, Name: name}]
}

// add prices one entry of the pod's resourceClaims, given its last price.
//
// The claim that is known to be the pod's is charged under its own name, as it is for its other pods and for its
// allocation, so that it counts once. Any user can create a claim whose metadata names the pod as its owner, and such a
// claim may become the pod's. The pod pays for that too, but under a name of its own, so that it can never lower a charge.
func (c *calculation) add(use device.Use, last contract.ClaimPrice) {
	name, known, candidates := c.claimsFor(use)
	var (
		ofKnown, ofCandidates ledger.Price
		isStored              bool
	)
	for _, v := range slices.Concat(known, candidates) {
		cost := c.priceOf(use, v, last)
		if v.name == name {
			ofKnown = ofKnown.Max(cost)
		} else {
			ofCandidates = ofCandidates.Max(cost)
		}
		if !isStored && c.claim(v.name).stored == v {
			isStored = true
			c.result.uses[use.Name] = c.claimPrice(use, v.Shape, cost)
			if v.Allocated {
				c.result.allocated = append(c.result.allocated, use.Name)
			}
		}
	}
	if !isStored {
		switch {
		case !c.result.fixed:
			last = c.priceWithoutClaim(use)
		case c.wants.Bound && use.Name == device.ExtendedUse && use.Claim == "":
			last = c.priceFromPlugin(use, last)
		case last.Unmatched:
			shape, _ := c.shapeWithoutClaim(use)
			c.followUnmatched(use, shape, last)
		}
		c.result.uses[use.Name] = last
		if name != "" && len(candidates) == 0 {
			ofKnown = ofKnown.Max(ledger.Price(last.Price))
		} else {
			ofCandidates = ofCandidates.Max(ledger.Price(last.Price))
		}
	}
	c.byClaim[name] = c.byClaim[name].Max(ofKnown)
	c.byClaim[c.pod.Object.Version.UID+"/"+use.Name] = ofCandidates
	if use.Name == device.ExtendedUse {
		c.result.covered = c.source.Catalog.current.Covered(c.wants, ofKnown.Max(ofCandidates))
	}
}

// claimsFor returns the name and the versions of the claim that is known to serve an entry of the pod's resourceClaims,
// and the unallocated versions of the claims that only name the pod as their owner.
func (c *calculation) claimsFor(use device.Use) (name string, known, candidates []*claimVersion) {
	versionsOf := func(name string) []*claimVersion {
		// Nothing more is allocated for a pod that has its node, and the scheduler makes a new claim for extended
		// resources each time that it tries.
		return slices.DeleteFunc(slices.Clone(c.claim(name).versions()), func(v *claimVersion) bool {
			return !v.Allocated && (c.wants.Bound || use.Name == device.ExtendedUse)
		})
	}
	name = use.Claim
	if name != "" {
		c.dependOn(onClaim, name)
		known = versionsOf(name)
	}
	if use.Template == "" && use.Name != device.ExtendedUse {
		return name, known, nil
	}
	uid := types.UID(c.pod.Object.Version.UID)
	for _, other := range sets.List(c.source.Claims.byOwner[uid]) {
		for _, v := range versionsOf(other) {
			switch origin := v.Origin; {
			case origin == nil || origin.UID != uid || origin.Use != use.Name || c.wants.Names(other):
			case origin.Confirmed && len(known) == 0:
				name, known = other, versionsOf(other) // the pod's status is about to say so
			case !v.Allocated:
				candidates = append(candidates, v)
			}
		}
	}
	return name, known, slices.DeleteFunc(candidates, func(v *claimVersion) bool { return v.name == name })
}

func (c *calculation) priceOf(use device.Use, v *claimVersion, last contract.ClaimPrice) ledger.Price {
	switch {
	case v.Allocated && c.result.fixed && (v.partial || use.Name == device.ExtendedUse && c.source.Catalog.current.LeavesToPlugin(c.wants, v.Claim)):
		return v.price.Max(ledger.Price(last.Price))
	case v.Allocated:
		return v.price
	case !c.result.fixed:
		return c.estimate(use, v.Shape)
	case v.Shape.ID == last.Shape:
		c.followUnmatched(use, v.Shape, last)
		return ledger.Price(last.Price)
	default:
		return v.price
	}
}

// shapeWithoutClaim returns the requests of an entry of the pod's resourceClaims whose claim is not stored yet. If it
// returns nil, it says what is missing, unless the entry needs no claim.
func (c *calculation) shapeWithoutClaim(use device.Use) (shape *device.Shape, missing string) {
	switch {
	case use.Name == device.ExtendedUse:
		return extendedShape(c.source.Catalog.current, c.wants), ""
	case use.Template == "":
		return nil, device.Missing("ResourceClaim", use.Claim)
	}
	if shape = c.source.Claims.templates[c.dependOn(onTemplate, use.Template).NamespacedName]; shape == nil {
		return nil, device.Missing("ResourceClaimTemplate", use.Template)
	}
	return shape, ""
}

// extendedShape returns the requests for a pod's extended resources, or nil if no class backs any.
func extendedShape(catalog *device.Catalog, wants *device.Wants) *device.Shape {
	if requests := catalog.Backed(wants); len(requests) > 0 {
		return device.ShapeOf(requests)
	}
	return nil
}

func (c *calculation) priceWithoutClaim(use device.Use) contract.ClaimPrice {
	shape, missing := c.shapeWithoutClaim(use)
	if shape == nil {
		c.result.unknown.Add(use.Name, device.Unknown{Why: missing})
		return contract.ClaimPrice{}
	}
	return c.claimPrice(use, shape, c.estimate(use, shape))
}

// priceFromPlugin prices the extended resources of a pod that has its node and no claim for them, so that device plugins
// serve it. Nothing says which devices it has, so it keeps what it reserved. A pod that reserved nothing, as one that was
// created with a nodeName, pays what it would reserve now.
func (c *calculation) priceFromPlugin(use device.Use, last contract.ClaimPrice) contract.ClaimPrice {
	c.result.allocated = append(c.result.allocated, use.Name)
	if len(last.Price) > 0 {
		return last
	}
	catalog := c.source.Catalog.current
	shape := extendedShape(catalog, c.wants)
	if shape == nil {
		return last
	}
	// These requests have no selectors of their own, so the quote evaluates none and is quick enough for the lock.
	return contract.ClaimPrice{Shape: shape.ID, Price: charge.List(catalog.Quote(context.Background(), shape).Price)}
}

func (c *calculation) claimPrice(use device.Use, shape *device.Shape, cost ledger.Price) contract.ClaimPrice {
	unmatched := slices.ContainsFunc(c.result.unmatched, func(u unmatchedUse) bool { return u.name == use.Name && u.estimate.Name == shape.ID })
	return contract.ClaimPrice{Shape: shape.ID, Price: charge.List(cost), Unmatched: unmatched}
}

func (c *calculation) estimate(use device.Use, shape *device.Shape) ledger.Price {
	d := c.dependOn(onEstimate, shape.ID)
	quote := c.source.Estimates.get(d, shape)
	c.result.unknown.Add(use.Name, quote.Unknown)
	if len(quote.Price) > 0 {
		c.result.unknown.Add(use.Name, c.source.Catalog.current.Undefined(c.result.limitedKeys))
	}
	if quote.Unmatched.Why != "" {
		c.noteUnmatched(use, d, quote)
	}
	return quote.Price
}

// followUnmatched keeps up the estimate for a pod that was released before any device matched. The shape may be nil.
func (c *calculation) followUnmatched(use device.Use, shape *device.Shape, last contract.ClaimPrice) {
	if last.Unmatched && !c.wants.Bound && shape != nil && shape.ID == last.Shape {
		d := c.dependOn(onEstimate, shape.ID)
		c.noteUnmatched(use, d, c.source.Estimates.get(d, shape))
	}
}

func (c *calculation) noteUnmatched(use device.Use, estimate dependency, quote device.Quote) {
	c.result.unmatched = append(c.result.unmatched, unmatchedUse{use.Name, estimate, quote.Unmatched.Unknown(c.result.limitedKeys)})
}
