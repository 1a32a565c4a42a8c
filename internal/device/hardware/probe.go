//go:build linux

package hardware

import (
	"maps"
	"time"
)

// probeLife is how long an answer stands that is too dear to get at every scan. In the moment that a disk is
// opened exclusively, somebody else's mount would fail, and a node can have hundreds of network namespaces.
const probeLife = 30 * time.Second

const onlyRoot = "may be in use, which only root can tell"

// A probe says how a place is in use, or what a disk holds.
type probe struct {
	at  time.Time
	use string
}

// Forget makes the next survey ask everything afresh.
func (m *Machine) Forget() { clear(m.probes) }

func (m *Machine) forgetOld() {
	maps.DeleteFunc(m.probes, func(_ string, p probe) bool { return time.Since(p.at) > probeLife })
}

// remembered answers from the last probe of a place, while that stands.
func (m *Machine) remembered(place string, use func() string) string {
	if _, found := m.probes[place]; !found {
		m.probes[place] = probe{time.Now(), use()}
	}
	return m.probes[place].use
}
