package device

import (
	"context"
	"fmt"
	"slices"
	"sync"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"
)

// An option is one way to meet a request: the request itself, or one of its alternatives.
type option struct {
	resourceapi.DeviceSubRequest // named as in an allocation's results
	request                      string
	admin                        bool
}

func optionsOf(request resourceapi.DeviceRequest) (options []option) {
	if e := request.Exactly; e != nil {
		return []option{{resourceapi.DeviceSubRequest{
			Name: request.Name, DeviceClassName: e.DeviceClassName, Selectors: e.Selectors, AllocationMode: e.AllocationMode,
			Count: e.Count, Tolerations: e.Tolerations, Capacity: e.Capacity,
		}, request.Name, ptr.Deref(e.AdminAccess, false)}}
	}
	for _, alternative := range request.FirstAvailable {
		alternative.Name = request.Name + "/" + alternative.Name
		options = append(options, option{DeviceSubRequest: alternative, request: request.Name})
	}
	return options
}

func (o *option) all() bool { return o.AllocationMode == resourceapi.DeviceAllocationModeAll }

// need returns the fewest devices that meet the option.
func (o *option) need() int { return int(max(o.Count, 1)) }

// blockingTaint returns a taint that keeps a device from the option, or nil.
func (o *option) blockingTaint(d *device) *resourceapi.DeviceTaint {
	for i, taint := range d.Taints {
		blocks := taint.Effect == resourceapi.DeviceTaintEffectNoSchedule || taint.Effect == resourceapi.DeviceTaintEffectNoExecute
		if blocks && !slices.ContainsFunc(o.Tolerations, func(t resourceapi.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, taint) }) {
			return &d.Taints[i]
		}
	}
	return nil
}

// programs is made on first use, since that takes longer than the start of most commands.
var programs = sync.OnceValue(func() *cel.Cache { return cel.NewCache(keptQuotes, cel.Features{EnableConsumableCapacity: true}) })

// A verdict says how many selectors a device passes, those of the class first. If err is set, the next
// one could not be evaluated.
type verdict struct {
	passed int
	err    error
}

func expression(selector resourceapi.DeviceSelector) string {
	return ptr.Deref(selector.CEL, resourceapi.CELDeviceSelector{}).Expression
}

// sift returns the verdict on each device of a slice. It is not valid if the context has ended.
func (s *slice) sift(ctx context.Context, class *resourceapi.DeviceClass, own []resourceapi.DeviceSelector) []verdict {
	key := class.Name
	for _, selector := range own {
		key += "\x00" + expression(selector)
	}
	if known, found := s.verdicts.Get(key); found {
		return known.([]verdict)
	}
	verdicts, selectors, first := make([]verdict, len(s.devices)), class.Spec.Selectors, 0
	if len(own) > 0 {
		verdicts, selectors, first = slices.Clone(s.sift(ctx, class, nil)), own, len(selectors)
	}
	for step, selector := range selectors {
		program := programs().GetOrCompile(expression(selector))
		for i := range verdicts {
			if v := &verdicts[i]; v.passed == first+step && ctx.Err() == nil {
				var passes bool
				if passes, v.err = s.devices[i].matches(ctx, program); passes {
					v.passed++
				}
			}
		}
	}
	if ctx.Err() == nil {
		s.verdicts.Add(key, verdicts)
	}
	return verdicts
}

func (d *device) matches(ctx context.Context, program cel.CompilationResult) (bool, error) {
	if program.Error != nil {
		return false, program.Error
	}
	passes, _, err := program.DeviceMatches(ctx, cel.Device{
		Driver: d.slice.Spec.Driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity,
	})
	return passes, err
}

// failure says which selector could not be evaluated on a device, and why.
func (v verdict) failure(class *resourceapi.DeviceClass, o *option, d *device) string {
	number, owner, selectors := v.passed, " of DeviceClass "+class.Name, class.Spec.Selectors
	if number >= len(selectors) {
		number, owner, selectors = number-len(selectors), "", o.Selectors
	}
	return fmt.Sprintf("selector %d%s (%s) fails on device %s: %s", number+1, owner, Brief(expression(selectors[number])), d, Brief(v.err.Error()))
}
