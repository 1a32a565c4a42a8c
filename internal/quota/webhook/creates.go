package webhook

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-dev/berth/internal/quota/engine"
	"github.com/berth-dev/berth/internal/quota/ledger"
	"github.com/berth-dev/berth/internal/quota/price"
)

const (
	// createTime is how long a pod may take from the mutating webhook to validation or, if it was gated, to the watch.
	// A create that fails on the way keeps its place in the queue for that long.
	createTime = 5 * time.Second
	// startPause lets the watch show the pods that were gated before this leader could hear of them.
	startPause = time.Second
)

// createState is the mutating webhook's answer to a create.
type createState int

const (
	// gated holds the pod's place in the queue, and its room if it fits, until the watch shows the pod.
	gated createState = iota
	// gatedWithoutRoom holds neither, as for a pod whose price is not known yet. So that no later pod passes it, all
	// pods under the same quotas are gated until the watch shows it.
	gatedWithoutRoom
	// ungated holds the pod's room until validation.
	ungated
)

// A create is a pod that the mutating webhook has seen, and that is neither validated nor stored yet. A placeholder for
// it stands last in the ledger's queue, and takes room as the pod would.
type create struct {
	key    price.CreateKey
	state  createState
	object ledger.Object
	// room is the ledger's last decision to let it go.
	room  ledger.Hold
	timer *time.Timer
}

func (c *create) hasRoom(tx *engine.Tx) bool { return tx.Ledger.Holds(c.room) }

// serial orders creates by their time.
func (c *create) serial() uint64 { return c.object.Version.Revision }

func anyCreate(*create) bool   { return true }
func isGated(c *create) bool   { return c.state != ungated }
func isUngated(c *create) bool { return c.state == ungated }

// creates has the creates under way, and knows when no pod may go without the gate. The engine's lock guards it.
type creates struct {
	byKey      map[price.CreateKey][]*create
	byID       map[ledger.ID]*create
	lastSerial uint64
	// withoutRoom counts the creates that are gatedWithoutRoom, by namespace, and ungated those in that state.
	withoutRoom map[string]int
	ungated     int
	// unseen has the namespaces where a gated create timed out, each with the last serial at that time. Either the create
	// failed, or the watch is behind. Once the watch shows the pod of a later create, it is not behind.
	unseen map[string]uint64
	// Every pod is gated until the time in opens, in a namespace until its time in gateAllUntil, and once closed is set.
	opens        time.Time
	gateAllUntil map[string]time.Time
	closed       bool
}

func newCreates(e *engine.Engine) *creates {
	all := &creates{
		byKey: map[price.CreateKey][]*create{}, byID: map[ledger.ID]*create{},
		withoutRoom: map[string]int{}, unseen: map[string]uint64{}, gateAllUntil: map[string]time.Time{},
	}
	e.AddHandlers(engine.Handlers{
		Started: func(*engine.Tx) { all.opens = time.Now().Add(startPause) },
		Decided: func(_ *engine.Tx, room ledger.Hold) {
			if c := all.byID[room.ID]; c != nil {
				c.room = room
			}
		},
		PodChanged: func(tx *engine.Tx, p *price.Pod, old *price.Record) {
			if old == nil {
				all.stored(tx, p.CreateKey)
			}
		},
	})
	return all
}

// add queues a pod that is being created, and has the ledger decide. The create starts as gated.
func (all *creates) add(tx *engine.Tx, key price.CreateKey, pod ledger.Object) *create {
	all.lastSerial++
	placeholder := fmt.Sprint("create-", all.lastSerial)
	c := &create{key: key, object: ledger.Object{
		ID:      ledger.ID{Resource: placeholder, Namespace: pod.ID.Namespace, Name: pod.ID.Name},
		Version: ledger.Version{UID: placeholder, Revision: all.lastSerial},
		Cost:    pod.Cost, Waiting: true, Placeholder: true, Priority: pod.Priority, Created: math.MaxInt64,
	}}
	c.timer = tx.After(createTime, func(tx *engine.Tx) { all.timeOut(tx, c) })
	all.byKey[key], all.byID[c.object.ID] = append(all.byKey[key], c), c
	tx.Ledger.Observe(c.object)
	tx.Decide()
	return c
}

func (all *creates) setState(c *create, state createState) {
	all.count(c, -1)
	c.state = state
	all.count(c, 1)
}

func (all *creates) count(c *create, delta int) {
	switch namespace := c.object.ID.Namespace; c.state {
	case ungated:
		all.ungated += delta
	case gatedWithoutRoom:
		all.withoutRoom[namespace] += delta
		if all.withoutRoom[namespace] == 0 {
			delete(all.withoutRoom, namespace)
		}
	}
}

// end forgets a create, which may be nil or have ended.
func (all *creates) end(tx *engine.Tx, c *create) {
	if c == nil || all.byID[c.object.ID] != c {
		return
	}
	c.timer.Stop()
	delete(all.byID, c.object.ID)
	all.byKey[c.key] = slices.DeleteFunc(all.byKey[c.key], func(other *create) bool { return other == c })
	if len(all.byKey[c.key]) == 0 {
		delete(all.byKey, c.key)
	}
	all.count(c, -1)
	tx.Ledger.Forget(c.object.ID)
}

func (all *creates) timeOut(tx *engine.Tx, c *create) {
	if isGated(c) && all.byID[c.object.ID] == c {
		all.unseen[c.object.ID.Namespace] = all.lastSerial
	}
	all.end(tx, c)
}

// stored ends the create, if there is one, of a gated pod that the watch has shown.
func (all *creates) stored(tx *engine.Tx, key price.CreateKey) {
	c := all.find(key, isGated)
	if c == nil {
		return
	}
	all.end(tx, c)
	maps.DeleteFunc(all.unseen, func(_ string, serial uint64) bool { return serial < c.serial() })
	if c.state != gatedWithoutRoom {
		return
	}
	// The pod may want room that has gone to a later create.
	for _, later := range all.byID {
		if later.state == gated && tx.Ledger.UnderSameQuota(c.object.ID.Namespace, later.object.ID.Namespace) {
			tx.Ledger.Cancel(later.room)
		}
	}
}

// find tries the tests in order on the creates with a key. It returns the oldest create that passes one, or nil.
func (all *creates) find(key price.CreateKey, tests ...func(*create) bool) *create {
	for _, test := range tests {
		if i := slices.IndexFunc(all.byKey[key], test); i >= 0 {
			return all.byKey[key][i]
		}
	}
	return nil
}

// gateAll has all the pods of a namespace gated for at least so long.
func (all *creates) gateAll(namespace string, atLeast time.Duration) {
	if until := time.Now().Add(atLeast); until.After(all.gateAllUntil[namespace]) {
		all.gateAllUntil[namespace] = until
	}
}

// mayGoUngated reports whether a pod of a namespace may go without the gate, if it has room.
func (all *creates) mayGoUngated(tx *engine.Tx, namespace string) bool {
	now := time.Now()
	maps.DeleteFunc(all.gateAllUntil, func(_ string, until time.Time) bool { return now.After(until) })
	if _, paused := all.gateAllUntil[namespace]; paused || all.closed || now.Before(all.opens) || tx.HandOver.Pauses(namespace) {
		return false
	}
	underSameQuota := func(others iter.Seq[string]) bool {
		for other := range others {
			if tx.Ledger.UnderSameQuota(namespace, other) {
				return true
			}
		}
		return false
	}
	return !underSameQuota(maps.Keys(all.withoutRoom)) && !underSameQuota(maps.Keys(all.unseen))
}
