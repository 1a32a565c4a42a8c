package gang

import (
	"cmp"
	"container/heap"
	"time"

	"github.com/berth-dev/berth/internal/quota/engine"
)

// timers is a heap of the gangs that have a wakeAt.
type timers []*Gang

func (h *timers) Len() int { return len(*h) }

func (h *timers) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	return cmp.Or(a.wakeAt.Compare(b.wakeAt), compareGangs(a, b)) < 0
}

func (h *timers) Swap(i, j int) {
	gangs := *h
	gangs[i], gangs[j] = gangs[j], gangs[i]
	gangs[i].timerIndex, gangs[j].timerIndex = i, j
}

func (h *timers) Push(value any) {
	g := value.(*Gang)
	g.timerIndex, *h = len(*h), append(*h, g)
}

func (h *timers) Pop() any {
	gangs, last := *h, len(*h)-1
	g := gangs[last]
	gangs[last], *h = nil, gangs[:last]
	return g
}

// setTimer has a gang described again at a time, unless that is zero.
func (t *Tracker) setTimer(tx *engine.Tx, g *Gang, at time.Time) {
	if !g.wakeAt.IsZero() {
		heap.Remove(&t.timers, g.timerIndex)
	}
	g.wakeAt = at
	if !at.IsZero() {
		heap.Push(&t.timers, g)
		tx.WakeBy(at)
	}
}

// runTimers describes the gangs whose time has come.
func (t *Tracker) runTimers(tx *engine.Tx) {
	for now := time.Now(); len(t.timers) > 0 && !t.timers[0].wakeAt.After(now); {
		g := t.timers[0]
		t.setTimer(tx, g, time.Time{})
		t.describe(tx, g)
	}
	if len(t.timers) > 0 {
		tx.WakeBy(t.timers[0].wakeAt)
	}
}
