package device

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/berth-dev/berth/internal/quota/ledger"
)

// Needs is the requests that the scheduler is to allocate devices for, if it puts a pod on a node.
type Needs struct {
	// Claims has those of each of the pod's claims.
	Claims [][]resourceapi.DeviceRequest `json:"claims,omitempty"`
	// Extended has the result of Catalog.Backed.
	Extended []resourceapi.DeviceRequest `json:"extended,omitempty"`
}

// Backs reports whether a key is the request for an extended resource that a class backs.
func (n Needs) Backs(key ledger.Key) bool {
	return slices.ContainsFunc(n.Extended, func(r resourceapi.DeviceRequest) bool {
		return corev1.DefaultResourceRequestsPrefix+r.Name == string(key)
	})
}

// Requests returns those that the shape was made from. They must not be changed.
func (s *Shape) Requests() []resourceapi.DeviceRequest { return s.source }

// HasSameDevices reports whether two versions of a claim have the same devices.
func (c *Claim) HasSameDevices(other *Claim) bool {
	return slices.EqualFunc(c.results, other.results, func(a, b resourceapi.DeviceRequestAllocationResult) bool {
		return a.Driver == b.Driver && a.Pool == b.Pool && a.Device == b.Device
	})
}

// NodesOf returns the node of each device of an allocated claim, with no name for one that is not on a known node.
func (c *Catalog) NodesOf(claim *Claim) (nodes []string) {
	for i := range claim.results {
		node := anyNode
		if d := c.Find(&claim.results[i]); d != nil {
			node = d.Node()
		}
		nodes = append(nodes, node)
	}
	return slices.Compact(nodes)
}

// A Stock is the devices of a catalog, and what is allocated of them at one moment.
type Stock struct {
	catalog *Catalog
	// slices has those of each node, and under anyNode those that are not of one node.
	slices    map[string][]*resourceapi.ResourceSlice
	allocated map[PoolID][]*resourceapi.DeviceRequestAllocationResult
}

// NewStock makes a Stock.
func NewStock(c *Catalog, claims []*Claim) *Stock {
	s := &Stock{catalog: c, slices: map[string][]*resourceapi.ResourceSlice{}, allocated: map[PoolID][]*resourceapi.DeviceRequestAllocationResult{}}
	for _, p := range c.pools {
		for _, slice := range p.Current {
			node := ptr.Deref(slice.Spec.NodeName, anyNode)
			s.slices[node] = append(s.slices[node], slice.ResourceSlice)
		}
	}
	for _, claim := range claims {
		for i := range claim.results {
			result := &claim.results[i]
			id := PoolID{result.Driver, result.Pool}
			s.allocated[id] = append(s.allocated[id], result)
		}
	}
	return s
}

// Unused returns the same devices, with nothing allocated.
func (s *Stock) Unused() *Stock { return &Stock{catalog: s.catalog, slices: s.slices} }

// Serves returns for how many pods with some claims, up to a number, the scheduler could allocate devices on a node.
func (s *Stock) Serves(ctx context.Context, node *corev1.Node, requests [][]resourceapi.DeviceRequest, most int) (pods int) {
	published, state, pools := slices.Concat(s.slices[node.Name], s.slices[anyNode]), NewAllocatedState(), sets.New[PoolID]()
	for _, slice := range published {
		pools.Insert(PoolID{slice.Spec.Driver, slice.Spec.Pool.Name})
	}
	for pool := range pools {
		for _, result := range s.allocated[pool] {
			AddAllocation(state, result)
		}
	}
	claims := make([]*resourceapi.ResourceClaim, len(requests))
	for i := range requests {
		claims[i] = &resourceapi.ResourceClaim{Spec: resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: requests[i]}}}
	}
	for ; pods < most && len(published) > 0; pods++ {
		allocations, _ := s.catalog.Allocate(ctx, state, published, node, claims) // the scheduler would fail likewise
		if len(allocations) == 0 {
			break
		}
		for _, allocation := range allocations {
			for i := range allocation.Devices.Results {
				AddAllocation(state, &allocation.Devices.Results[i])
			}
		}
	}
	return pods
}

// NewAllocatedState returns the scheduler's state for when nothing is allocated.
func NewAllocatedState() structured.AllocatedState {
	return structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
}

// AddAllocation adds one device of a claim to a state, as the scheduler does. Admin access takes nothing.
func AddAllocation(state structured.AllocatedState, result *resourceapi.DeviceRequestAllocationResult) {
	switch id := structured.MakeDeviceID(result.Driver, result.Pool, result.Device); {
	case ptr.Deref(result.AdminAccess, false):
	case result.ShareID == nil:
		state.AllocatedDevices.Insert(id)
	default:
		state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, result.ShareID))
		if result.ConsumedCapacity != nil {
			state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, result.ConsumedCapacity))
		}
	}
}
