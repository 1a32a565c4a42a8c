//go:build linux

package hardware

import (
	"maps"
	"slices"
)

// A History says which namespaces could write to a machine's disks, and which disks are known to be empty. If it is
// lost, the disks are read again, and a rule's allowDataFor alone decides who gets their data.
type History struct {
	// Uses has the oldest first. Each replaces those that it covers.
	Uses []Use `json:"uses,omitempty"`
	// Empty has the disks that were read to their end and found empty. The key is the result of stampOf at that time.
	Empty map[string]Disk `json:"empty,omitempty"`
}

// A Use says whose data a disk may hold.
type Use struct {
	Disk
	// Namespace is that of a claim that could write to it. It is unset for a partition that was found empty since.
	Namespace string `json:"namespace,omitempty"`
}

// RecordUse notes that a namespace can write to some disks.
func (m *Machine) RecordUse(disks []Disk, namespace string) {
	for _, d := range disks {
		if d.Hidden {
			continue // it could never be found empty again
		}
		m.History.note(Use{d, namespace})
		// The kernel does not count what is written by passthrough commands, so a stamp proves nothing now.
		maps.DeleteFunc(m.History.Empty, func(_ string, other Disk) bool { return d.SharesSectors(other) })
		m.stopReadings(func(r *reading) bool { return d.SharesSectors(r.disk) })
	}
}

// note adds a use. That of no namespace is kept only to make an exception from an older use of a larger area.
func (h *History) note(use Use) {
	h.Uses = slices.DeleteFunc(h.Uses, func(old Use) bool { return use.covers(old.Disk) })
	if use.Namespace != "" || slices.ContainsFunc(h.Uses, func(old Use) bool { return use.overlaps(old.Disk) }) {
		h.Uses = append(h.Uses, use)
	}
}

// WrittenByOtherThan reports whether another namespace could write to any part of a disk since that was last found empty.
func (h *History) WrittenByOtherThan(namespace string, d Disk) bool {
	for _, use := range slices.Backward(h.Uses) {
		if use.overlaps(d) && use.Namespace != "" && use.Namespace != namespace {
			return true
		}
		if use.covers(d) {
			break
		}
	}
	return false
}
