//go:build linux

package hardware

import (
	"fmt"
	"slices"
)

// A stake is a device's on a place, and on all that is under it.
type stake struct {
	device string
	// rule is empty if a claim holds the device.
	rule string
	// lent is set for a companion, and common if that belongs to no hardware, as /dev/vfio/vfio does.
	lent, common bool
}

func (a stake) excludes(b stake) bool {
	if a.device == b.device {
		return a.rule != "" && b.rule != "" && a.rule != b.rule
	}
	return !a.lent || !b.lent || !a.common && a.rule != b.rule
}

// words says why the device with the other stake is skipped.
func (a stake) words(b stake) string {
	switch {
	case a.rule == "":
		return fmt.Sprintf("it overlaps %s, which a claim still holds", a.device)
	case a.device == b.device:
		return fmt.Sprintf("rule %s offers it", a.rule)
	case a.lent:
		return fmt.Sprintf("it comes with %s of rule %s, as a companion", a.device, a.rule)
	case b.lent:
		return fmt.Sprintf("a companion of it is part of %s of rule %s", a.device, a.rule)
	}
	return fmt.Sprintf("it overlaps %s of rule %s", a.device, a.rule)
}

// A register has the stakes on each place, and those on the places under it.
type register struct{ on, under map[string][]stake }

func newRegister() register { return register{map[string][]stake{}, map[string][]stake{}} }

func (r register) add(place string, s stake) {
	// Of a rule's loans of one place, the first stands for all.
	if s.lent && slices.ContainsFunc(r.on[place], func(other stake) bool { return other.lent && other.rule == s.rule }) {
		return
	}
	r.on[place] = append(r.on[place], s)
	for outer := range upward(place) {
		if outer != place {
			r.under[outer] = append(r.under[outer], s)
		}
	}
}

// conflict returns why a stake cannot be had, or nothing.
func (r register) conflict(place string, s stake) string {
	rivals := slices.Clone(r.under[place])
	for outer := range upward(place) {
		rivals = append(rivals, r.on[outer]...)
	}
	if i := slices.IndexFunc(rivals, s.excludes); i >= 0 {
		return rivals[i].words(s)
	}
	return ""
}
