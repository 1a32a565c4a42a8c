package gate

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/charge"
	"github.com/berth-dev/berth/internal/quota/ledger"
)

// A basket is what a pod pays for DRA devices.
//
// While the pod waits, the price of an unallocated claim follows the published devices. The release
// fixes it. From then on it changes only with a write to a claim, which admission checks, so a larger
// device that is published later cannot take the pod past a limit.
type basket struct {
	// gated is set once the pod has been seen with a gate, and fixed once its prices are.
	gated, fixed bool
	// limits has the device keys of the quotas in the pod's namespace.
	limits []ledger.Key
	// lots has an entry for each use, by its name.
	lots map[string]lot

	shares []ledger.Share
	// extended is the part of the ordinary price that a share stands for, which the pod does not pay twice.
	extended   ledger.Price
	doubt      device.Doubt
	references []reference
}

// A lot is the price of one use of a pod, and the shape that it is for. It is a part of a receipt.
type lot struct {
	Shape string      `json:"shape"`
	Price charge.List `json:"price"`

	allocated bool
}

// fillBasket works out a pod's basket, and has the pod priced again when what it depends on changes.
func (g *Gate) fillBasket(p *pod) {
	old := p.basket
	if p.basket = g.newBasket(p, old, false); p.basket != nil {
		g.devices.pods.put(p.Namespace, p.Name, p)
		for _, r := range p.basket.references {
			g.devices.dependents.put(r, p.Name, p)
		}
	}
	g.dropReferences(p, old)
}

func (g *Gate) dropBasket(p *pod) {
	old := p.basket
	p.basket = nil
	g.dropReferences(p, old)
}

// dropReferences undoes what fillBasket did for an old basket, as far as the present one allows.
func (g *Gate) dropReferences(p *pod, old *basket) {
	if old == nil {
		return
	}
	d := &g.devices
	if p.basket == nil {
		d.pods.remove(p.Namespace, p.Name)
	}
	for _, r := range old.references {
		if p.basket == nil || !slices.Contains(p.basket.references, r) {
			if d.dependents.remove(r, p.Name); d.dependents[r] == nil {
				delete(d.estimates, r)
			}
		}
	}
}

// newBasket prices a pod's uses, or returns nil if it has none. The old basket may be nil. With fix set,
// nothing is estimated.
func (g *Gate) newBasket(p *pod, old *basket, fix bool) *basket {
	if p.wants == nil || !g.devices.served.Load() || p.finished || p.overdue {
		return nil
	}
	if old == nil {
		old = &basket{}
	}
	b := &basket{gated: old.gated || p.object.Waiting || !p.charged(), limits: g.deviceKeys(p.Namespace), lots: map[string]lot{}}
	if !p.charged() {
		return b
	}
	lots, receipted := old.lots, p.receipt.devices() != nil
	if receipted && !old.fixed {
		lots = p.receipt.Devices
	}
	// The price of a pod that no gate has held goes on following the published devices.
	b.fixed = !p.object.Waiting && (fix || old.fixed || b.gated || receipted || p.wants.Bound)
	f := filler{devices: &g.devices, pod: p, basket: b, prices: map[string]ledger.Price{}}
	for _, use := range p.wants.Uses {
		held := lots[use.Name]
		held.Price = charge.List(charge.AllSpellings(ledger.Price(held.Price)))
		f.add(use, held)
	}
	for _, name := range slices.Sorted(maps.Keys(f.prices)) {
		if len(f.prices[name]) > 0 {
			b.shares = append(b.shares, ledger.Share{Name: name, Price: f.prices[name]})
		}
	}
	return b
}

func (g *Gate) deviceKeys(namespace string) []ledger.Key {
	return g.ledger.Limits(namespace, g.devices.catalog.Charges)
}

// A filler fills one basket.
type filler struct {
	*devices
	pod    *pod
	basket *basket
	// prices has the shares so far.
	prices map[string]ledger.Price
}

func (f *filler) refer(kind referenceKind, name string) reference {
	r := reference{types.NamespacedName{Namespace: f.pod.Namespace, Name: name}, kind}
	f.basket.references = append(f.basket.references, r)
	return r
}

// add prices one use, whose lot so far is held.
//
// The claim that is known to be the pod's is a share under its own name, which other pods and the
// allocation have too. A claim that only says so may become the pod's, so the pod pays for it, but
// under a name that nobody else can use.
func (f *filler) add(use device.Use, held lot) {
	name, known, others := f.claimsFor(use)
	var (
		current           *claimVersion
		ofKnown, ofOthers ledger.Price
	)
	for _, v := range slices.Concat(known, others) {
		price := f.priceOf(use, v, held)
		if v.name == name {
			ofKnown = ofKnown.Max(price)
		} else {
			ofOthers = ofOthers.Max(price)
		}
		if current == nil && f.isStored(v) {
			current, f.basket.lots[use.Name] = v, lot{v.Shape.ID, charge.List(price), v.Allocated}
		}
	}
	if current == nil {
		if !f.basket.fixed {
			held = f.foresee(use)
		}
		if f.basket.lots[use.Name] = held; name != "" && len(others) == 0 {
			ofKnown = ofKnown.Max(ledger.Price(held.Price))
		} else {
			ofOthers = ofOthers.Max(ledger.Price(held.Price))
		}
	}
	f.prices[name] = f.prices[name].Max(ofKnown)
	f.prices[f.pod.object.Version.UID+"/"+use.Name] = ofOthers
	if use.Name == device.ExtendedUse {
		f.basket.extended = f.catalog.Covered(f.pod.wants, ofKnown.Max(ofOthers))
	}
}

func (f *filler) claim(name string) *claim {
	return f.claims[types.NamespacedName{Namespace: f.pod.Namespace, Name: name}]
}

func (f *filler) isStored(v *claimVersion) bool { return f.claim(v.name).stored == v }

// claimsFor returns the name and the versions of the claim that is known to serve a use, and the
// unallocated ones of those that only say so.
func (f *filler) claimsFor(use device.Use) (name string, known, others []*claimVersion) {
	versionsOf := func(name string) []*claimVersion {
		// Nothing more is allocated for a pod that has its node, and the scheduler makes a new claim for
		// extended resources each time that it tries.
		return slices.DeleteFunc(slices.Clone(f.claim(name).versions()), func(v *claimVersion) bool {
			return !v.Allocated && (f.pod.wants.Bound || use.Name == device.ExtendedUse)
		})
	}
	if name = use.Claim; name != "" {
		f.refer(toClaim, name)
		known = versionsOf(name)
	}
	if use.Template == "" && use.Name != device.ExtendedUse {
		return name, known, nil
	}
	uid := types.UID(f.pod.object.Version.UID)
	for _, other := range sets.List(f.made[uid]) {
		for _, v := range versionsOf(other) {
			switch origin := v.Origin; {
			case origin == nil || origin.UID != uid || origin.Use != use.Name || f.pod.wants.Names(other):
			case origin.Confirmed && len(known) == 0:
				name, known = other, versionsOf(other) // the pod's status is about to say so
			case !v.Allocated:
				others = append(others, v)
			}
		}
	}
	return name, known, slices.DeleteFunc(others, func(v *claimVersion) bool { return v.name == name })
}

func (f *filler) priceOf(use device.Use, v *claimVersion, held lot) ledger.Price {
	switch {
	case v.Allocated && v.partial && f.basket.fixed:
		return v.price.Max(ledger.Price(held.Price))
	case v.Allocated:
		return v.price
	case !f.basket.fixed:
		return f.quote(use, v.Shape)
	case v.Shape.ID == held.Shape:
		return ledger.Price(held.Price)
	default:
		return v.price
	}
}

// foresee prices a use that has no claim yet.
func (f *filler) foresee(use device.Use) lot {
	var shape *device.Shape
	switch {
	case use.Name == device.ExtendedUse:
		if requests := f.catalog.Backed(f.pod.wants); len(requests) > 0 {
			shape = device.ShapeOf(requests)
		}
	case use.Template == "":
		f.basket.doubt.Add(use.Name, device.Doubt{Why: device.Missing("ResourceClaim", use.Claim)})
	default:
		if shape = f.templates[f.refer(toTemplate, use.Template).NamespacedName]; shape == nil {
			f.basket.doubt.Add(use.Name, device.Doubt{Why: device.Missing("ResourceClaimTemplate", use.Template)})
		}
	}
	if shape == nil {
		return lot{}
	}
	return lot{Shape: shape.ID, Price: charge.List(f.quote(use, shape))}
}

func (f *filler) quote(use device.Use, shape *device.Shape) ledger.Price {
	quote := f.estimate(f.refer(toShape, shape.ID), shape)
	if f.basket.doubt.Add(use.Name, quote.Doubt); len(quote.Price) > 0 {
		f.basket.doubt.Add(use.Name, f.catalog.Undefined(f.basket.limits))
	}
	return quote.Price
}

// addTo returns a cost with the basket, which may be nil.
func (b *basket) addTo(cost ledger.Cost) ledger.Cost {
	if b != nil {
		cost.Price, cost.Shares = cost.Price.Minus(b.extended), b.shares
	}
	return cost
}

// recorded returns the lots for a receipt, given the pod's present one. They follow an allocation too,
// because the next controller cannot price a device that is no longer published.
func (b *basket) recorded(present *receipt) map[string]lot {
	held := b != nil && b.gated && !b.fixed
	if b == nil || !held && len(b.limits) == 0 {
		return present.devices()
	}
	lots := maps.Clone(b.lots)
	for name, l := range lots {
		switch {
		case len(l.Price) == 0:
			delete(lots, name)
		case !held && !l.allocated && present.devices() == nil:
			return nil // a receipt would fix the price of a pod that no gate has held
		default:
			l.Price = charge.List(charge.FewestSpellings(ledger.Price(l.Price)))
			lots[name] = l
		}
	}
	return lots
}
