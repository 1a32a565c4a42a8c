package device

import (
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/dynamic-resource-allocation/structured"
)

// features has all that Kubernetes 1.37 has on by default. Where one is off, the API server drops its fields.
var features = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true,
	DeviceBindingAndStatus: true, ConsumableCapacity: true, FractionalCapacityRange: true,
}

// classLister gives the allocator its classes.
type classLister map[string]*resourceapi.DeviceClass

func (l classLister) List() ([]*resourceapi.DeviceClass, error) {
	return slices.Collect(maps.Values(l)), nil
}

func (l classLister) Get(name string) (*resourceapi.DeviceClass, error) {
	if l[name] == nil {
		return nil, errors.New(Missing("DeviceClass", name))
	}
	return l[name], nil
}

// Allocate asks the scheduler's allocator, with the catalog's classes. No results and no error mean that the claims do not fit.
func (c *Catalog) Allocate(ctx context.Context, state structured.AllocatedState, published []*resourceapi.ResourceSlice,
	node *corev1.Node, claims []*resourceapi.ResourceClaim,
) ([]resourceapi.AllocationResult, error) {
	return allocate(ctx, c.byName, state, published, node, claims)
}

func allocate(ctx context.Context, classes classLister, state structured.AllocatedState, published []*resourceapi.ResourceSlice,
	node *corev1.Node, claims []*resourceapi.ResourceClaim,
) ([]resourceapi.AllocationResult, error) {
	allocator, err := structured.NewAllocator(ctx, features, state, classes, published, celCache())
	if err != nil {
		return nil, err
	}
	return allocator.Allocate(ctx, node, claims)
}

// Capacities has an amount for each of some capacities of a device.
type Capacities = map[resourceapi.QualifiedName]resource.Quantity

// Consumption reports whether a device, if nobody used it, would have the capacity that a subrequest asks for.
// For a device that can be shared it also returns what the subrequest would take.
func (o *Subrequest) Consumption(ctx context.Context, d *Device) (taken Capacities, enough bool, err error) {
	if !d.Shareable() {
		if o.Capacity != nil {
			for name, asked := range o.Capacity.Requests {
				if has, found := d.Capacity[name]; !found || asked.Cmp(has.Value) > 0 {
					return nil, false, nil
				}
			}
		}
		return nil, true, nil
	}
	// The rules for rounding a request are not exported, so the allocator is offered this device alone.
	alone := &resourceapi.ResourceSlice{Spec: resourceapi.ResourceSliceSpec{
		AllNodes: new(true), Pool: resourceapi.ResourcePool{ResourceSliceCount: 1},
		Devices: []resourceapi.Device{{Name: d.Name, AllowMultipleAllocations: new(true), Capacity: d.Capacity}},
	}}
	claim := &resourceapi.ResourceClaim{}
	claim.Spec.Devices.Requests = []resourceapi.DeviceRequest{{Name: o.Name, Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: o.DeviceClassName, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: 1, Capacity: o.Capacity,
	}}}
	results, err := allocate(ctx, classLister{o.DeviceClassName: {}}, structured.AllocatedState{},
		[]*resourceapi.ResourceSlice{alone}, &corev1.Node{}, []*resourceapi.ResourceClaim{claim})
	if len(results) == 0 {
		return nil, false, err
	}
	return results[0].Devices.Results[0].ConsumedCapacity, true, nil
}
