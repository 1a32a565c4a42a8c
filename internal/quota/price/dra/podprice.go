package dra

import (
	"maps"
	"slices"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// A podPrice is what a pod pays for DRA devices.
type podPrice struct {
	// wasGated is set once the pod has been seen with a gate. fixed is set once the price of its unallocated claims no
	// longer follows the published devices.
	wasGated, fixed bool
	// limitedKeys has the device keys of the quotas in the pod's namespace.
	limitedKeys []ledger.Key
	// uses has the price of each entry in the pod's resourceClaims, by its name. allocated has the names of those that
	// have their devices, from a claim or from a device plugin.
	uses      map[string]contract.ClaimPrice
	allocated []string
	// unmatched has the entries that are priced by the number of their devices alone. otherwiseKnown is set if nothing
	// else is unknown about the price.
	unmatched      []unmatchedUse
	otherwiseKnown bool

	// claims, covered and unknown make the pod's price.Part.
	claims       []ledger.Claim
	covered      ledger.Price
	unknown      device.Unknown
	dependencies []dependency
}

func recordedBy(receipt *contract.Receipt) map[string]contract.ClaimPrice {
	if receipt == nil {
		return nil
	}
	return receipt.Devices
}

// newPodPrice prices a pod's devices, or returns nil if it has none. The old price may be nil. With fix set, nothing is estimated.
func (s *Source) newPodPrice(tx *engine.Tx, p *price.Pod, old *podPrice, fix bool) *podPrice {
	wants := wantsOf(p.Record)
	if wants == nil || !s.served.Load() || p.Finished || p.Overdue {
		return nil
	}
	if old == nil {
		old = &podPrice{}
	}
	now := &podPrice{
		wasGated: old.wasGated || p.Object.Waiting || !p.Charged(), limitedKeys: s.limitedKeys(tx, p.Namespace),
		uses: map[string]contract.ClaimPrice{},
	}
	if !p.Charged() {
		return now
	}
	earlier, recorded := old.uses, recordedBy(p.Receipt)
	if recorded != nil && !old.fixed {
		earlier = recorded
	}
	// The price of a pod that no gate has held goes on following the published devices, until the pod has a node.
	now.fixed = !p.Object.Waiting && (fix || old.fixed || now.wasGated || recorded != nil || wants.Bound)

	c := calculation{source: s, pod: p, wants: wants, result: now, byClaim: map[string]ledger.Price{}}
	for _, use := range wants.Uses {
		last := earlier[use.Name]
		last.Price = charge.List(charge.AllSpellings(ledger.Price(last.Price)))
		c.add(use, last)
	}
	now.otherwiseKnown = now.unknown.Why == ""
	if !s.unmatched.mayGo(p) {
		for _, use := range now.unmatched {
			now.unknown.Add(use.name, use.unknown)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.byClaim)) {
		if len(c.byClaim[name]) > 0 {
			now.claims = append(now.claims, ledger.Claim{Name: name, Price: c.byClaim[name]})
		}
	}
	return now
}

// part returns the price, which may be nil, as a part of the pod's whole price.
func (pp *podPrice) part(p *price.Pod) price.Part {
	if pp == nil {
		return price.Part{}
	}
	part := price.Part{Claims: pp.claims, Covered: pp.covered}
	// A released pod gets no device that admission has not priced, so its price is never unknown.
	if p.Object.Waiting {
		part.Unknown, part.UnknownKeys = pp.unknown.Why, pp.unknown.Keys
	}
	return part
}

// forReceipt returns what a pod's receipt should record, given what it does now. The receipt follows an allocation too,
// because the next leader cannot price a device that is no longer published.
func (pp *podPrice) forReceipt(recorded map[string]contract.ClaimPrice) map[string]contract.ClaimPrice {
	waiting := pp != nil && pp.wasGated && !pp.fixed
	if pp == nil || !waiting && len(pp.limitedKeys) == 0 {
		return recorded
	}
	uses := map[string]contract.ClaimPrice{}
	for name, use := range pp.uses {
		switch {
		case len(use.Price) == 0:
		case !waiting && recorded == nil && !slices.Contains(pp.allocated, name):
			return nil // a receipt would fix the price of a pod that no gate has held
		default:
			use.Price = charge.List(charge.FewestSpellings(ledger.Price(use.Price)))
			uses[name] = use
		}
	}
	return uses
}
