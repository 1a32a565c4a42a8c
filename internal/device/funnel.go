package device

import (
	"context"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
)

// The names of the steps of a funnel, in their order.
const (
	StepPublished = "published"
	StepClass     = "class"
	StepSelector  = "selector"
	StepCapacity  = "capacity"
	StepUntainted = "untainted"
	StepFree      = "free"
	StepOneNode   = "oneNode"
)

// A Funnel follows the devices through the conditions of one request, or of one alternative of it.
type Funnel struct {
	Request string `json:"request"`
	Class   string `json:"class"`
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

// stop returns the first step that leaves too few, or nil.
func (f *Funnel) stop() *Step {
	if i := slices.IndexFunc(f.Steps, func(s Step) bool { return s.TooFew }); i >= 0 {
		return &f.Steps[i]
	}
	return nil
}

// A sieve is a Funnel with the devices behind its numbers.
type sieve struct {
	*Funnel
	*option
	constraints []resourceapi.DeviceConstraint
	devices     []sifted
	// matching is the number of steps that a device must pass for an option of all devices to need it.
	matching int
	// usable is the number of steps that look at single devices.
	usable int
	// unused is an incomplete pool with a device that passes the selectors, or nil.
	unused *pool
}

// A sifted device has passed some steps of a sieve.
type sifted struct {
	*device
	passed   int
	consumed capacities
	// fatal is set if the allocator would give up on meeting the device.
	fatal bool
}

// sieveOf passes every device of a complete pool through the steps. Without holdings it stops before "free".
func (c *Catalog) sieveOf(ctx context.Context, o *option, constraints []resourceapi.DeviceConstraint, held *holdings) *sieve {
	class := c.byName[o.DeviceClassName]
	s := &sieve{Funnel: &Funnel{Request: o.Name, Class: class.Name, Count: o.Count}, option: o}
	for _, constraint := range constraints {
		if len(constraint.Requests) == 0 || slices.Contains(constraint.Requests, o.Name) || slices.Contains(constraint.Requests, o.request) {
			s.constraints = append(s.constraints, constraint)
		}
	}
	s.addSteps(held != nil)

	var current []*slice
	for _, p := range c.pools {
		if p.complete() {
			current = append(current, p.current...)
		} else if s.unused == nil && slices.ContainsFunc(p.current, func(slice *slice) bool {
			return slices.Contains(slice.sift(ctx, class, o.Selectors), verdict{passed: len(class.Spec.Selectors) + len(o.Selectors)})
		}) {
			s.unused = p
		}
	}
	verdicts := make([][]verdict, len(current))
	inParallel(ctx, len(current), func(i int) { verdicts[i] = current[i].sift(ctx, class, o.Selectors) })
	var failures int
	for i, slice := range current {
		for j, v := range verdicts[i] {
			d := s.pass(ctx, &slice.devices[j], v, len(class.Spec.Selectors), held)
			if v.err != nil {
				if failures++; failures == 1 {
					s.Error = v.failure(class, o, d.device)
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

func (s *sieve) addStep(name, format string, args ...any) {
	s.Steps = append(s.Steps, Step{Name: name, Description: fmt.Sprintf(format, args...)})
}

func (s *sieve) addSteps(free bool) {
	s.addStep(StepPublished, "published")
	s.addStep(StepClass, "in class %s", s.Class)
	for i, selector := range s.Selectors {
		s.addStep(StepSelector, "passing selector %d: %s", i+1, Brief(expression(selector)))
	}
	if s.Capacity != nil {
		s.addStep(StepCapacity, "offering %s", spell(s.Capacity.Requests))
	}
	s.matching = len(s.Steps)
	s.addStep(StepUntainted, "untainted")
	if free {
		s.addStep(StepFree, "free")
	}
	s.usable = len(s.Steps)
}

// pass takes one device as far as it goes.
func (s *sieve) pass(ctx context.Context, d *device, v verdict, classSelectors int, held *holdings) sifted {
	result := sifted{device: d, passed: 1, fatal: v.err != nil}
	if v.passed < classSelectors {
		return result
	}
	if result.passed += 1 + v.passed - classSelectors; v.passed < classSelectors+len(s.Selectors) {
		return result
	}
	consumed, enough, err := s.consumption(ctx, d)
	switch result.consumed, result.fatal = consumed, err != nil; {
	case !enough && s.Capacity != nil:
	case s.blockingTaint(d) != nil:
		result.passed = s.matching
	case held != nil && (!enough || !s.admin && !held.free(d, consumed)):
		result.passed = s.matching + 1
	default:
		result.passed = s.usable
	}
	return result
}

// shortfall returns the first step that leaves too few of some devices, or nil.
func (s *sieve) shortfall(devices []sifted) *Step {
	for step := range s.usable {
		var left int
		for _, d := range devices {
			if d.passed > step {
				left++
			}
		}
		if left < s.need() {
			return &s.Steps[step]
		}
	}
	return nil
}

// together returns the most of a node's devices that the option could get.
func (s *sieve) together(devices []sifted) (most int) {
	var usable []*device
	for _, d := range devices {
		if d.passed == s.usable {
			usable = append(usable, d.device)
		} else if s.all() && d.passed >= s.matching {
			return 0
		}
	}
	most = len(usable)
	for _, constraint := range s.constraints {
		if name := constraint.MatchAttribute; name != nil {
			largest := 0
			for _, n := range tally(usable, string(*name)) {
				largest = max(largest, n)
			}
			most = min(most, largest)
		} else if name := constraint.DistinctAttribute; name != nil {
			most = min(most, len(tally(usable, string(*name))))
		}
	}
	if s.all() && most < len(usable) {
		return 0
	}
	return most
}

// addLastStep adds the step that looks at nodes, given the most devices that one of them has, and
// whether the pod may not run on some.
func (s *sieve) addLastStep(most int, excluded bool) {
	description := "on one node"
	if excluded {
		description += " that the pod may run on"
	}
	if s.all() {
		description += " where all that match are untainted and free"
	}
	s.Steps = append(s.Steps, Step{Name: StepOneNode, Description: description + spellConstraints(s.constraints), Devices: most})
}
