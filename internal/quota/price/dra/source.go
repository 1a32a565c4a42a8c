package dra

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/contract"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
)

func wantsOf(r *price.Record) *device.Wants { return price.Detail[device.Wants](r) }

// Read implements engine.PriceSource.
func (*Source) Read(pod *corev1.Pod, r *price.Record) { price.AddDetail(r, device.WantsOf(pod)) }

// MayRaisePrice implements engine.PriceSource. A pod's claims cannot be changed.
func (*Source) MayRaisePrice(*price.Record) bool { return false }

// Applies implements engine.PriceSource.
func (s *Source) Applies(_ *engine.Tx, r *price.Record) bool {
	wants := wantsOf(r)
	if wants == nil || !s.served.Load() {
		return false
	}
	isClaim := func(use device.Use) bool { return use.Name != device.ExtendedUse }
	return slices.ContainsFunc(wants.Uses, isClaim) || len(s.Catalog.current.Backed(wants)) > 0
}

// Refresh implements engine.PriceSource.
func (s *Source) Refresh(tx *engine.Tx, pods []*price.Pod) []*price.Pod {
	for _, p := range pods {
		s.setPrice(p, s.newPodPrice(tx, p, s.prices[p], false))
	}
	return pods
}

// Part implements engine.PriceSource.
func (s *Source) Part(_ *engine.Tx, p *price.Pod) price.Part { return s.prices[p].part(p) }

// AddToReceipt implements engine.PriceSource.
func (s *Source) AddToReceipt(_ *engine.Tx, p *price.Pod, receipt *contract.Receipt) {
	receipt.Devices = s.prices[p].forReceipt(recordedBy(p.Receipt))
}

// PriceDraft implements engine.PriceSource.
func (s *Source) PriceDraft(_ context.Context, d *price.Draft) (part price.Part, _ error) {
	if wantsOf(d.Record) == nil {
		return part, nil
	}
	s.engine.View(func(tx *engine.Tx) {
		var old *podPrice
		if stored := tx.Pods.Get(d.Object.ID); stored != nil && stored.Object.Version.UID == d.Object.Version.UID {
			old = s.prices[stored]
		}
		part = s.newPodPrice(tx, &d.Pod, old, true).part(&d.Pod)
	})
	return part, nil
}
