package ledger

import (
	"cmp"
	"iter"
	"math/rand/v2"
)

// A Place is a pod's position in the release order.
type Place struct {
	// Placeholder puts a pod that is being created behind every stored pod, since its create may fail.
	Placeholder bool
	Urgent      bool
	// Guaranteed is set for a workload that is within the guarantee of its team.
	Guaranteed bool
	Priority   int32
	// team is set for the place of a class that takes turns with those of other teams, which goes before Priority. A place
	// with a team changes as the team's use does, so it must not be compared while the ledger is in use.
	team *team
	// Created is in whole seconds, so Arrival, the first revision seen, orders pods within one.
	Created int64
	Arrival uint64
	// Within orders the pods that share all of the above, as those of one controller do.
	Within uint64
	UID    string
}

// Compare returns a negative number if p goes before q, and a positive one if after.
func (p Place) Compare(q Place) int {
	if p.Placeholder != q.Placeholder {
		if q.Placeholder {
			return -1
		}
		return 1
	}
	if p.Urgent != q.Urgent {
		if p.Urgent {
			return -1
		}
		return 1
	}
	if p.Guaranteed != q.Guaranteed {
		if p.Guaranteed {
			return -1
		}
		return 1
	}
	if p.team != q.team {
		return compareTurns(p.team, q.team)
	}
	if order := cmp.Or(cmp.Compare(q.Priority, p.Priority), cmp.Compare(p.Created, q.Created), cmp.Compare(p.Arrival, q.Arrival)); order != 0 {
		return order
	}
	if p.Within != q.Within {
		return cmp.Compare(p.Within, q.Within)
	}
	return cmp.Compare(p.UID, q.UID)
}

// A tree keeps values in release order, each with an amount, and finds the first whose amount is
// within or over a bound in logarithmic time. It is a treap whose nodes know the least and the most
// amount below them.
type tree[T any] struct {
	root    *node[T]
	size    int
	weights rand.PCG
}

type node[T any] struct {
	place               Place
	value               T
	amount, least, most Amount
	weight              uint64
	left, right         *node[T]
}

// insert adds a value at a place that is not taken.
func (t *tree[T]) insert(place Place, amount Amount, value T) {
	n := &node[T]{place: place, value: value, amount: amount, weight: t.weights.Uint64()}
	t.root = t.root.paste(n.refresh(), func(p *Place) bool { return p.Compare(place) < 0 })
	t.size++
}

// remove takes out the value at a place that is taken.
func (t *tree[T]) remove(place Place) {
	t.root = t.root.without(place)
	t.size--
}

func (t *tree[T]) first() *node[T] {
	n := t.root
	for n != nil && n.left != nil {
		n = n.left
	}
	return n
}

// removeFirst takes out the node that first returns. Unlike remove, it allows for several values at one place.
func (t *tree[T]) removeFirst() {
	t.root = t.root.withoutFirst()
	t.size--
}

func (t *tree[T]) last() *node[T] {
	n := t.root
	for n != nil && n.right != nil {
		n = n.right
	}
	return n
}

// all yields the values in order. The tree must not change meanwhile.
func (t *tree[T]) all() iter.Seq[T] { return func(yield func(T) bool) { t.root.walk(yield) } }

func (n *node[T]) walk(yield func(T) bool) bool {
	return n == nil || n.left.walk(yield) && yield(n.value) && n.right.walk(yield)
}

// visit calls a function for each node at or below this one, in order.
func (n *node[T]) visit(f func(*node[T])) {
	if n != nil {
		n.left.visit(f)
		f(n)
		n.right.visit(f)
	}
}

func (t *tree[T]) firstWithin(bound Amount) *node[T] {
	return t.root.find(func(least, _ Amount) bool { return !least.Exceeds(bound) })
}

func (t *tree[T]) firstOver(bound Amount) *node[T] {
	return t.root.find(func(_, most Amount) bool { return most.Exceeds(bound) })
}

// anyWithin reports whether a value at or below a node has an amount within a bound, and passes a test.
func (n *node[T]) anyWithin(bound Amount, test func(T) bool) bool {
	if n == nil || n.least.Exceeds(bound) {
		return false
	}
	return !n.amount.Exceeds(bound) && test(n.value) || n.left.anyWithin(bound, test) || n.right.anyWithin(bound, test)
}

// find returns the first wanted node. wanted says whether a range of amounts has one.
func (n *node[T]) find(wanted func(least, most Amount) bool) *node[T] {
	for n != nil && wanted(n.least, n.most) {
		switch {
		case n.left != nil && wanted(n.left.least, n.left.most):
			n = n.left
		case wanted(n.amount, n.amount):
			return n
		default:
			n = n.right
		}
	}
	return nil
}

func (n *node[T]) refresh() *node[T] {
	n.least, n.most = n.amount, n.amount
	n.include(n.left)
	n.include(n.right)
	return n
}

// include widens a node's range of amounts by that of a tree below it, which may be nil.
func (n *node[T]) include(below *node[T]) {
	if below != nil && n.least.Exceeds(below.least) {
		n.least = below.least
	}
	if below != nil && below.most.Exceeds(n.most) {
		n.most = below.most
	}
}

// split cuts a tree in two. isBefore must hold for the places up to some point, and for none after it.
func (n *node[T]) split(isBefore func(*Place) bool) (before, after *node[T]) {
	if n == nil {
		return nil, nil
	}
	if isBefore(&n.place) {
		n.right, after = n.right.split(isBefore)
		return n.refresh(), after
	}
	before, n.left = n.left.split(isBefore)
	return before, n.refresh()
}

// cut takes a range of places out of a tree. side is negative for those before the range, and positive for those after it.
func (n *node[T]) cut(side func(*Place) int) (rest, piece *node[T]) {
	if n == nil {
		return nil, nil
	}
	switch order := side(&n.place); {
	case order < 0:
		n.right, piece = n.right.cut(side)
	case order > 0:
		n.left, piece = n.left.cut(side)
	default:
		var before, after *node[T]
		before, n.left = n.left.split(func(p *Place) bool { return side(p) < 0 })
		n.right, after = n.right.split(func(p *Place) bool { return side(p) == 0 })
		return merge(before, after), n.refresh()
	}
	if piece != nil {
		n.refresh()
	}
	return n, piece
}

// paste puts a whole piece in after the places for which isBefore holds.
func (n *node[T]) paste(piece *node[T], isBefore func(*Place) bool) *node[T] {
	switch {
	case n == nil || piece.weight > n.weight:
		before, after := n.split(isBefore)
		return merge(merge(before, piece), after)
	case isBefore(&n.place):
		n.right = n.right.paste(piece, isBefore)
	default:
		n.left = n.left.paste(piece, isBefore)
	}
	n.include(piece)
	return n
}

func (n *node[T]) without(place Place) *node[T] {
	switch order := place.Compare(n.place); {
	case order < 0:
		n.left = n.left.without(place)
	case order > 0:
		n.right = n.right.without(place)
	default:
		return merge(n.left, n.right)
	}
	return n.refresh()
}

func (n *node[T]) withoutFirst() *node[T] {
	if n.left == nil {
		return n.right
	}
	n.left = n.left.withoutFirst()
	return n.refresh()
}

// earlier returns the node with the earlier place. Either may be nil.
func earlier[T any](a, b *node[T]) *node[T] {
	if a == nil || b != nil && b.place.Compare(a.place) < 0 {
		return b
	}
	return a
}

func merge[T any](before, after *node[T]) *node[T] {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.weight > after.weight:
		before.right = merge(before.right, after)
		return before.refresh()
	default:
		after.left = merge(before, after.left)
		return after.refresh()
	}
}
