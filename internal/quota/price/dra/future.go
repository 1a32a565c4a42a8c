package dra

import (
	"context"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

// PriceFuturePod returns the price of a pod that does not exist yet, with the devices that it would get for itself. It
// leaves out the claims that the pod names, since those are shared.
//
// If the devices are not priced yet, it returns a function instead. The caller runs that without the lock, and asks again.
func (s *Source) PriceFuturePod(tx *engine.Tx, r *price.Record) (total ledger.Price, prepare func(context.Context)) {
	total = r.Object.Cost.Price
	wants, catalog := wantsOf(r), s.Catalog.current
	if wants == nil || !s.served.Load() || len(s.limitedKeys(tx, r.Namespace)) == 0 {
		return total, nil
	}
	var unpriced []*device.Shape
	for _, use := range wants.Uses {
		shape := s.Claims.templates[types.NamespacedName{Namespace: r.Namespace, Name: use.Template}]
		if use.Name == device.ExtendedUse {
			shape = extendedShape(catalog, wants)
		}
		if shape == nil {
			continue
		}
		quote, final := catalog.QuickQuote(shape)
		if !final {
			unpriced = append(unpriced, shape)
		}
		quote = s.forConstraints(quote, s.nodes.Constraints(r))
		if use.Name == device.ExtendedUse {
			total = total.Minus(catalog.Covered(wants, quote.Price))
		}
		total = total.Plus(quote.Price)
	}
	if len(unpriced) == 0 {
		return total, nil
	}
	return total, func(ctx context.Context) {
		for _, shape := range unpriced {
			catalog.Quote(ctx, shape) // the catalog remembers it
		}
	}
}
