package dra

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/price"
)

// Needs implements nodes.Devices. A claim or a template that is missing is left out, since its pod is not released anyway.
func (s *Source) Needs(_ *engine.Tx, r *price.Record) (needs device.Needs, allocated bool) {
	wants := wantsOf(r)
	if wants == nil || !s.served.Load() {
		return needs, false
	}
	for _, use := range wants.Uses {
		shape := s.Claims.templates[types.NamespacedName{Namespace: r.Namespace, Name: use.Template}]
		if known := s.Claims.byName[types.NamespacedName{Namespace: r.Namespace, Name: use.Claim}]; known != nil && known.stored != nil {
			shape, allocated = known.stored.Shape, allocated || known.stored.Allocated
		}
		if shape != nil && use.Name != device.ExtendedUse {
			needs.Claims = append(needs.Claims, shape.Requests())
		}
	}
	needs.Extended = s.Catalog.current.Backed(wants)
	return needs, allocated
}

// Stock implements nodes.Devices.
func (s *Source) Stock(*engine.Tx) func() *device.Stock {
	var allocated []*device.Claim
	for _, known := range s.Claims.byName {
		if v := known.stored; v != nil && v.Allocated {
			allocated = append(allocated, v.Claim)
		}
	}
	catalog := s.Catalog.current
	return func() *device.Stock { return device.NewStock(catalog, allocated) }
}

// OnStockChange implements nodes.Devices.
func (s *Source) OnStockChange(changed func(tx *engine.Tx, node string)) { s.stockChanged = changed }

// followAllocation reports the nodes whose devices a claim has got or given back. Either version may be nil.
func (s *Source) followAllocation(tx *engine.Tx, old, now *claimVersion) {
	isAllocated := func(v *claimVersion) bool { return v != nil && v.Allocated }
	if isAllocated(old) && isAllocated(now) && old.version.UID == now.version.UID && old.HasSameDevices(now.Claim) {
		return
	}
	for _, v := range []*claimVersion{old, now} {
		if isAllocated(v) {
			for _, node := range s.Catalog.current.NodesOf(v.Claim) {
				s.stockChanged(tx, node)
			}
		}
	}
}
