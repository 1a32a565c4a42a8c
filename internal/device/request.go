package device

import (
	"context"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"
)

// A Subrequest is one way to meet a request: the request itself, or one of its alternatives.
type Subrequest struct {
	resourceapi.DeviceSubRequest // named as in an allocation's results
	// Parent is the name of the request.
	Parent      string
	AdminAccess bool
}

// SubrequestsOf returns the ways to meet a request, in order of preference. A request of an unknown kind has none.
func SubrequestsOf(request resourceapi.DeviceRequest) (subrequests []Subrequest) {
	if e := request.Exactly; e != nil {
		return []Subrequest{{resourceapi.DeviceSubRequest{
			Name: request.Name, DeviceClassName: e.DeviceClassName, Selectors: e.Selectors, AllocationMode: e.AllocationMode,
			Count: e.Count, Tolerations: e.Tolerations, Capacity: e.Capacity,
		}, request.Name, ptr.Deref(e.AdminAccess, false)}}
	}
	for _, alternative := range request.FirstAvailable {
		alternative.Name = request.Name + "/" + alternative.Name
		subrequests = append(subrequests, Subrequest{DeviceSubRequest: alternative, Parent: request.Name})
	}
	return subrequests
}

// WantsAll reports whether the subrequest is for all the devices that match on a node.
func (o *Subrequest) WantsAll() bool { return o.AllocationMode == resourceapi.DeviceAllocationModeAll }

// MinDevices returns the fewest devices that meet the subrequest.
func (o *Subrequest) MinDevices() int { return int(max(o.Count, 1)) }

// BlockingTaint returns a taint that keeps a device from the subrequest, or nil.
func (o *Subrequest) BlockingTaint(d *Device) *resourceapi.DeviceTaint {
	for i, taint := range d.Taints {
		blocks := taint.Effect == resourceapi.DeviceTaintEffectNoSchedule || taint.Effect == resourceapi.DeviceTaintEffectNoExecute
		tolerates := func(t resourceapi.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) }
		if blocks && !slices.ContainsFunc(o.Tolerations, tolerates) {
			return &d.Taints[i]
		}
	}
	return nil
}

// A SelectorResult says how many selectors a device passes, those of the class first. If Err is set, the next
// one could not be evaluated.
type SelectorResult struct {
	Passed int
	Err    error
}

// Expression returns the CEL expression of a selector.
func Expression(selector resourceapi.DeviceSelector) string {
	return ptr.Deref(selector.CEL, resourceapi.CELDeviceSelector{}).Expression
}

// Evaluate returns the result of a class's selectors, and then a request's own, on each device of a slice.
// The list must not be changed, and is not valid if the context has ended.
func (s *Slice) Evaluate(ctx context.Context, class *resourceapi.DeviceClass, own []resourceapi.DeviceSelector) []SelectorResult {
	key := class.Name
	for _, selector := range own {
		key += "\x00" + Expression(selector)
	}
	if known, found := s.results.Get(key); found {
		return known.([]SelectorResult)
	}
	results, selectors, first := make([]SelectorResult, len(s.Devices)), class.Spec.Selectors, 0
	if len(own) > 0 {
		results, selectors, first = slices.Clone(s.Evaluate(ctx, class, nil)), own, len(selectors)
	}
	for step, selector := range selectors {
		program := compileSelector(Expression(selector))
		for i := range results {
			if v := &results[i]; v.Passed == first+step && ctx.Err() == nil {
				var passes bool
				passes, v.Err = s.Devices[i].matches(ctx, program)
				if passes {
					v.Passed++
				}
			}
		}
	}
	if ctx.Err() == nil {
		s.results.Add(key, results)
	}
	return results
}

func (d *Device) matches(ctx context.Context, program cel.CompilationResult) (bool, error) {
	if program.Error != nil {
		return false, program.Error
	}
	passes, _, err := program.DeviceMatches(ctx, cel.Device{
		Driver: d.Slice.Spec.Driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity,
	})
	return passes, err
}

// Failure says which selector could not be evaluated on a device, and why.
func (v SelectorResult) Failure(class *resourceapi.DeviceClass, o *Subrequest, d *Device) string {
	number, owner, selectors := v.Passed, " of DeviceClass "+class.Name, class.Spec.Selectors
	if number >= len(selectors) {
		number, owner, selectors = number-len(selectors), "", o.Selectors
	}
	return fmt.Sprintf("selector %d%s (%s) fails on device %s: %s",
		number+1, owner, Brief(Expression(selectors[number])), d, Brief(v.Err.Error()))
}
