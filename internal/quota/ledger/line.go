package ledger

import "slices"

// A line has the classes that ask for the same keys of a strict quota. The first of them that does
// not fit is its barrier, and holds back every later class that asks for one of those keys.
type line struct {
	limits []*limit
	// asks has, for each limit, every class of the line with what it asks of that limit.
	asks []tree[*class]
	// behind has the classes that the barrier stopped, from this line or another.
	behind tree[*class]
}

func (a *account) line(asks []ask) *line {
	limits := make([]*limit, len(asks))
	for i, k := range asks {
		limits[i] = k.limit
	}
	for _, line := range a.lines {
		if slices.Equal(line.limits, limits) {
			return line
		}
	}
	line := &line{limits: limits, asks: make([]tree[*class], len(limits))}
	a.lines = append(a.lines, line)
	return line
}

func (n *line) account() *account { return n.limits[0].account }

func (n *line) add(c *class) {
	for _, k := range c.asks {
		if i := slices.Index(n.limits, k.limit); i >= 0 {
			n.asks[i].insert(c.head, k.amount, c)
		}
	}
}

func (n *line) remove(c *class) {
	for i := range n.asks {
		n.asks[i].remove(c.head)
	}
}

// barrierBefore returns the line's barrier if it stands before the given place.
func (n *line) barrierBefore(place Place) (barrier *class) {
	for i, m := range n.limits {
		if short := n.asks[i].firstOver(m.free()); short != nil && short.place.Compare(place) < 0 {
			barrier, place = short.value, short.place
		}
	}
	return barrier
}

func (n *line) sharesKey(other *line) bool {
	return slices.ContainsFunc(n.limits, func(m *limit) bool { return slices.Contains(other.limits, m) })
}
