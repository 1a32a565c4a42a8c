package dra

import (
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
	d := dependency{types.NamespacedName{Namespace: c.pod.Namespace, Name: name}, kind}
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
			c.result.uses[use.Name] = contract.ClaimPrice{Shape: v.Shape.ID, Price: charge.List(cost)}
			if v.Allocated {
				c.result.allocated = append(c.result.allocated, use.Name)
			}
		}
	}
	if !isStored {
		if !c.result.fixed {
			last = c.priceWithoutClaim(use)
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
	case v.Allocated && v.partial && c.result.fixed:
		return v.price.Max(ledger.Price(last.Price))
	case v.Allocated:
		return v.price
	case !c.result.fixed:
		return c.estimate(use, v.Shape)
	case v.Shape.ID == last.Shape:
		return ledger.Price(last.Price)
	default:
		return v.price
	}
}

// priceWithoutClaim prices an entry of the pod's resourceClaims whose claim is not stored yet.
func (c *calculation) priceWithoutClaim(use device.Use) contract.ClaimPrice {
	var shape *device.Shape
	switch {
	case use.Name == device.ExtendedUse:
		if requests := c.source.Catalog.current.Backed(c.wants); len(requests) > 0 {
			shape = device.ShapeOf(requests)
		}
	case use.Template == "":
		c.result.unknown.Add(use.Name, device.Unknown{Why: device.Missing("ResourceClaim", use.Claim)})
	default:
		shape = c.source.Claims.templates[c.dependOn(onTemplate, use.Template).NamespacedName]
		if shape == nil {
			c.result.unknown.Add(use.Name, device.Unknown{Why: device.Missing("ResourceClaimTemplate", use.Template)})
		}
	}
	if shape == nil {
		return contract.ClaimPrice{}
	}
	return contract.ClaimPrice{Shape: shape.ID, Price: charge.List(c.estimate(use, shape))}
}

func (c *calculation) estimate(use device.Use, shape *device.Shape) ledger.Price {
	quote := c.source.Estimates.get(c.dependOn(onEstimate, shape.ID), shape)
	c.result.unknown.Add(use.Name, quote.Unknown)
	if len(quote.Price) > 0 {
		c.result.unknown.Add(use.Name, c.source.Catalog.current.Undefined(c.result.limitedKeys))
	}
	return quote.Price
}
