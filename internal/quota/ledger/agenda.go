package ledger

// A blocker is what a class waits for: a limit without room for it or with a reservation, a fifo that it may not pass, or
// a quota whose use is not known.
type blocker interface {
	// next returns the first class that the blocker no longer holds back.
	next() *node[*class]
	state() *blockerState
}

// blockerState is what an agenda keeps in each of its blockers.
type blockerState struct {
	eased bool
	// offers counts the blocker's offers, of which only the last holds.
	offers uint64
}

func (s *blockerState) state() *blockerState { return s }

// An agenda has the classes that the next Decide must look at, and gives them out in order.
type agenda struct {
	// fresh has the classes that wait for nothing in particular, as the new ones do.
	fresh tree[*class]
	// eased has the blockers that have yet to offer their next class, and offers those that have, at its place.
	eased  []blocker
	offers tree[offer]
}

type offer struct {
	from   blocker
	serial uint64
}

// recheck has a blocker asked for its next class. Call it whenever that may have become an earlier one. An offer that has
// gone stale in the other direction does no harm.
func (a *agenda) recheck(b blocker) {
	if s := b.state(); !s.eased {
		s.eased, a.eased = true, append(a.eased, b)
	}
}

// next returns the first class to look at, or nil. The caller must move it out of the tree that it waits in.
func (a *agenda) next() *class {
	for {
		a.collectOffers()
		fresh, first := a.fresh.first(), a.offers.first()
		switch {
		case fresh != nil && (first == nil || fresh.place.Compare(first.place) < 0):
			return fresh.value
		case first == nil:
			return nil
		}
		a.offers.removeFirst()
		b := first.value.from
		if first.value.serial != b.state().offers {
			continue
		}
		a.recheck(b)
		if next := b.next(); next != nil && next.place == first.place {
			return next.value
		}
	}
}

func (a *agenda) collectOffers() {
	for _, b := range a.eased {
		s := b.state()
		s.eased = false
		s.offers++
		if next := b.next(); next != nil {
			a.offers.insert(next.place, Amount{}, offer{b, s.offers})
		}
	}
	clear(a.eased)
	a.eased = a.eased[:0]
}
