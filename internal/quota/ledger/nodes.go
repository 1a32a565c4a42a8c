package ledger

import (
	"maps"
	"slices"
	"strings"
)

// NodeLabels is a set of nodes' labels. Each is written key=value, and they are sorted and joined by spaces.
type NodeLabels string

// NewNodeLabels makes a set of some labels, each written key=value.
func NewNodeLabels(labels ...string) NodeLabels {
	return NodeLabels(strings.Join(slices.Compact(slices.Sorted(slices.Values(labels))), " "))
}

// List returns the labels in order.
func (s NodeLabels) List() []string { return strings.Fields(string(s)) }

// Has reports whether a label is in the set.
func (s NodeLabels) Has(label string) bool {
	for own := range strings.FieldsSeq(string(s)) {
		if own == label {
			return true
		}
	}
	return false
}

// Union returns the labels that are in either set.
func (s NodeLabels) Union(other NodeLabels) NodeLabels {
	if s == "" || other == "" {
		return s + other
	}
	return NewNodeLabels(append(s.List(), other.List()...)...)
}

// Without returns the labels that are not in another set.
func (s NodeLabels) Without(other NodeLabels) NodeLabels {
	return NewNodeLabels(slices.DeleteFunc(s.List(), other.Has)...)
}

// Overlaps reports whether two sets have a label in common.
func (s NodeLabels) Overlaps(other NodeLabels) bool {
	for label := range strings.FieldsSeq(string(s)) {
		if other.Has(label) {
			return true
		}
	}
	return false
}

// A Shape says where a waiting pod could run. Only a pod that some quota on nodes charges has one.
type Shape struct {
	// ID is equal for pods that ask the same of a node. Only Nodes reads it.
	ID string
	// Kinds has a line for each kind of node that could take the pod, with the labels that make that kind. It is empty if the
	// pod's node affinity must not be narrowed.
	Kinds string
	// Pods is how many such pods there are.
	Pods int
}

// allows reports whether some kind of node would be left for the pods after a narrowing.
func (s Shape) allows(n Narrowing) bool {
	for line := range strings.Lines(s.Kinds) {
		if n.Allows(NodeLabels(strings.TrimSuffix(line, "\n"))) {
			return true
		}
	}
	return false
}

func sameShape(a, b *Shape) bool { return a == b || a != nil && b != nil && *a == *b }

// A Narrowing is what a release adds to a pod's required node affinity. It is stored, so fields may be added but not changed.
type Narrowing struct {
	// The pod's node must have none of Avoids, and all of Requires.
	Avoids   NodeLabels `json:"avoids,omitempty"`
	Requires NodeLabels `json:"requires,omitempty"`
}

// Allows reports whether a node with some labels is left.
func (n Narrowing) Allows(node NodeLabels) bool {
	return !node.Overlaps(n.Avoids) && (n.Requires == "" || n.Requires.Without(node) == "")
}

// narrowed returns the cost of a pod that has been narrowed.
func (c Cost) narrowed(n Narrowing) Cost {
	c.Scope.Avoids = c.Scope.Avoids.Union(n.Avoids)
	return c
}

// Nodes knows which nodes have free room. It must not call the ledger.
type Nodes interface {
	// FindRoom looks for nodes that could take some pods now.
	FindRoom(RoomQuery) (Narrowing, RoomAnswer)
	// Releasing is called with 1 when the release of a pod has been decided, and with -1 when that is no longer in flight.
	Releasing(shape Shape, n Narrowing, delta int)
}

// A RoomQuery asks for room on the nodes that have none of the labels in Avoids.
type RoomQuery struct {
	Shapes []Shape
	Avoids NodeLabels
	// OneKindOf, if set, asks for nodes that are alike in the keys of these labels, if any such have room for all the pods.
	// Those with the label Preferred come first.
	OneKindOf, Preferred NodeLabels
}

// A RoomAnswer says whether the nodes have room.
type RoomAnswer int

// The answers. After RoomUnknown, NodesChanged is called once there is a better one.
const (
	RoomFound RoomAnswer = iota
	RoomLacking
	RoomUnknown
)

// cheapReview is how many classes may wait for nodes and still be judged after every change. More are judged once a second.
const cheapReview = 100

// nodeRoom is the state of the classes that wait for room on other nodes, or in the quota on any of several kinds of node.
type nodeRoom struct {
	nodes   Nodes
	waiting map[*class]struct{}
	// changed is set when any of those may have room. They are not judged again before notBefore.
	changed   bool
	notBefore int64
	timer     timer
}

// SetNodes lets the ledger release a pod for other nodes, if a quota on nodes has no room for it.
func (l *Ledger) SetNodes(nodes Nodes) { l.nodeRoom.nodes = nodes }

// NodesChanged says that some node may have more free room than before.
func (l *Ledger) NodesChanged() { l.nodeRoom.changed = true }

// quotaEased notes that a quota may hold back fewer classes than before.
func (l *Ledger) quotaEased(q *quotaState) { l.nodeRoom.changed = l.nodeRoom.changed || q.Nodes != "" }

// reviewThoseWaitingForNodes has those classes judged again if anything has changed for them, and reports whether it has.
func (l *Ledger) reviewThoseWaitingForNodes() bool {
	r, now := &l.nodeRoom, l.clock.now
	switch {
	case len(r.waiting) == 0:
		r.changed = false
		l.clock.stop(&r.timer)
		return false
	case !r.changed:
		return false
	case now < r.notBefore:
		l.clock.set(&r.timer, r.notBefore, func() {})
		return false
	}
	if r.changed = false; len(r.waiting) > cheapReview {
		r.notBefore = now + 1 + int64(len(r.waiting)/costlyPlan)
	}
	for c := range r.waiting {
		l.activate(c)
	}
	return true
}

// waitForNodes has a class judged again whenever a node or a quota on nodes may have more room, or stops that.
func (l *Ledger) waitForNodes(c *class, waits bool) {
	r := &l.nodeRoom
	if !waits {
		delete(r.waiting, c)
		return
	}
	r.waiting[c] = struct{}{}
	// Time alone can end another workload's reservation.
	if !r.timer.isSet() {
		l.clock.set(&r.timer, l.clock.now+retryTime, l.NodesChanged)
	}
}

// followRelease tells the nodes of a release that has been decided or is over, given the entry's release before a change.
func (l *Ledger) followRelease(e *entry, before Hold) {
	now, nodes := e.release(), l.nodeRoom.nodes
	if now.is(before) || nodes == nil {
		return
	}
	if shape := before.cost.Shape; shape != nil {
		nodes.Releasing(*shape, before.narrowing, -1)
		l.nodeRoom.changed = l.nodeRoom.changed || e.object.Waiting
	}
	if shape := now.cost.Shape; shape != nil {
		nodes.Releasing(*shape, now.narrowing, 1)
	}
}

// KeysByNodes returns, by label, the keys that the quotas on nodes count in a namespace.
func (l *Ledger) KeysByNodes(namespace string) (keys map[NodeLabels][]Key) {
	ns := l.namespaces[namespace]
	if ns == nil {
		return nil
	}
	for _, q := range ns.counted {
		if q.Nodes == "" {
			continue
		}
		if keys == nil {
			keys = map[NodeLabels][]Key{}
		}
		keys[q.Nodes] = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(keys[q.Nodes], maps.Keys(q.limits)))))
	}
	return keys
}
