package diagnosis

import (
	"context"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/berth-dev/berth/internal/device"
	"github.com/berth-dev/berth/internal/device/inventory"
)

// The names of the steps of a Request, in their order.
const (
	StepPublished = "published"
	StepClass     = "class"
	StepSelector  = "selector"
	StepCapacity  = "capacity"
	StepUntainted = "untainted"
	StepFree      = "free"
	StepOneNode   = "oneNode"
)

// A Request counts the devices that are left after each condition of one request, or of one alternative of it.
type Request struct {
	Name  string `json:"request"`
	Class string `json:"class"`
	// Count is zero if the request is for all the devices that match on a node.
	Count int64  `json:"count,omitempty"`
	Steps []Step `json:"steps"`
	// NearestMiss says what the first step that leaves too few has turned away.
	NearestMiss string `json:"nearestMiss,omitempty"`
	// Error names a device on which a selector cannot be evaluated. The scheduler gives up when it meets one.
	Error string `json:"error,omitempty"`
}

// A Step is one condition, and how many devices meet it and all before it.
type Step struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Devices     int    `json:"devices"`
	// TooFew marks the first step that leaves too few.
	TooFew bool `json:"tooFew,omitempty"`
}

// shortStep returns the first step that leaves too few, or nil.
func (f *Request) shortStep() *Step {
	if i := slices.IndexFunc(f.Steps, func(s Step) bool { return s.TooFew }); i >= 0 {
		return &f.Steps[i]
	}
	return nil
}

// A filter applies the steps of a Request to the devices, and remembers how far each got.
type filter struct {
	*Request
	*device.Subrequest
	constraints []resourceapi.DeviceConstraint
	devices     []filteredDevice
	// matching is the number of steps that a device must pass to be one of those that allocation mode All must have.
	matching int
	// usable is the number of steps that look at single devices.
	usable int
	// incompletePool is an incomplete pool with a device that passes the selectors, or nil.
	incompletePool *device.Pool
}

// A filteredDevice is a device, and how many steps of a filter it has passed.
type filteredDevice struct {
	*device.Device
	passed   int
	consumed device.Capacities
	// fatal is set if the allocator would give up on meeting the device.
	fatal bool
}

// newFilter passes every device of a complete pool through the steps. Without allocations it stops before "free".
func newFilter(ctx context.Context, c *device.Catalog, o *device.Subrequest, constraints []resourceapi.DeviceConstraint,
	allocations *inventory.Allocations,
) *filter {
	class := c.Class(o.DeviceClassName)
	s := &filter{Request: &Request{Name: o.Name, Class: class.Name, Count: o.Count}, Subrequest: o}
	for _, constraint := range constraints {
		if names := constraint.Requests; len(names) == 0 || slices.Contains(names, o.Name) || slices.Contains(names, o.Parent) {
			s.constraints = append(s.constraints, constraint)
		}
	}
	s.addSteps(allocations != nil)

	var current []*device.Slice
	for _, p := range c.Pools() {
		if p.Complete() {
			current = append(current, p.Current...)
		} else if s.incompletePool == nil && slices.ContainsFunc(p.Current, func(slice *device.Slice) bool {
			passedAll := device.SelectorResult{Passed: len(class.Spec.Selectors) + len(o.Selectors)}
			return slices.Contains(slice.Evaluate(ctx, class, o.Selectors), passedAll)
		}) {
			s.incompletePool = p
		}
	}
	results := make([][]device.SelectorResult, len(current))
	inParallel(ctx, len(current), func(i int) { results[i] = current[i].Evaluate(ctx, class, o.Selectors) })
	var failures int
	for i, slice := range current {
		for j, v := range results[i] {
			d := s.pass(ctx, &slice.Devices[j], v, len(class.Spec.Selectors), allocations)
			if v.Err != nil {
				failures++
				if failures == 1 {
					s.Error = v.Failure(class, o, d.Device)
				}
			}
			for step := range d.passed {
				s.Steps[step].Devices++
			}
			s.devices = append(s.devices, d)
		}
	}
	if failures > 1 {
		s.Error += fmt.Sprintf(" (and on %d more)", failures-1)
	}
	return s
}

func (s *filter) addStep(name, format string, args ...any) {
	s.Steps = append(s.Steps, Step{Name: name, Description: fmt.Sprintf(format, args...)})
}

func (s *filter) addSteps(free bool) {
	s.addStep(StepPublished, "published")
	s.addStep(StepClass, "in class %s", s.Class)
	for i, selector := range s.Selectors {
		s.addStep(StepSelector, "passing selector %d: %s", i+1, device.Brief(device.Expression(selector)))
	}
	if s.Capacity != nil {
		s.addStep(StepCapacity, "offering %s", formatCapacities(s.Capacity.Requests))
	}
	s.matching = len(s.Steps)
	s.addStep(StepUntainted, "untainted")
	if free {
		s.addStep(StepFree, "free")
	}
	s.usable = len(s.Steps)
}

// pass takes one device as far as it goes.
func (s *filter) pass(ctx context.Context, d *device.Device, v device.SelectorResult, classSelectors int,
	allocations *inventory.Allocations,
) filteredDevice {
	result := filteredDevice{Device: d, passed: 1, fatal: v.Err != nil}
	if v.Passed < classSelectors {
		return result
	}
	result.passed += 1 + v.Passed - classSelectors
	if v.Passed < classSelectors+len(s.Selectors) {
		return result
	}
	consumed, enough, err := s.Consumption(ctx, d)
	result.consumed, result.fatal = consumed, err != nil
	switch {
	case !enough && s.Capacity != nil:
	case s.BlockingTaint(d) != nil:
		result.passed = s.matching
	case allocations != nil && (!enough || !s.AdminAccess && !allocations.CanAllocate(d, consumed)):
		result.passed = s.matching + 1
	default:
		result.passed = s.usable
	}
	return result
}

// firstShortStep returns the first step that leaves too few of some devices, or nil.
func (s *filter) firstShortStep(devices []filteredDevice) *Step {
	for step := range s.usable {
		var left int
		for _, d := range devices {
			if d.passed > step {
				left++
			}
		}
		if left < s.MinDevices() {
			return &s.Steps[step]
		}
	}
	return nil
}

// mostOnOneNode returns the most of a node's devices that the subrequest could get.
func (s *filter) mostOnOneNode(devices []filteredDevice) (most int) {
	var usable []*device.Device
	for _, d := range devices {
		if d.passed == s.usable {
			usable = append(usable, d.Device)
		} else if s.WantsAll() && d.passed >= s.matching {
			return 0
		}
	}
	most = len(usable)
	for _, constraint := range s.constraints {
		if name := constraint.MatchAttribute; name != nil {
			largest := 0
			for _, n := range countByAttribute(usable, string(*name)) {
				largest = max(largest, n)
			}
			most = min(most, largest)
		} else if name := constraint.DistinctAttribute; name != nil {
			most = min(most, len(countByAttribute(usable, string(*name))))
		}
	}
	if s.WantsAll() && most < len(usable) {
		return 0
	}
	return most
}

// addLastStep adds the step that looks at nodes, given the most devices that one of them has, and
// whether the pod may not run on some.
func (s *filter) addLastStep(most int, excluded bool) {
	description := "on one node"
	if excluded {
		description += " that the pod may run on"
	}
	if s.WantsAll() {
		description += " where all that match are untainted and free"
	}
	s.Steps = append(s.Steps, Step{Name: StepOneNode, Description: description + formatConstraints(s.constraints), Devices: most})
}
